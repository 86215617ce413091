"""One rank's part of a graph, which the kernels take in place of the graph."""

from collections.abc import Sequence
from typing import Any, NoReturn

from .. import _core
from .._base import tracing
from .._base.arguments import export_ids
from .._base.backend import Backend, CompilingBackend
from .._base.registry import backend_of
from .._graph.graph import Graph, check_fits, check_graph, node_counts
from ._communicators import checks_before_collective, join
from ._local_part import LocalPart


def partition(g: Graph, *, comm: Any = None) -> "Partition":
    """This rank's part of `g`, which every rank passes.

    METIS cuts few edges, and balances both the nodes and the edges. No rank gets
    the graph's padding.
    """
    ranks = join(comm)
    with checks_before_collective(ranks):
        check_graph(g, "g")
        g._check_is_whole("be partitioned again")
        native = g._concrete()
    return _wrap(ranks, ranks.partition(native))


def partition_edges(
    src: Any, dst: Any, num_nodes: int, *, comm: Any = None
) -> "Partition":
    """This rank's part of the graph of all ranks' edges, numbered in rank order.

    No rank holds the whole graph. Each gets a range of node ids, so few edges are cut
    if neighbours have near ids.
    """
    ranks = join(comm)
    with checks_before_collective(ranks):
        num_src, num_dst = node_counts(num_nodes)
        if num_src != num_dst:
            raise ValueError(
                f"a bipartite graph cannot be partitioned, but num_nodes is {num_nodes}"
            )
        ends = [export_ids(src, "src"), export_ids(dst, "dst")]
        check_fits((num_src, num_dst // ranks.size), 0, bytes_per_node=32)
    return _wrap(ranks, ranks.partition_edges(ends, num_dst))


class Partition(Graph):
    """Some of a graph's nodes, and their incoming edges.

    Node data is `x[node_ids]` and edge data `w[edge_ids]`. Counts are this rank's, and
    degrees the whole graph's. A kernel that reads sources is a collective.
    """

    _kind: "LocalPart[Partition]"

    def _localise(
        self, backend: Backend, function: _core.Function, inputs: Sequence[Any]
    ) -> tuple[_core.Function, Sequence[Any]]:
        return self._kind.localise(backend, function, self, inputs)

    def _check_is_whole(self, action: str) -> NoReturn:
        _refuse(action)

    def _check_takes_maps(self) -> NoReturn:
        raise ValueError(
            "a partition takes no maps and no out_size, apart from the map of ef.edge; "
            "index the arrays instead"
        )

    @property
    def node_ids(self) -> Any:
        """The global ids of this rank's nodes, in ascending order."""
        return self._kind.node_ids.copy()

    @property
    def edge_ids(self) -> Any:
        """The global ids of this rank's edges, in ascending order."""
        return self._kind.edge_ids.copy()

    @property
    def num_src(self) -> int:
        return self.num_dst

    def to(self, device: Any, *, non_blocking: bool = False) -> "Partition":
        """This partition on a device. No other rank takes part."""
        local = super().to(device)
        return self if local is self else self._kind.wrap(local)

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

    def add_self_loops(self) -> NoReturn:
        _refuse("be given self-loops")

    def share_memory(self) -> NoReturn:
        _refuse("be shared with another process")

    def to_scipy(self, return_edge_ids: bool = False) -> NoReturn:
        _refuse("become a matrix")

    def __getstate__(self) -> NoReturn:
        _refuse("be pickled")

    def __repr__(self) -> str:
        return (
            f"Partition(rank={self._kind.ranks.rank}, num_nodes={self.num_dst}, "
            f"num_edges={self.num_edges}, device={self.device!r})"
        )


def _refuse(action: str) -> NoReturn:
    raise ValueError(
        f"a partition holds only its own nodes' incoming edges, so it cannot {action}; "
        "do that with the whole graph, before partitioning it"
    )


def _wrap(ranks: _core.Communicator, native: _core.Partition) -> Partition:
    return LocalPart(Partition, ranks, native).wrap(Graph._wrap(native.local_graph()))


@tracing.opaque
def _whole_graph_indices(part: Partition, name: str, like: Any) -> Any:
    arrays = getattr(part._kind, name)()
    if like is not None:
        backend = backend_of(like, "like")
        if isinstance(backend, CompilingBackend) and backend.is_traced(like):
            arrays = [backend.constant_beside(ids, like) for ids in arrays]
        else:
            arrays = [backend.adopt(_core.Array(ids), like) for ids in arrays]
    return tuple(arrays) if len(arrays) > 1 else arrays[0]
