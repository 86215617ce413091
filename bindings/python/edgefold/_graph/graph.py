"""The graph that the kernels run over."""

import copy
import sys
import weakref
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any, Generic, Self, TypeVar

import numpy as np

from .. import _core
from .._base import import_hook, pickles, shared_memory, tracing
from .._base.arguments import as_integer, check_names
from .._base.array import Array, asarray
from .._base.available_memory import physical_memory_left
from .._base.backend import Backend, CompilingBackend
from .._base.devices import device_name, device_number, device_numbered, restore_device
from .._base.numpy_backend import backend as numpy_backend
from .._base.registry import backend_of, mixed_frameworks
from .._base.streams import queue_for_graph, queue_of, take_over
from . import arity
from .sizes import GraphSizes, Ids, compiler_of

_G = TypeVar("_G", bound="Graph")
# Version 2 adds padding, whose ends are -1. A graph with none is written as version 1,
# which every release reads.
_PLAIN_VERSION, _PADDED_VERSION = 1, 2
_LEAF_VERSION = 3  # Only for a JAX pytree whose leaf is not a graph's image.
_SORT_EDGES = _core.GraphOp.sort_edges()
_ADD_SELF_LOOPS = _core.GraphOp.add_self_loops()
_BUILD_OPS = {
    "edges": _core.GraphOp.from_edges(),
    "edge_index": _core.GraphOp.from_edge_index(),
    "csr by src": _core.GraphOp.from_csr("src"),
    "csr by dst": _core.GraphOp.from_csr("dst"),
}
_ID_OPS = {
    "edges": _core.GraphOp.edges(),
    "in_degrees": _core.GraphOp.degrees(_core.Axis.DST),
    "out_degrees": _core.GraphOp.degrees(_core.Axis.SRC),
}

# For plugins that need every new graph's image as an array of their own, by their keys.
image_converters: dict[str, Callable[[_core.Array], Any]] = {}


class GraphKind(Generic[_G]):
    """What an instance of a subclass of Graph has, beside its image and its sizes."""

    def __init__(self, name: str, graph_type: type[_G]) -> None:
        self.name, self._graph_type = name, graph_type
        kinds_by_name[name] = self

    def wrap(self, plain: "Graph") -> _G:
        graph = self._graph_type(_empty=True)
        vars(graph).update(vars(plain), _kind=self)
        return graph


# A compiled program can hold only a kind's name.
kinds_by_name: MutableMapping[str, GraphKind[Any]] = weakref.WeakValueDictionary()


