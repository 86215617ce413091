"""The softmax over a node's edges, or over some of them."""

from typing import Any

from .. import _dynamo
from .._arguments import export_ids
from .._graph import Graph, check_graph
from .._registry import backend_of
from .._softmax import softmax
from .._staging import DEVICE, EDGE, compiler_of, image_layout, staged_ids
from ._messages import check_choice

_ALL = "__ALL__"  # The value of dgl.ALL.


@_dynamo.opaque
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
    if compiler := compiler_of([graph._image, eids]):
        ids = staged_ids(compiler, eids, "eids")
        # Not num_src, which for a partition leaves out the halo.
        sizes = (*graph._sizes[:EDGE], ids.shape[0], 0, 0, graph._sizes[DEVICE])
        outputs = [image_layout(sizes)]
        (image,) = graph._stage(compiler, "edge_subgraph", outputs, inputs=[ids])
        return Graph._from_image(image, sizes)
    return Graph._wrap(graph._concrete().edge_subgraph(export_ids(eids, "eids")))
