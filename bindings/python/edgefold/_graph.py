"""The graph that the kernels run over."""

import math
import sys
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from . import _core, _dynamo, _pickles, _sharing
from ._arguments import as_integer, check_names, export_ids
from ._array import Array, asarray
from ._available_memory import physical_memory_left
from ._backend import Backend, CompilingBackend, Layout
from ._devices import (
    device_name,
    device_number,
    device_of,
    queue_of,
    restore_device,
    take_over,
)
from ._plugins.numpy import backend as numpy_backend
from ._registry import backend_of, mixed_frameworks
from ._staging import (
    DEVICE,
    DST,
    EDGE,
    LABEL,
    REVERSED,
    SRC,
    Sizes,
    compiler_of,
    image_layout,
    staged_ids,
)

_FORMAT_VERSION = 1


class Graph:
    """An immutable directed multigraph, from source nodes to destination nodes.

    Edge `i` is the `i`-th edge given, and edge data is always in that order. A graph
    owns its indices, serves every framework, and may be used by many threads at once.
    """

    __module__ = "edgefold"  # Pickles must name nothing private.

    _sizes: Sizes
    # What a compiler takes as the graph: the native graph's image, as a NumPy array or
    # on a GPU an Array; or, while there is no native graph, whatever the compiler has
    # put in its place.
    _image: Any
    _native: _core.Graph | None = None
    _leaf: Any = None  # The image as JAX last had it.
    _tensor: Any = None  # The image for Dynamo, if PyTorch had been imported.
    _shared: Array | None = None  # The image, if it is in shared memory.
    _part: Any = None  # In a partition, all that it has beside this, its local graph.

    def __init__(self, *args: object, _empty: bool = False, **kwargs: object) -> None:
        # Our own code calls this too, since older Dynamo cannot trace __new__.
        if not _empty:
            raise TypeError(
                "build a Graph with Graph.from_edges, from_csr or from_scipy"
            )

    @staticmethod
    def _wrap(native: _core.Graph) -> "Graph":
        graph = Graph(_empty=True)
        graph._become(native)
        return graph

    @staticmethod
    def _from_image(image: Any, sizes: Sizes) -> "Graph":
        graph = Graph(_empty=True)
        graph._image, graph._sizes = image, sizes
        return graph

    def _become(self, native: _core.Graph) -> None:
        image = native.image()
        self._sizes = native.sizes()
        on_gpu = self._sizes[DEVICE] > 0
        self._image = Array(image) if on_gpu else numpy_backend.adopt(image)
        self._tensor = _dynamo.as_tensor(image, on_gpu)
        self._native = native

    def _compiled_image(self) -> Any:
        return self._image if self._tensor is None else self._tensor

    def _concrete(self) -> _core.Graph:
        if self._native is not None:
            return self._native
        if compiler := compiler_of([self._image]):
            raise TypeError(
                f"this graph is being traced by {compiler.name}, so it works only with "
                "that framework's arrays; pass one as like= to get edges or degrees"
            )
        image = take_over(backend_of(self._image, "graph"), self._image)
        native = _core.Graph.find_by_image(image, self._sizes)
        self._become(native)
        return native

    def _stage(
        self,
        compiler: CompilingBackend,
        name: str,
        outputs: Sequence[Layout],
        sizes: Sequence[int] = (),
        inputs: Sequence[Any] = (),
    ) -> Sequence[Any]:
        image = compiler.image_of(self)
        return compiler.stage(name, (*self._sizes, *sizes), [image, *inputs], outputs)

    @classmethod
    def from_edges(
        cls, src: Any, dst: Any, num_nodes: int | tuple[int, int]
    ) -> "Graph":
        """The graph whose edge `i` goes from `src[i]` to `dst[i]`.

        `num_nodes` is one count, or `(num_src, num_dst)` for a bipartite graph. The
        graph is on the device of the ids.
        """
        return _build("from_edges", num_nodes, src=src, dst=dst)

    @classmethod
    def from_csr(
        cls,
        indptr: Any,
        indices: Any,
        num_nodes: int | tuple[int, int],
        *,
        rows: str,
        edge_ids: Any = None,
    ) -> "Graph":
        """The graph of a CSR matrix, whose `rows` are "src" or "dst" nodes.

        The edge at position `p` of `indices` has the id `edge_ids[p]`, or else `p`.
        """
        check_names(rows=rows)
        if rows not in ("src", "dst"):
            raise ValueError(f"rows must be 'src' or 'dst', but is {rows!r}")
        optional = {} if edge_ids is None else {"edge_ids": edge_ids}
        return _build(
            f"from_csr {rows}", num_nodes, indptr=indptr, indices=indices, **optional
        )

    @classmethod
    def from_scipy(cls, a: Any) -> "Graph":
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
        return self._sizes[SRC]

    @property
    def num_dst(self) -> int:
        return self._sizes[DST]

    @property
    def num_edges(self) -> int:
        return self._sizes[EDGE]

    @property
    def device(self) -> str:
        number = self._sizes[DEVICE]
        return f"cuda:{number - 1}" if number else "cpu"

    def to(self, device: Any) -> "Graph":
        """This graph on a device: "cpu", "cuda", "cuda:1", or a framework's own."""
        name = device_name(device)
        return self if name == self.device else Graph._wrap(self._concrete().to(name))

    def edges(self, like: Any = None) -> tuple[Any, Any]:
        """Each edge's source and destination.

        Like the degrees, these are fresh int64 arrays: NumPy's, or in the framework
        and on the device of the array `like`.
        """
        src, dst = _indices(self, "edges", (EDGE, EDGE), like)
        return src, dst

    def in_degrees(self, like: Any = None) -> Any:
        """How many edges end at each destination node."""
        return _indices(self, "in_degrees", (DST,), like)

    def out_degrees(self, like: Any = None) -> Any:
        """How many edges start at each source node."""
        return _indices(self, "out_degrees", (SRC,), like)

    def reverse(self) -> "Graph":
        """Every edge turned round, with the same id. Nothing is copied."""
        if self._native is None or _dynamo.is_tracing():
            old = self._sizes
            turned = 1 - old[REVERSED]
            sizes = (old[DST], old[SRC], old[EDGE], old[LABEL], turned, old[DEVICE])
            return Graph._from_image(self._compiled_image(), sizes)
        graph = Graph._wrap(self._native.reverse())
        graph._leaf, graph._shared = self._leaf, self._shared
        return graph

    def sort_edges(self) -> tuple["Graph", Any]:
        """This graph with its edges numbered by destination and source, and `perm`.

        Its edge data is `w[perm]`, which the kernels read faster than `w`.
        """
        return _sort_edges(self)

    def share_memory(self) -> "Graph":
        """This graph in memory that `multiprocessing` hands to other processes uncopied."""
        if self.device != "cpu":
            raise ValueError(
                f"only a graph on the cpu can be shared, but this is on {self.device}"
            )
        self._concrete()
        shared = (
            asarray(self._image).share_memory()
            if self._shared is None
            else self._shared
        )
        return _in_shared_memory(shared, self._sizes)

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
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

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
        } | ({} if self.device == "cpu" else {"device": self.device})

    def __setstate__(self, state: dict[str, Any]) -> None:
        with _pickles.refusing_damage("graph"):
            if not isinstance(state, dict):
                raise TypeError(f"its state is a {type(state).__name__}")
            _pickles.check_version("graph", state["format_version"], _FORMAT_VERSION)
            if (dtype := state["dtype"]) not in ("<i4", "<i8"):
                raise ValueError(f"its ids are of type {dtype!r}")
            src, dst = (np.frombuffer(state[end], dtype) for end in ("src", "dst"))
            graph = Graph.from_edges(src, dst, state["num_nodes"])
            graph = restore_device(graph, state.get("device", "cpu"))
        self._become(graph._concrete())