class Graph:
    """An immutable directed multigraph, from source nodes to destination nodes.

    Build one with `from_edges`. Edge data is always in the order of the edges given. A
    graph owns its indices, serves every framework, and may be used by many threads.
    """

    __module__ = "edgefold"  # Pickles must name nothing private.
    _sizes: GraphSizes
    # The native graph's image, as a NumPy array or, on a GPU, an Array. While there is
    # no native graph, it is whatever a compiler has put in the image's place.
    _image: Any
    _converted: dict[str, Any]  # Plugins keep the image here, as arrays of their own.
    _native: _core.Graph | None = None
    _shared: Array | None = None  # The image, if it is in shared memory.
    _spare: _core.SpareGraph | None = None  # See _hand_over.
    _kind: GraphKind[Any] | None = None

    def __init__(self, *args: object, _empty: bool = False, **kwargs: object) -> None:
        # The library calls this too, since older torch.compile cannot trace __new__.
        if not _empty:
            raise TypeError(
                "build a Graph with Graph.from_edges, from_edge_index, from_csr or from_scipy"
            )
        self._converted = {}

    @staticmethod
    def _wrap(native: _core.Graph) -> "Graph":
        graph = Graph(_empty=True)
        graph._become(native)
        return graph

    @staticmethod
    def _from_image(image: Any, sizes: Sequence[int]) -> "Graph":
        graph = Graph(_empty=True)
        graph._image, graph._sizes = image, GraphSizes(*sizes)
        return graph

    def _become(self, native: _core.Graph) -> None:
        import_hook.catch_up()
        image = native.image()
        self._sizes = GraphSizes._make(native.sizes())
        self._image = Array(image) if self._sizes.gpu else numpy_backend.adopt(image)
        for key, convert in image_converters.items():
            self._converted[key] = convert(image)
        self._native, self._spare = native, None

    def _hand_over(self, copy: Any) -> None:
        """Frees a GPU's image, now that a framework has its own copy.

        The framework may destroy that copy, so the host keeps one too.
        """
        is_viewed = any(
            x is not None and x is not copy for x in self._converted.values()
        )
        if (native := self._native) is not None and not is_viewed:
            self._spare = _core.SpareGraph(native)
            self._image, self._native = copy, None

    def _concrete(self) -> _core.Graph:
        """The native graph, which is looked up if a compiled program made this one."""
        if self._native is not None:
            return self._native
        spare = self._spare
        native = self._find_native() if spare is None else spare.restore(self._sizes)
        self._become(native)
        return native

    def _find_native(self) -> _core.Graph:
        if getattr(self._image, "is_meta", False):
            raise TypeError("a graph of meta ids works only with meta tensors")
        if compiler := compiler_of([self._image]):
            raise TypeError(
                f"this graph is being traced by {compiler.name}, so it works only with "
                "that framework's arrays; pass one as like= to get edges or degrees"
            )
        image = take_over(backend_of(self._image, "graph"), self._image)
        image = _core.waiting_on_release(image)  # Any stream may use a graph.
        return _core.Graph.find_by_image(image, self._sizes)

    def _localise(
        self, backend: Backend, function: _core.Function, inputs: Sequence[Any]
    ) -> tuple[_core.Function, Sequence[Any]]:
        """What to run on this graph. A partition first fetches other ranks' rows."""
        return function, inputs

    def _check_takes_maps(self) -> None:
        """Raises if the graph cannot be relabelled, as a partition cannot."""

    def _check_is_whole(self, action: str) -> None:
        """Raises if this is a partition, which cannot undergo `action`."""

    def _may_have_padding(self) -> bool:
        """While a compiler traces the graph, there is no way to tell."""
        if (spare := self._spare) is not None:
            return spare.may_have_padding()
        if self._native is None and compiler_of([self._image]):
            return True
        return self._concrete().may_have_padding()

    @classmethod
    @arity.takes(
        "src",
        "dst",
        "num_nodes",
        otherwise="for one array of shape (2, edges), call Graph.from_edge_index(edge_index, num_nodes)",
    )
    def from_edges(
        cls, src: Any, dst: Any, num_nodes: int | tuple[int, int], *, mask: Any = None
    ) -> "Graph":
        """The graph whose edge `i` goes from `src[i]` to `dst[i]`.

        `num_nodes` is one count, or `(num_src, num_dst)` for a bipartite graph. The
        graph is on the device of the ids.

        `mask` has a boolean for each edge, and may be traced. An edge with False is
        padding. It keeps its id and its row of edge data, but takes part in nothing,
        and its results and gradients are 0. Its ends may be any integers.
        """
        return _build("edges", num_nodes, mask, src=src, dst=dst)

    @classmethod
    @arity.takes(
        "edge_index",
        "num_nodes",
        otherwise="for two arrays, call Graph.from_edges(src, dst, num_nodes)",
    )
    def from_edge_index(
        cls, edge_index: Any, num_nodes: int | tuple[int, int], *, mask: Any = None
    ) -> "Graph":
        """As `from_edges`, with `src` and `dst` as the rows of one (2, E) array.

        `edge_index` may also be PyG's `EdgeIndex`, or a list of the two rows.
        """
        if not isinstance(edge_index, (list, tuple)):
            return _build("edge_index", num_nodes, mask, edge_index=edge_index)
        if len(edge_index) != 2:
            raise ValueError(
                f"edge_index must have shape (2, edges), but has {len(edge_index)} rows"
            )
        return _build("edges", num_nodes, mask, src=edge_index[0], dst=edge_index[1])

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
            f"csr by {rows}",
            num_nodes,
            None,
            indptr=indptr,
            indices=indices,
            **optional,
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
        return self._sizes.src

    @property
    def num_dst(self) -> int:
        return self._sizes.dst

    @property
    def num_nodes(self) -> int:
        """The number of nodes, unless `num_src` and `num_dst` differ."""
        if self.num_src != self.num_dst:
            raise ValueError(
                f"a bipartite graph has no num_nodes, and this one has {self.num_src} "
                f"sources and {self.num_dst} destinations; use num_src or num_dst"
            )
        return self.num_dst

    @property
    def num_edges(self) -> int:
        """The number of edges, including padding."""
        return self._sizes.edges

    @property
    def device(self) -> str:
        return device_numbered(self._sizes.gpu)

    def to(self, device: Any, *, non_blocking: bool = False) -> "Graph":
        """This graph on a device: "cpu", "cuda", "cuda:1", or a framework's own.

        `non_blocking` is accepted as PyTorch passes it, but the copy always ends first.
        """
        name = device_name(device)
        if name == self.device:
            return self
        # A stream belongs to one GPU, so it cannot serve a move between two.
        queue = None if self._sizes.gpu else queue_for_graph(name)
        return Graph._wrap(self._concrete().to(name, queue))

    def edges(self, like: Any = None) -> tuple[Any, Any]:
        """Each edge's source and destination, which are -1 for padding.

        Like the degrees, these are fresh int64 arrays: NumPy's, or in the framework
        and on the device of the array `like`.
        """
        src, dst = _read_ids(self, "edges", like)
        return src, dst

    def in_degrees(self, like: Any = None) -> Any:
        """How many edges end at each destination node."""
        return _read_ids(self, "in_degrees", like)

    def out_degrees(self, like: Any = None) -> Any:
        """How many edges start at each source node."""
        return _read_ids(self, "out_degrees", like)

    def reverse(self) -> "Graph":
        """Every edge turned round, with the same id. Nothing is copied."""
        tracer = tracing.active_tracer()
        if tracer is None and self._native is not None:
            graph = Graph._wrap(self._native.reverse())
            graph._converted.update(self._converted)
            graph._shared = self._shared
            return graph
        src, dst, edges, labels, is_reversed, gpu = self._sizes
        image = self._image if tracer is None else tracer.image_of(self)
        graph = Graph._from_image(
            image, (dst, src, edges, labels, 1 - is_reversed, gpu)
        )
        if tracer is None:
            graph._spare = self._spare
        return graph

    def sort_edges(self) -> tuple["Graph", Any]:
        """This graph with its edges numbered by destination and source, and `perm`.

        Its edge data is `w[perm]`, which the kernels read faster than `w`. Padding
        comes last.
        """
        return _sort_edges(self)

    def add_self_loops(self) -> "Graph":
        """A new graph, with one more edge from each node to itself.

        Node `i`'s loop is edge `num_edges + i`, even if the node already has one.
        """
        return _add_self_loops(self)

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
        """A COO array with one entry `[u, v]` for each edge: 1, or the edge's id.

        Padding is left out.
        """
        from scipy.sparse import coo_array

        fill = np.arange if return_edge_ids else np.ones
        values, (src, dst) = fill(self.num_edges, dtype=np.int64), self.edges()
        if self._may_have_padding():
            real = dst >= 0
            values, src, dst = values[real], src[real], dst[real]
        return coo_array((values, (src, dst)), shape=(self.num_src, self.num_dst))

    def __repr__(self) -> str:
        return (
            f"Graph(num_src={self.num_src}, num_dst={self.num_dst}, "
            f"num_edges={self.num_edges}, device={self.device!r})"
        )

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if self._native or self._spare or "jax" not in self._converted:
            return self
        # All that it has is its leaf, which may be mutable, or may later be donated.
        graph, leaf = type(self)(_empty=True), copy.deepcopy(self._image, memo)
        vars(graph).update(vars(self), _image=leaf, _converted={"jax": leaf})
        return graph

    def __getstate__(self) -> dict[str, Any]:
        if "jax" in self._converted and compiler_of([self._image]) is None:
            try:
                self._concrete()
            except (TypeError, ValueError, BufferError):
                # jax.tree.map has replaced the leaf, as it does for an optimiser's state.
                sizes, leaf = tuple(self._sizes), self._image
                return {"format_version": _LEAF_VERSION, "sizes": sizes, "leaf": leaf}
        # Plain bytes, so that a pickle does not depend on NumPy's version.
        dtype = "<i4" if max(self.num_src, self.num_dst) <= 2**31 else "<i8"
        src, dst = (ids.astype(dtype) for ids in self.edges())
        return {
            "format_version": _PADDED_VERSION if (dst < 0).any() else _PLAIN_VERSION,
            "num_nodes": (self.num_src, self.num_dst),
            "dtype": dtype,
            # torch.load takes an empty bytearray as weights, but not empty bytes.
            "src": src.tobytes() or bytearray(),
            "dst": dst.tobytes() or bytearray(),
        } | ({} if self.device == "cpu" else {"device": self.device})

    def __setstate__(self, state: dict[str, Any]) -> None:
        with pickles.refusing_damage("graph"):
            if not isinstance(state, dict):
                raise TypeError(f"its state is a {type(state).__name__}")
            version = state["format_version"]
            pickles.check_version("graph", version, _LEAF_VERSION)
            if version == _LEAF_VERSION:
                sizes = GraphSizes._make(state["sizes"])
                if not all(type(size) is int and size >= 0 for size in sizes):
                    raise ValueError(f"its sizes are {state['sizes']!r}")
                self._image, self._sizes = state["leaf"], sizes
                self._converted = {"jax": self._image}
                return
            if (dtype := state["dtype"]) not in ("<i4", "<i8"):
                raise ValueError(f"its ids are of type {dtype!r}")
            src, dst = (np.frombuffer(state[end], dtype) for end in ("src", "dst"))
            # An edge with only one end of -1 is not padding, and so is refused.
            mask = None if version == _PLAIN_VERSION else (src != -1) | (dst != -1)
            graph = Graph.from_edges(src, dst, state["num_nodes"], mask=mask)
            graph = restore_device(graph, state.get("device", "cpu"))
        vars(self).update(vars(graph))


