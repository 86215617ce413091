"""What a compiler knows of a graph, and of the ids that one is made from.

While a compiler traces, a graph is its image, which is one int32 array (see
kernels/topology/graph_image.h), and its sizes.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import _core
from .._base.arguments import checked_ids, checked_mask, compiler_of_sizes
from .._base.backend import Backend, CompilingBackend
from .._base.devices import DEFAULT_STREAM, device_of
from .._base.registry import find_backend
from .._base.streams import has_allocator, order, queue_for_graph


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
    """The inputs of a GraphOp: traced, if any of them or `beside` is, else exported.

    `beside` is the op's other input: the image of the graph that it reads, or a mask.
    They are also traced if any of `counts`, which the op is given too, is symbolic.
    Only shapes and types are checked here. The values are checked when the op runs.
    """

    def __init__(
        self, beside: Any = None, counts: Iterable[Any] = (), /, **named: Any
    ) -> None:
        checked = [checked_ids(given, argument) for argument, given in named.items()]
        self.compiler = compiler_of(
            [beside, *[ids for _, ids in checked]]
        ) or compiler_of_sizes(counts)
        self.arrays: list[Any] = []
        self._given: list[Any] = []
        self._on_gpu: list[tuple[Backend, str]] = []
        for argument, (backend, ids) in zip(named, checked):
            _check_shape(backend.describe(ids, argument)[0], argument)
            self._add(backend, ids)

    def add_mask(self, mask: Any, edges: int) -> None:
        self._add(*checked_mask(mask, edges))

    def _add(self, backend: Backend, array: Any) -> None:
        self._given.append(array)
        if self.compiler is None:
            self.arrays.append(exported := _core.Array(backend.export(array)))
            if (device := device_of(exported)).startswith("cuda"):
                self._on_gpu.append((backend, device))
        else:
            self.arrays.append(self.compiler.as_array(array))

    def queue_for(self, device: str) -> "_core.Queue | None":
        """Where to build a graph of these ids on `device`. That stream waits for them."""
        # A stream belongs to one GPU, so it cannot read ids that are on another.
        is_local = all(own == device for _, own in self._on_gpu)
        owners = [backend for backend, _ in self._on_gpu]
        queue = queue_for_graph(device, owners) if is_local else None
        for backend, own in self._on_gpu:
            order(own, backend.stream(own), queue[0] if queue else DEFAULT_STREAM)
        return queue

    def leave_to_compiler(self) -> bool:
        """Treats them as traced, if they are on a GPU whose memory a compiler may hold.

        XLA reserves most of a GPU, and lends that memory only to its own programs.
        """
        for owner, _ in self._on_gpu:
            if isinstance(owner, CompilingBackend) and not has_allocator(owner):
                self.compiler, self._on_gpu = owner, []
                self.arrays = [*map(owner.as_array, self._given)]
                return True
        return False

    def length(self, index: int) -> int:
        """The size of the last axis, which for an edge_index counts the edges."""
        length: int = self.arrays[index].shape[-1]
        return length

    def device(self, index: int) -> str:
        find = device_of if self.compiler is None else self.compiler.device
        return find(self.arrays[index])


def _check_shape(shape: tuple[int, ...], argument: str) -> None:
    if argument != "edge_index":
        if len(shape) != 1:
            raise ValueError(f"{argument} must be 1-D, but has shape {tuple(shape)}")
    elif len(shape) != 2 or shape[0] != 2:
        raise ValueError(
            f"edge_index must have shape (2, edges), but has shape {tuple(shape)}"
        )
