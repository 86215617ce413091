"""The edges that one call of `propagate` runs over, and values on them."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._ops.fold import function_of
from .._ops.message import Message, edge
from ._edges import Edges, unwrapped
from ._saving import run_fold
from ._state import Declined

SOURCE, DESTINATION = 0, 1


class Value:
    """A tensor that has an axis over the edges, as a Message.

    A tensor of shape (E, 4, 8) is a Message of shape (4, 8), with `axis` 0. A boolean
    tensor is a mask.
    """

    __slots__ = ("axis", "dtype", "message", "ndim", "shape")

    def __init__(
        self, message: Message, axis: int, dtype: torch.dtype, edges: int
    ) -> None:
        self.message, self.axis, self.dtype = message, axis, dtype
        self.shape = (*message.shape[:axis], edges, *message.shape[axis:])
        self.ndim = len(self.shape)

    def like(self, message: Message) -> "Value":
        return Value(message, self.axis, self.dtype, self.shape[self.axis])

    def feature_axis(self, dim: int) -> int:
        """The Message's axis for one of the tensor's."""
        dim = range(self.ndim)[dim]
        if dim == self.axis:
            raise Declined("it works across the edges")
        return dim - (dim > self.axis)


def edge_message(x: Tensor, axis: int) -> Message:
    """Reads a tensor whose edges are along `axis`."""
    rows = x.movedim(axis, 0) if axis else x
    return edge(rows.to(torch.bfloat16)) != 0 if x.dtype is torch.bool else edge(rows)


class Propagation:
    """Edges with a direction. The numbers of nodes are learnt from what is gathered."""

    def __init__(self, edges: Edges, is_reversed: bool = False) -> None:
        self.edges, self.count = edges, edges.count
        self.device = edges.ids[0].device
        self.on_build: Callable[[Any], None] | None = None  # Set while `explain` runs.
        # If it is a list, each fold adds its Function, its inputs and its results.
        self.folds: list[tuple[Any, Sequence[Tensor], list[Tensor]]] | None = None
        self.is_reversed = is_reversed
        self._nodes: list[int | None] = [None, None]
        # Each index is kept, so that no other can have its address.
        self._ends: dict[tuple[int, int], tuple[int | None, Tensor]] = {}

    def recognise(self, edge_index: Tensor) -> None:
        """Saves `end_of` from comparing the rows of the index that the Edges came from."""
        step, stride = edge_index.stride()
        for row in (0, 1):
            address = edge_index.data_ptr() + row * step * edge_index.element_size()
            self._ends[address, stride] = row ^ self.is_reversed, edge_index

    def indices(self) -> list[Tensor]:
        """The tensors that must not change while `end_of` is in use."""
        return [index for _, index in self._ends.values()]

    def end_of(self, index: Any) -> int | None:
        """SOURCE or DESTINATION if `index` has that end of each edge."""
        index = unwrapped(index)
        if index.shape != (self.count,) or index.device != self.device:
            raise Declined("its index does not have an entry for each edge")
        key = index.data_ptr(), index.stride(0)
        if key not in self._ends:
            ends = (DESTINATION, SOURCE)
            equal = (e for e in ends if torch.equal(index, self.ids(e)))
            self._ends[key] = next(equal, None), index
        return self._ends[key][0]

    def ids(self, end: int) -> Tensor:
        return self.edges.end(end ^ self.is_reversed)

    def set_nodes(self, end: int, count: int) -> None:
        if self._nodes[end] is None and count >= self.edges.nodes(
            end ^ self.is_reversed
        ):
            self._nodes[end] = count
        if self._nodes[end] != count:
            raise Declined("its number of nodes is not that of the graph")

    def check_destinations(self, index: Any, count: int | None) -> None:
        if self.end_of(index) != DESTINATION:
            raise Declined("its index is not the edges' destinations")
        if count is None:
            count = self.edges.nodes(DESTINATION ^ self.is_reversed)
        self.set_nodes(DESTINATION, int(count))

    def degrees(self, end: int, nodes: int) -> Tensor:
        return self.edges.degrees(end ^ self.is_reversed, nodes)

    def sizes(self) -> list[int]:
        """The numbers of nodes for the two rows of the edge_index.

        An end from which nothing was gathered is usually the same nodes as the other.
        Guessing so saves building a second Graph.
        """
        rows = self._nodes[::-1] if self.is_reversed else self._nodes
        known = max([n or 0 for n in rows])
        return [
            max(self.edges.nodes(i), known) if n is None else n
            for i, n in enumerate(rows)
        ]

    def fold(self, reducers: Sequence[str], value: Value) -> list[Tensor]:
        """Reduces `value` in each way, to tensors with its type and its axes."""
        graph = self.edges.graph(*self.sizes())
        if self.is_reversed:
            graph = graph.reverse()
        try:
            function, arrays = function_of(tuple(reducers), value.message)
        except ValueError as error:  # It has too many operations.
            raise Declined(str(error)) from None
        outs = run_fold(function, graph, arrays)
        if self.folds is not None:
            self.folds.append((function, arrays, outs))
        if outs[0].dtype.itemsize < value.dtype.itemsize:
            raise Declined("it widens its floating type")
        if value.axis:
            outs = [out.movedim(0, value.axis).contiguous() for out in outs]
        return [x if x.dtype is value.dtype else x.to(value.dtype) for x in outs]