def check_graph(graph: Any, argument: str = "graph") -> None:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"{argument} must be an edgefold.Graph, but is {type(graph).__name__}; "
            "build one with Graph.from_edges, from_edge_index, from_csr or from_scipy"
        )


def node_counts(num_nodes: Any) -> tuple[int, int]:
    is_pair = isinstance(num_nodes, tuple | list) or getattr(num_nodes, "ndim", 0) > 0
    counts = num_nodes if is_pair else (num_nodes, num_nodes)
    if len(counts) != 2:
        raise ValueError(
            f"num_nodes must be a count or (num_src, num_dst), but is {num_nodes!r}"
        )
    return as_integer(counts[0], "num_nodes"), as_integer(counts[1], "num_nodes")


def make_graph(
    op: _core.GraphOp, source: Graph | None, ids: Ids, sizes: GraphSizes
) -> tuple[Graph, Sequence[Any]]:
    """Runs or traces an op that makes a graph of `sizes`. Also gives its other outputs."""
    if ids.compiler is not None:
        image, *rest = _trace(ids.compiler, op, source, sizes, ids.arrays)
        return Graph._from_image(image, sizes), rest
    read = None if source is None else source._concrete()
    native, rest = op.run(
        read, sizes, ids.arrays, ids.queue_for(device_numbered(sizes.gpu))
    )
    return Graph._wrap(native), rest


