"""Collectives of any Python objects, by pickle."""

import contextlib
import io
import pickle
from typing import Any

from .. import _core
from .._base.arguments import as_integer
from .._base.array import Array
from .._base.mpi_support import supports
from .._graph.graph import Graph
from ._communicators import checks_before_collective, join

_HOST_DEVICES = (1, 3, 11)  # DLPack's CPU, and the pinned memory of CUDA and ROCm.


def broadcast_object(obj: Any, root: int = 0, *, comm: Any = None) -> Any:
    """The root's `obj`; the others' is ignored. It may hold no GPU array."""
    ranks = join(comm)
    with checks_before_collective(ranks):
        root = checked_root(ranks, root)
        data = _dumps(obj) if ranks.rank == root else b""
    received = ranks.allgather(f"broadcast_object from rank {root}", data)[root]
    return obj if ranks.rank == root else pickle.loads(received)


def allgather_object(obj: Any, *, comm: Any = None) -> list[Any]:
    """A copy of every rank's `obj`, in rank order. None may hold a GPU array."""
    ranks = join(comm)
    with checks_before_collective(ranks):
        data = _dumps(obj)
    return [*map(pickle.loads, ranks.allgather("allgather_object", data))]


def checked_root(ranks: _core.Communicator, root: Any) -> int:
    number = as_integer(root, "root")
    if not 0 <= number < ranks.size:
        raise ValueError(f"root must be from 0 to {ranks.size - 1}, but is {number}")
    return number


def _dumps(obj: Any) -> bytes:
    file = io.BytesIO()
    _HostPickler(file, pickle.HIGHEST_PROTOCOL).dump(obj)
    return file.getvalue()


class _HostPickler(pickle.Pickler):
    """Pickle visits all that an object holds, so nothing can hide from this."""

    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, type) and _is_on_gpu(obj):
            raise ValueError(
                f"obj must hold no GPU array, but holds a {type(obj).__name__} on a "
                "GPU, whose device id means nothing on another rank; move it to the "
                "CPU, or send it with broadcast"
            )
        return NotImplemented


def _is_on_gpu(obj: Any) -> bool:
    # Most objects lack these protocols, and sparse or sharded arrays raise in them.
    with contextlib.suppress(Exception):
        if obj.__dlpack_device__()[0] not in _HOST_DEVICES:
            return True
    with contextlib.suppress(Exception):
        if obj.__cuda_array_interface__ is not None:
            return True
    if isinstance(obj, Graph | Array):
        return obj.device != "cpu"
    return any(framework.is_on_gpu(obj) for framework in supports.values())
