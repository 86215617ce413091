"""Maps: a fold takes them as inputs, and binary_reduce as a relabelled graph."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.arguments import as_integer, checked_ids
from .._base.backend import CompilingBackend
from .._base.registry import backend_of, mixed_frameworks
from .._base.streams import take_over
from .._calls.vjp import unwatched
from .._graph.graph import Graph, make_graph
from .._graph.sizes import GraphSizes, Ids


def map_array(ids: Any, name: str, like: Any) -> Any:
    """Integers of any framework, or a list of them, in the framework of `like`."""
    own, ids = checked_ids(ids, name)
    if len(shape := own.describe(ids, name)[0]) != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {tuple(shape)}")
    like = unwatched(like)
    if (backend := backend_of(like, "x")) is own:
        return ids
    if isinstance(own, CompilingBackend) and own.is_traced(ids):
        raise mixed_frameworks("x", backend, name, own)
    on_host = take_over(own, ids)._copy_to("cpu")
    if isinstance(backend, CompilingBackend):
        return backend.as_array(np.from_dlpack(on_host))
    return backend.adopt(on_host, like)


def apply_maps(
    function: _core.ReduceFunction,
    graph: Graph,
    inputs: Sequence[Any],
    maps: Mapping[str, Any],
    out_size: int | None,
) -> tuple[_core.ReduceFunction, Graph]:
    """`maps` has one entry for each input, and then out_map."""
    graph._check_takes_maps()
    rows = [x.shape[0] for x in inputs]
    given = {name: x for name, x in maps.items() if x is not None}
    ids = Ids(graph._image, [*rows, out_size], **given)
    has_map = tuple(x is not None for x in maps.values())
    op, relabelled, out_axis, axes = _relabelling(function, has_map)
    natural = graph._sizes[out_axis]
    out_rows = natural if out_size is None else as_integer(out_size, "out_size")
    if not has_map[-1] and out_rows != natural:
        raise ValueError(
            f"without out_map, out_size must be {natural}, the number of "
            f"{out_axis.plural}, but is {out_size}"
        )
    if out_rows < 0:
        raise ValueError(f"out_size must be from 0 to 2^56, but is {out_size}")
    if not any(has_map):
        return function, graph
    sizes = [0, graph._sizes.dst, graph._sizes.edges, 0, 0, graph._sizes.gpu]
    for axis, count in zip(axes, [*rows, out_rows], strict=True):
        sizes[axis] = count
    return relabelled, make_graph(op, graph, ids, GraphSizes(*sizes))[0]


@functools.lru_cache(1024)
def _relabelling(function: _core.ReduceFunction, has_map: tuple[bool, ...]) -> Any:
    """The op, the new Function, the output's old axis, and every array's new axis."""
    relabelled = function.relabelled(has_map[-1])
    specs: list[Any] = [*relabelled.inputs, *relabelled.outputs]
    op = _core.GraphOp.relabel(function, has_map)
    return op, relabelled, function.outputs[0].axis, [int(x.axis) for x in specs]
