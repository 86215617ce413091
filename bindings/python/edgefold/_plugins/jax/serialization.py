"""The structure of a Graph's pytree, as a program of jax.export stores it.

It is a format that every later release must read. Version 1 is this JSON, whose
integers are a GraphSizes:

    {"version": 1, "sizes": [3, 3, 4, 0, 0, 0]}
"""

import json
from typing import Any

import jax

from edgefold import SampledBlock

from ..interface import Graph
from .pytree import check_not_symbolic

_VERSION = 1
_NUM_SIZES = 6


def register() -> None:
    jax.export.register_pytree_node_serialization(
        Graph,
        serialized_name="edgefold.Graph",
        serialize_auxdata=_serialize,
        deserialize_auxdata=_deserialize,
    )
    jax.export.register_namedtuple_serialization(
        SampledBlock, serialized_name="edgefold.SampledBlock"
    )


def _serialize(aux_data: Any) -> bytes:
    check_not_symbolic(aux_data)
    return json.dumps({"version": _VERSION, "sizes": aux_data}).encode()


def _deserialize(serialized_aux_data: bytes) -> tuple[int, ...]:
    try:
        stored = json.loads(serialized_aux_data)
    except (ValueError, RecursionError):
        stored = None
    match stored:
        case {"version": int(version)} if version > _VERSION:
            raise ValueError(
                f"this edgefold reads programs of format version {_VERSION}, but this "
                f"one has a graph of version {version}; upgrade edgefold"
            )
        case {"version": 1, "sizes": list(sizes)} if len(sizes) == _NUM_SIZES and all(
            type(size) is int and size >= 0 for size in sizes
        ):
            return tuple(sizes)
    raise ValueError(
        f"this program is damaged: it describes a graph as {serialized_aux_data[:80]!r}"
    )
