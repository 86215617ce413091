"""Remembers the Graph of an index, and what else is derived from it.

A layer gets a bare tensor on every call. A write through NumPy or `.data` leaves no
trace on a tensor, so an index is recognised by comparing its contents with a copy. What
is remembered lives as long as a tensor that has been recognised, and holds none of them.
"""

import itertools
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from torch import Tensor

from .._base.runtime import cache_clearers
from .._graph.graph import Graph
from ._state import Declined, is_plain

_T = TypeVar("_T")
# A dataset may keep thousands of indices alive. Beyond these limits, the one that has
# gone unused for longest is forgotten. There is always room for 8 of the largest.
_MAX_REMEMBERED = 256
_MAX_EDGES = 2**24
_serials = itertools.count()


class Edges:
    """The contents of an index, which never change.

    `ids` is one of: an edge_index; a 1-D index of destinations, whose edges all have
    source 0; or the row pointers and the columns of a CSR matrix with a row for each
    destination.
    """

    def __init__(self, *ids: Tensor) -> None:
        self.ids, self.count = ids, ids[-1].shape[-1]
        self.serial = next(_serials)  # Unlike an id, it is never used again.
        self._derived: dict[Hashable, Any] = {}
        _by_tensor[id(ids[-1])] = self

    def publish(self) -> None:
        """Lets `find` recognise a copy of the ids."""
        _by_shape[_shape(self.ids)] = self

    def derive(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """Calls `make` the first time. The result must not refer to these Edges."""
        if key not in self._derived:
            self._derived[key] = for_any_mode(make)
        result: _T = self._derived[key]
        return result

    def end(self, end: int) -> Tensor:
        """Each edge's source if `end` is 0, and its destination if `end` is 1."""
        first = self.ids[0]
        if len(self.ids) == 2:
            return self.derive("rows", self._rows) if end else self.ids[1]
        if first.dim() == 2:
            return first[end]
        return first if end else first.new_zeros(()).expand(self.count)

    def _rows(self) -> Tensor:
        return torch.repeat_interleave(self.ids[0].diff())

    def nodes(self, end: int) -> int:
        """The fewest nodes that this end can have."""

        def find() -> int:
            least, most = map(int, torch.aminmax(self.end(end)))
            if least < 0:
                raise Declined("a negative node id")
            return most + 1

        return self.derive(("nodes", end), find) if self.count else 0

    def degrees(self, end: int, nodes: int) -> Tensor:
        if nodes < self.nodes(end):
            raise Declined("a node id that is out of range")
        return self.derive(
            ("degrees", end, nodes), lambda: self.end(end).bincount(minlength=nodes)
        )

    def graph(self, sources: int, destinations: int) -> Graph:
        sizes = sources, destinations

        def build() -> Graph:
            try:
                if len(self.ids) == 2:
                    return Graph.from_csr(self.ids[0], self.ids[1], sizes, rows="dst")
                if self.ids[0].dim() == 2:
                    return Graph.from_edge_index(self.ids[0], sizes)
                return Graph.from_edges(self.end(0), self.end(1), sizes)
            except ValueError as error:
                raise Declined(str(error)) from None

        return self.derive(sizes, build)

    def _holds(self, ids: tuple[Tensor, ...]) -> bool:
        own, last = self.ids[-1], ids[-1]
        is_alike = len(ids) == len(self.ids) and own.dtype is last.dtype
        return is_alike and all(map(torch.equal, self.ids, ids))


def for_any_mode(make: Callable[[], _T]) -> _T:
    """A tensor that is made in inference mode could not be used in training."""
    if not torch.is_inference_mode_enabled():
        return make()
    with torch.inference_mode(False):
        return make()


_by_tensor: weakref.WeakValueDictionary[int, Edges] = weakref.WeakValueDictionary()
# The latest of each shape, which a copy of an index is compared with.
_by_shape: weakref.WeakValueDictionary[Hashable, Edges] = weakref.WeakValueDictionary()
# For each tensor that keeps Edges alive, in order of use. There is no lock, since a
# weak reference's callback may run anywhere; each access is one atomic operation.
_by_owner: dict[Hashable, tuple[weakref.ref[Any], Edges]] = {}
cache_clearers.append(_by_owner.clear)


def unwrapped(index: Any) -> Tensor:
    """The plain tensor of an index, which may be PyG's `EdgeIndex` or `Index`."""
    index = getattr(index, "_data", index)
    if not is_plain(index) or index.dtype not in (torch.int64, torch.int32):
        raise Declined("an index that is not a dense tensor of int64 or int32")
    ids: Tensor = index
    return ids


def find(*ids: Tensor, owner: Any = None) -> Edges:
    """The Edges with these contents, which are remembered while `owner` lives."""
    if edges := _by_tensor.get(id(ids[-1])):
        return edges  # Its own tensor must not be an owner, or it would live for ever.
    owner = _whole(ids[-1]) if owner is None else owner
    key = id(owner), ids[-1].storage_offset(), ids[-1].dim()
    _, edges = _by_owner.pop(key, (None, None))
    if edges is None or not edges._holds(ids):
        edges = _by_shape.get(shape := _shape(ids))
        if edges is None or not edges._holds(ids):
            packed = torch.contiguous_format
            copies = for_any_mode(lambda: [x.clone(memory_format=packed) for x in ids])
            edges = _by_shape[shape] = Edges(*copies)
            _make_room(edges.count)
    forget = _by_owner.pop  # Module globals may be gone when the callback runs.
    _by_owner[key] = weakref.ref(owner, lambda _: forget(key, None)), edges
    return edges


def _whole(index: Tensor) -> Tensor:
    """A view such as `edge_index[1]` is new on every call, but its base is not."""
    base = index._base
    return base if base is not None and base.shape[-1:] == index.shape[-1:] else index


def _shape(ids: tuple[Tensor, ...]) -> Hashable:
    return ids[0].shape, ids[-1].shape, ids[-1].device


def _make_room(count: int) -> None:
    counts = {key: edges.count for key, (_, edges) in _by_owner.copy().items()}
    total = count + sum(counts.values())
    most = max(_MAX_EDGES, 8 * count, 8 * max(counts.values(), default=0))
    for position, (key, own) in enumerate(counts.items()):
        if total <= most and len(counts) - position < _MAX_REMEMBERED:
            return
        _by_owner.pop(key, None)
        total -= own