def _trace(
    compiler: CompilingBackend,
    op: _core.GraphOp,
    source: Graph | None,
    made: Sequence[int] = (),
    ids: Sequence[Any] = (),
) -> Sequence[Any]:
    read = () if source is None else source._sizes
    inputs = ids if source is None else [compiler.image_of(source), *ids]
    outputs = op.output_layouts(read, made, compiler.index_type())
    return compiler.trace_call(op.publish(), (*read, *made), inputs, outputs)


@tracing.opaque
def _build(form: str, num_nodes: Any, mask: Any, **named: Any) -> Graph:
    """Runs one of `_BUILD_OPS` on the named arrays of ids."""
    counts = node_counts(num_nodes)
    ids = Ids(mask, counts, **named)
    per_edge = 0 if form == "edge_index" else 1  # Otherwise it is dst, or indices.
    gpu = device_number(ids.device(per_edge))
    sizes = GraphSizes(*counts, ids.length(per_edge), gpu=gpu)
    if mask is not None:
        ids.add_mask(mask, sizes.edges)
    if ids.compiler is not None and (negative := [n for n in counts if n < 0]):
        raise ValueError(f"num_nodes must be from 0 to 2^56, but is {negative[0]}")
    if ids.compiler is None and not sizes.gpu:
        check_fits(counts, sizes.edges, bytes_per_node=12)
    try:
        return make_graph(_BUILD_OPS[form], None, ids, sizes)[0]
    except MemoryError:
        if not ids.leave_to_compiler():
            raise
    return make_graph(_BUILD_OPS[form], None, ids, sizes)[0]


