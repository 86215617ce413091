"""The graph that the kernels run over."""

import pickle
import sys
from typing import Any, Self

import numpy as np

from . import _core
from ._arguments import as_integer, check_name, export_ids, export_optional_ids
from ._plugins.numpy import backend as numpy_backend
from ._registry import backend_of

_FORMAT_VERSION = 1


class Graph:
    """An immutable directed multigraph, from source nodes to destination nodes.

    Edge `i` is the `i`-th edge given, and edge data is always in that order. A graph
    owns its indices, serves every framework, and may be used by many threads at once.
    """

    __slots__ = ("__weakref__", "_native")
    __module__ = "edgefold"  # Pickles must name nothing private.
    _native: _core.Graph

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("build a Graph with Graph.from_edges, from_csr or from_scipy")

    @classmethod
    def _wrap(cls, native: _core.Graph) -> Self:
        graph = object.__new__(cls)
        graph._native = native
        return graph

    @classmethod
    def from_edges(cls, src: Any, dst: Any, num_nodes: int | tuple[int, int]) -> Self:
        """The graph whose edge `i` goes from `src[i]` to `dst[i]`.

        `num_nodes` is one count, or `(num_src, num_dst)` for a bipartite graph.
        """
        ids = export_ids(src, "src"), export_ids(dst, "dst")
        return cls._wrap(_core.Graph.from_edges(*ids, *_node_counts(num_nodes)))

    @classmethod
    def from_csr(
        cls,
        indptr: Any,
        indices: Any,
        num_nodes: int | tuple[int, int],
        *,
        rows: str,
        edge_ids: Any = None,
    ) -> Self:
        """The graph of a CSR matrix, whose `rows` are "src" or "dst" nodes.

        The edge at position `p` of `indices` has the id `edge_ids[p]`, or else `p`.
        """
        check_name(rows, "rows")
        return cls._wrap(
            _core.Graph.from_csr(
                export_ids(indptr, "indptr"),
                export_ids(indices, "indices"),
                *_node_counts(num_nodes),
                rows,
                export_optional_ids(edge_ids, "edge_ids"),
            )
        )

    @classmethod
    def from_scipy(cls, a: Any) -> Self:
        """The graph with an edge u -> v for each stored `a[u, v]`, zeros too.

        Edges are numbered as in `a.tocoo()`, so `a.tocoo().data` is their data.
        """
        sparse = sys.modules.get("scipy.sparse")
        if sparse is None or not sparse.issparse(a):
            raise TypeError(
                f"a must be a SciPy sparse matrix, but is {type(a).__name__}; "
                "convert it first, as with scipy.sparse.coo_array"
            )
        if len(a.shape) != 2:
            raise ValueError(f"a must have 2 axes, but has shape {a.shape}")
        entries = a.tocoo()
        return cls.from_edges(entries.row, entries.col, entries.shape)

    @property
    def num_src(self) -> int:
        return self._native.num_src

    @property
    def num_dst(self) -> int:
        return self._native.num_dst

    @property
    def num_edges(self) -> int:
        return self._native.num_edges

    @property
    def device(self) -> str:
        return "cpu"

    def edges(self, like: Any = None) -> tuple[Any, Any]:
        """Each edge's source and destination.

        Like the degrees, these are fresh int64 arrays: NumPy's, or in the framework
        and on the device of the array `like`.
        """
        src, dst = self._native.edges()
        return _adopt(src, like), _adopt(dst, like)

    def in_degrees(self, like: Any = None) -> Any:
        """How many edges end at each destination node."""
        return _adopt(self._native.in_degrees(), like)

    def out_degrees(self, like: Any = None) -> Any:
        """How many edges start at each source node."""
        return _adopt(self._native.out_degrees(), like)

    def reverse(self) -> Self:
        """Every edge turned round, with the same id. Nothing is copied."""
        return self._wrap(self._native.reverse())

    def sort_edges(self) -> tuple[Self, Any]:
        """This graph with its edges numbered by destination and source, and `perm`.

        Its edge data is `w[perm]`, which the kernels read faster than `w`.
        """
        native, perm = self._native.sort_edges()
        return self._wrap(native), _adopt(perm, None)

    def to_scipy(self, return_edge_ids: bool = False) -> Any:
        """A COO array with one entry `[u, v]` for each edge: 1, or the edge's id."""
        from scipy.sparse import coo_array

        fill = np.arange if return_edge_ids else np.ones
        values = fill(self.num_edges, dtype=np.int64)
        return coo_array((values, self.edges()), shape=(self.num_src, self.num_dst))

    def __repr__(self) -> str:
        return (
            f"Graph(num_src={self.num_src}, num_dst={self.num_dst}, "
            f"num_edges={self.num_edges}, device={self.device!r})"
        )

    def __copy__(self) -> Self:
        return self._wrap(self._native)

    def __deepcopy__(self, memo: object) -> Self:
        return self._wrap(self._native)

    def __getstate__(self) -> dict[str, Any]:
        # Plain bytes, so that a pickle does not depend on NumPy's version.
        dtype = "<i4" if max(self.num_src, self.num_dst) <= 2**31 else "<i8"
        src, dst = (ids.astype(dtype).tobytes() for ids in self.edges())
        return {
            "format_version": _FORMAT_VERSION,
            "num_nodes": (self.num_src, self.num_dst),
            "dtype": dtype,
            "src": src,
            "dst": dst,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state.get("format_version")) != _FORMAT_VERSION:
            raise pickle.UnpicklingError(
                f"this edgefold reads graphs of format version {_FORMAT_VERSION}, "
                f"but this one has version {version!r}; upgrade edgefold"
            )
        src, dst = (np.frombuffer(state[end], state["dtype"]) for end in ("src", "dst"))
        self._native = Graph.from_edges(src, dst, state["num_nodes"])._native


def native_graph(graph: Any) -> _core.Graph:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"graph must be an edgefold.Graph, but is {type(graph).__name__}; "
            "build one with Graph.from_edges, from_csr or from_scipy"
        )
    return graph._native


def _node_counts(num_nodes: Any) -> tuple[int, int]:
    is_pair = isinstance(num_nodes, tuple | list) or getattr(num_nodes, "ndim", 0) > 0
    counts = num_nodes if is_pair else (num_nodes, num_nodes)
    if len(counts) != 2:
        raise ValueError(
            f"num_nodes must be a count or (num_src, num_dst), but is {num_nodes!r}"
        )
    return as_integer(counts[0], "num_nodes"), as_integer(counts[1], "num_nodes")


def _adopt(ids: _core.Array, like: Any) -> Any:
    backend = numpy_backend if like is None else backend_of(like, "like")
    return backend.adopt(ids, like)
