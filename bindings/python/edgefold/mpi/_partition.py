"""One rank's part of a graph, which the kernels take in place of the graph."""

from typing import Any, NoReturn

from .. import _core, _dynamo
from .._arguments import export_ids
from .._backend import CompilingBackend
from .._graph import Graph, _node_counts, check_fits, check_graph
from .._registry import backend_of
from ._communicators import checks_before_collective, join
from ._share import Share, by_name


def partition(g: Graph, *, comm: Any = None) -> "Partition":
    """This rank's part of `g`, which every rank passes.

    METIS cuts few edges, and balances both the nodes and the edges.
    """
    ranks = join(comm)
    with checks_before_collective(ranks):
        check_graph(g, "g")
        if isinstance(g, Partition):
            _refuse("be partitioned again")
        native = g._concrete()
    return _wrap(Share(ranks, ranks.partition(native)))


def partition_edges(
    src: Any, dst: Any, num_nodes: int, *, comm: Any = None
) -> "Partition":
    """This rank's part of the graph of all ranks' edges, numbered in rank order.

    No rank holds the whole graph. Each gets a range of node ids, so few edges are cut
    if neighbours have near ids.
    """
    ranks = join(comm)
    with checks_before_collective(ranks):
        num_src, num_dst = _node_counts(num_nodes)
        if num_src != num_dst:
            raise ValueError(
                f"a bipartite graph cannot be partitioned, but num_nodes is {num_nodes}"
            )
        ends = [export_ids(src, "src"), export_ids(dst, "dst")]
        check_fits((num_src, num_dst // ranks.size), 0, bytes_per_node=32)
    return _wrap(Share(ranks, ranks.partition_edges(ends, num_dst)))


class Partition(Graph):
    """Some of a graph's nodes, and their incoming edges.

    Node data is `x[node_ids]` and edge data `w[edge_ids]`. Counts are this rank's, and
    degrees the whole graph's. A kernel that reads sources is a collective.
    """

    _part: Share

    @property
    def node_ids(self) -> Any:
        """The global ids of this rank's nodes, in ascending order."""
        return self._part.node_ids.copy()

    @property
    def edge_ids(self) -> Any:
        """The global ids of this rank's edges, in ascending order."""
        return self._part.edge_ids.copy()

    @property
    def num_src(self) -> int:
        return self.num_dst

    def to(self, device: Any) -> "Partition":
        """This partition on a device. No other rank takes part."""
        local = super().to(device)
        return self if local is self else with_share(local, self._part)

    def edges(self, like: Any = None) -> tuple[Any, Any]:
        """The global ids of the ends of this rank's edges."""
        src, dst = _whole_graph_indices(self, "edges", like)
        return src, dst

    def out_degrees(self, like: Any = None) -> Any:
        """How many of the whole graph's edges start at each of this rank's nodes."""
        return _whole_graph_indices(self, "out_degrees", like)

    def reverse(self) -> NoReturn:
        _refuse("be reversed, or normalised by source")

    def sort_edges(self) -> NoReturn:
        _refuse("be sorted")

    def share_memory(self) -> NoReturn:
        _refuse("be shared with another process")

    def to_scipy(self, return_edge_ids: bool = False) -> NoReturn:
        _refuse("become a matrix")

    def __getstate__(self) -> NoReturn:
        _refuse("be pickled")

    def __repr__(self) -> str:
        return (
            f"Partition(rank={self._part.ranks.rank}, num_nodes={self.num_dst}, "
            f"num_edges={self.num_edges}, device={self.device!r})"
        )


def _refuse(action: str) -> NoReturn:
    raise ValueError(
        f"a partition holds only its own nodes' incoming edges, so it cannot {action}; "
        "do that with the whole graph, before partitioning it"
    )


def _wrap(share: Share) -> Partition:
    return with_share(Graph._wrap(share.native.local_graph()), share)


def with_share(local: Graph, share: Share | str) -> Partition:
    """The partition with that local graph, which a compiler may be tracing."""
    part = Partition(_empty=True)
    vars(part).update(vars(local))
    part._part = by_name[share] if isinstance(share, str) else share
    return part


@_dynamo.opaque
def _whole_graph_indices(part: Partition, name: str, like: Any) -> Any:
    arrays = getattr(part._part, name)()
    if like is not None:
        backend = backend_of(like, "like")
        if isinstance(backend, CompilingBackend) and backend.is_traced(like):
            arrays = [backend.as_array(ids) for ids in arrays]
            if backend.name == "PyTorch":  # JAX moves a program's constants itself.
                arrays = [ids.to(like.device) for ids in arrays]
        else:
            arrays = [backend.adopt(_core.Array(ids), like) for ids in arrays]
    return tuple(arrays) if len(arrays) > 1 else arrays[0]