def check_fits(counts: tuple[int, int], edges: int, bytes_per_node: int) -> None:
    """Raises MemoryError early, as Linux would grant the memory and kill the process."""
    bytes_per_edge = 26 if max(*counts, edges) > 2**31 else 18
    needed = bytes_per_node * counts[1] + bytes_per_edge * edges
    if needed < 2**30 or min(counts) < 0 or max(counts) > 2**56:
        return  # It is too small to be worth checking, or C++ will refuse the counts.
    if needed > (left := physical_memory_left()):
        raise MemoryError(
            f"a graph of {counts[1]:,} destination nodes and {edges:,} edges needs "
            f"{needed // 10**6:,} MB, but {left // 10**6:,} MB is available"
        )


@tracing.opaque
def _read_ids(graph: Graph, name: str, like: Any) -> Any:
    """Runs one of `_ID_OPS`, for the framework and the device of `like`."""
    op, compiler = _ID_OPS[name], compiler_of([graph._image])
    backend = numpy_backend if like is None else backend_of(like, "like")
    if compiler is not None and like is not None:
        if backend is not compiler:
            raise mixed_frameworks("the traced graph", compiler, "like", backend)
        arrays = _trace(compiler, op, graph)
    elif graph._sizes.gpu and like is not None and backend.device(like) == graph.device:
        arrays = _read_ids_on_gpu(graph, op, backend)
    else:
        _, found = op.run(graph._concrete(), (), [], None)
        arrays = [backend.adopt(_on_host(graph, x), like) for x in found]
    return tuple(arrays) if len(arrays) > 1 else arrays[0]


def _read_ids_on_gpu(
    graph: Graph, op: _core.GraphOp, backend: Backend
) -> Sequence[Any]:
    """It runs on the framework's stream, so nothing has to wait."""
    if isinstance(backend, CompilingBackend):
        return _trace(backend, op, graph)
    graph._concrete()
    layouts = op.output_layouts(graph._sizes, (), "int64")
    arrays = [backend.empty(*layout, graph.device) for layout in layouts]
    outputs, queue = [*map(backend.export, arrays)], queue_of(backend, graph.device)
    _core.run_compiled_call(op.publish(), graph._sizes, [graph._image], outputs, queue)
    return arrays


def _on_host(graph: Graph, ids: _core.Array) -> _core.Array:
    return ids if graph.device == "cpu" else ids._copy_to("cpu")


@tracing.opaque
def _sort_edges(graph: Graph) -> tuple[Graph, Any]:
    ids, sizes = Ids(graph._image), graph._sizes._replace(labels=0, reversed=0)
    result, (perm,) = make_graph(_SORT_EDGES, graph, ids, sizes)
    return result, perm if ids.compiler else numpy_backend.adopt(_on_host(graph, perm))


@tracing.opaque
def _add_self_loops(graph: Graph) -> Graph:
    src, dst, edges, *_, gpu = graph._sizes
    if src != dst:
        raise ValueError(
            f"a bipartite graph cannot have self-loops, and this one has {src} sources "
            f"and {dst} destinations"
        )
    ids, sizes = Ids(graph._image), GraphSizes(src, dst, edges + dst, gpu=gpu)
    if ids.compiler is None and not gpu:
        check_fits((src, dst), sizes.edges, bytes_per_node=12)
    return make_graph(_ADD_SELF_LOOPS, graph, ids, sizes)[0]


def _in_shared_memory(image: Array, sizes: GraphSizes) -> Graph:
    graph = Graph._wrap(_core.Graph.adopt_image(image, sizes))
    graph._shared = image
    shared_memory.send_by(Graph, _reduce_for_process)
    return graph


def _reduce_for_process(graph: Graph) -> Any:
    if graph._shared is None:
        return graph.__reduce_ex__(4)
    return _in_shared_memory, (graph._shared, graph._sizes)
