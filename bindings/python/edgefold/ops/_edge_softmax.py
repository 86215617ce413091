"""The softmax over a node's edges, or over some of them."""

from typing import Any

from .. import _core
from .._base import tracing
from .._base.registry import backend_of
from .._graph.graph import Graph, check_graph, make_graph
from .._graph.sizes import Ids
from .._ops.softmax import softmax
from ._messages import check_choice

_ALL = "__ALL__"  # The value of dgl.ALL.
_EDGE_SUBGRAPH = _core.GraphOp.edge_subgraph()


@tracing.opaque
def edge_softmax(
    graph: Graph, logits: Any, eids: Any = _ALL, norm_by: str = "dst"
) -> Any:
    """The softmax of `logits` over the edges of each node, for each feature.

    Args:
        graph: The edges.
        logits: A row for each edge, or for each of `eids`. Where all of a node's are
            -inf, the results are 0.
        eids: The ids of the edges that take part. By default, all of them.
        norm_by: "dst" for each node's incoming edges, or "src" for its outgoing ones.
    """
    check_graph(graph)
    check_choice("norm_by", norm_by, ("src", "dst"))
    if norm_by == "src":
        graph = graph.reverse()
    if not (isinstance(eids, str) and eids == _ALL):
        graph = _edge_subgraph(graph, eids)
        shape, _ = backend_of(logits, "logits").describe(logits, "logits")
        if shape and shape[0] != graph.num_edges:
            raise ValueError(
                f"logits must have {graph.num_edges} rows, one for each of eids, but "
                f"has {shape[0]}"
            )
    return softmax(graph, logits)


def _edge_subgraph(graph: Graph, eids: Any) -> Graph:
    ids = Ids(graph._image, eids=eids)
    sizes = graph._sizes._replace(edges=ids.length(0), labels=0, reversed=0)
    return make_graph(_EDGE_SUBGRAPH, graph, ids, sizes)[0]