def check_graph(graph: Any, argument: str = "graph") -> None:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"{argument} must be an edgefold.Graph, but is {type(graph).__name__}; "
            "build one with Graph.from_edges, from_csr or from_scipy"
        )


def _node_counts(num_nodes: Any) -> tuple[int, int]:
    is_pair = isinstance(num_nodes, tuple | list) or getattr(num_nodes, "ndim", 0) > 0
    counts = num_nodes if is_pair else (num_nodes, num_nodes)
    if len(counts) != 2:
        raise ValueError(
            f"num_nodes must be a count or (num_src, num_dst), but is {num_nodes!r}"
        )
    return as_integer(counts[0], "num_nodes"), as_integer(counts[1], "num_nodes")


@_dynamo.opaque
def _build(kind: str, num_nodes: Any, **ids: Any) -> Graph:
    """The second of the `ids` has an entry for each edge."""
    counts = _node_counts(num_nodes)
    if compiler := compiler_of(ids.values()):
        if min(counts) < 0:
            raise ValueError(f"num_nodes must be from 0 to 2^56, but is {min(counts)}")
        arrays = [staged_ids(compiler, x, argument) for argument, x in ids.items()]
        device = device_number(compiler.device(arrays[1]))
        sizes = (*counts, arrays[1].shape[0], 0, 0, device)
        (image,) = compiler.stage(kind, counts, arrays, [image_layout(sizes)])
        return Graph._from_image(image, sizes)
    exported = [export_ids(x, argument) for argument, x in ids.items()]
    if device_of(exported[1]) == "cpu":
        check_fits(counts, math.prod(exported[1].shape), bytes_per_node=12)
    return Graph._wrap(_core.Graph.build(kind, counts, exported))


