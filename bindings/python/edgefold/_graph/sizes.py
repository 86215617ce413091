"""What a compiler knows of a graph, and of the ids that one is made from.

While a compiler traces, a graph is its image, which is one int32 array (see
kernels/topology/graph_image.h), and its sizes.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._base.arguments import checked_ids, export_ids
from .._base.backend import CompilingBackend
from .._base.devices import device_of
from .._base.registry import find_backend


class GraphSizes(NamedTuple):
    """A `_core.Axis` indexes the counts, which torch.compile may make symbolic."""

    src: int
    dst: int
    edges: int
    labels: int = 0  # Only a graph that was made from maps has any.
    reversed: int = 0  # 1 if the graph is the reverse of its image.
    gpu: int = 0  # 0 on the CPU, or 1 + the number of its GPU.


def compiler_of(values: Iterable[Any]) -> CompilingBackend | None:
    """The backend that is tracing any of the values."""
    for value in values:
        backend = find_backend(value)
        if isinstance(backend, CompilingBackend) and backend.is_traced(value):
            return backend
    return None


class Ids:
    """The inputs of a GraphOp: traced, if they or the graph's `image` are, else exported."""

    def __init__(self, image: Any = None, /, **named: Any) -> None:
        self.compiler = compiler_of([image, *named.values()])
        self.arrays = [self._convert(ids, name) for name, ids in named.items()]

    def _convert(self, ids: Any, argument: str) -> Any:
        if self.compiler is None:
            return export_ids(ids, argument)
        _, ids = checked_ids(ids, argument)  # The values are checked when it runs.
        if len(ids.shape) != 1:
            raise ValueError(
                f"{argument} must be 1-D, but has shape {tuple(ids.shape)}"
            )
        return self.compiler.as_array(ids)

    def length(self, index: int) -> int:
        return math.prod(self.arrays[index].shape)

    def device(self, index: int) -> str:
        find = device_of if self.compiler is None else self.compiler.device
        return find(self.arrays[index])