def check_fits(counts: tuple[int, int], edges: int, bytes_per_node: int) -> None:
    """Linux grants more memory than it has, and kills the process that then uses it."""
    bytes_per_edge = 26 if max(*counts, edges) > 2**31 else 18
    needed = bytes_per_node * counts[1] + bytes_per_edge * edges
    if needed < 2**30 or min(counts) < 0 or max(counts) > 2**56:
        return  # Not worth asking, or an error of another kind.
    if needed > (left := physical_memory_left()):
        raise MemoryError(
            f"a graph of {counts[1]:,} destination nodes and {edges:,} edges needs "
            f"{needed // 10**6:,} MB, but {left // 10**6:,} MB is available"
        )


@_dynamo.opaque
def _indices(graph: Graph, name: str, axes: Sequence[int], like: Any) -> Any:
    """The arrays that the native method `name` gives, which lie on `axes`."""
    backend = numpy_backend if like is None else backend_of(like, "like")
    compiler = compiler_of([graph._image])
    if compiler is None and like is not None and _is_on_its_gpu(graph, backend, like):
        arrays = _indices_on_gpu(graph, backend, name, axes)
    elif compiler is None or like is None:
        ids = getattr(graph._concrete(), name)()
        found = ids if len(axes) > 1 else [ids]
        arrays = [backend.adopt(_on_host(graph, x), like) for x in found]
    elif backend is compiler:
        outputs = [((graph._sizes[axis],), compiler.index_type()) for axis in axes]
        arrays = [*graph._stage(compiler, name, outputs)]
    else:
        raise mixed_frameworks("the traced graph", compiler, "like", backend)
    return tuple(arrays) if len(axes) > 1 else arrays[0]


def _is_on_its_gpu(graph: Graph, backend: Backend, array: Any) -> bool:
    return graph.device != "cpu" and backend.device(array) == graph.device


def _indices_on_gpu(
    graph: Graph, backend: Backend, name: str, axes: Sequence[int]
) -> list[Any]:
    """On the framework's stream, with no wait."""
    shapes = [(graph._sizes[axis],) for axis in axes]
    if isinstance(backend, CompilingBackend):
        return [
            *graph._stage(backend, name, [(s, backend.index_type()) for s in shapes])
        ]
    graph._concrete()
    arrays = [backend.empty(shape, "int64", graph.device) for shape in shapes]
    outputs, queue = [*map(backend.export, arrays)], queue_of(backend, graph.device)
    _core.run_compiled_call(name, graph._sizes, [graph._image], outputs, queue)
    return arrays


def _on_host(graph: Graph, ids: _core.Array) -> _core.Array:
    return ids if graph.device == "cpu" else ids._copy_to("cpu")


@_dynamo.opaque
def _sort_edges(graph: Graph) -> tuple[Graph, Any]:
    if compiler := compiler_of([graph._image]):
        sizes = (*graph._sizes[:LABEL], 0, 0, graph._sizes[DEVICE])
        outputs = [image_layout(sizes), ((graph.num_edges,), compiler.index_type())]
        image, perm = graph._stage(compiler, "sort_edges", outputs)
        return Graph._from_image(image, sizes), perm
    native, old_ids = graph._concrete().sort_edges()
    return Graph._wrap(native), numpy_backend.adopt(_on_host(graph, old_ids))


def _in_shared_memory(image: Array, sizes: Sizes) -> Graph:
    graph = Graph._wrap(_core.Graph.adopt_image(image, sizes))
    graph._shared = image
    _sharing.send_by(Graph, _reduce_for_process)
    return graph


def _reduce_for_process(graph: Graph) -> Any:
    if graph._shared is None:
        return graph.__reduce_ex__(4)
    return _in_shared_memory, (graph._shared, graph._sizes)
