"""Self-loops and `gcn_norm`, worked out once for a graph and not once for each call.

Each function here stands in for PyG's of the same name, inside a layer's call. It gets
the original, and then the original's arguments. If it raises Declined, the original runs.
"""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.utils.loop import compute_loop_attr

from . import _adjacency, _state
from ._edges import Edges
from ._state import Declined, is_plain


def _edges(edge_index: Any, edge_attr: Any = None) -> Edges:
    call = _state.thread.call
    if call is None or not is_plain(edge_index) or edge_index.dtype is not torch.int64:
        raise Declined
    count = _adjacency.count_edges(edge_index)
    if edge_attr is not None and not (
        is_plain(edge_attr) and edge_attr.shape[:1] == (count,)
    ):
        raise Declined
    if count < call.least_edges:
        raise Declined
    return _adjacency.edges_of_index(edge_index, call.settings)


def _handed_out(x: Tensor) -> Tensor:
    """Only PyG's own code is known to leave a remembered tensor as it is."""
    call = _state.thread.call
    return x if call and call.is_trusted else x.clone()


def _index_of(edges: Edges) -> Tensor:
    edge_index = _handed_out(edges.ids[0])
    if edge_index is not edges.ids[0]:
        edges.publish()
    return edge_index


def _without_loops(edges: Edges) -> tuple[Edges, Tensor | None]:
    """The Edges that are not loops, and their ids unless that is all of them."""

    def make() -> tuple[Edges, Tensor] | None:
        (edge_index,) = edges.ids
        is_kept = edge_index[0] != edge_index[1]
        if is_kept.all():
            return None
        kept = is_kept.nonzero().view(-1)
        return Edges(
            torch.stack([row.index_select(0, kept) for row in edge_index])
        ), kept

    return edges.derive("without loops", make) or (edges, None)


def _with_loops(edges: Edges, nodes: int) -> Edges:
    def make() -> Edges:
        (edge_index,) = edges.ids
        loops = torch.arange(nodes, device=edge_index.device).expand(2, -1)
        return Edges(torch.cat([edge_index, loops], dim=1))

    return edges.derive(("with loops", nodes), make)


def _nodes(edges: Edges, num_nodes: Any) -> int:
    if num_nodes is None:
        return max(edges.nodes(0), edges.nodes(1))
    if type(num_nodes) is not int or num_nodes < 1:
        raise Declined
    return num_nodes


def remove_self_loops(original: Any, edge_index: Any, edge_attr: Any = None) -> Any:
    edges, kept = _without_loops(_edges(edge_index, edge_attr))
    if edge_attr is not None:
        edge_attr = (
            _handed_out(edge_attr) if kept is None else edge_attr.index_select(0, kept)
        )
    return _index_of(edges), edge_attr


def add_self_loops(
    original: Any,
    edge_index: Any,
    edge_attr: Any = None,
    fill_value: Any = None,
    num_nodes: Any = None,
) -> Any:
    edges = _edges(edge_index, edge_attr)
    nodes = _nodes(edges, num_nodes)
    if edge_attr is not None:
        loop_attr = compute_loop_attr(edges.ids[0], edge_attr, nodes, False, fill_value)
        edge_attr = torch.cat([edge_attr, loop_attr])
    return _index_of(_with_loops(edges, nodes)), edge_attr


def add_remaining_self_loops(
    original: Any,
    edge_index: Any,
    edge_attr: Any = None,
    fill_value: Any = None,
    num_nodes: Any = None,
) -> Any:
    edges = _edges(edge_index, edge_attr)
    nodes, (others, kept) = _nodes(edges, num_nodes), _without_loops(edges)
    if edge_attr is None or kept is None:
        return add_self_loops(None, others.ids[0], edge_attr, fill_value, nodes)
    # A loop keeps its own data. PyG does that, and the Graph will be found by content.
    _with_loops(others, nodes).publish()
    raise Declined


def gcn_norm(
    original: Any,
    edge_index: Any,
    edge_weight: Any = None,
    num_nodes: Any = None,
    improved: bool = False,
    add_self_loops: bool = True,
    flow: str = "source_to_target",
    dtype: Any = None,
) -> Any:
    if edge_weight is not None:
        raise Declined
    edges = _edges(edge_index)
    nodes, dtype = _nodes(edges, num_nodes), dtype or torch.get_default_dtype()
    if add_self_loops:
        edges = _with_loops(_without_loops(edges)[0], nodes)
        edge_index = _index_of(edges)

    # Without weights, `improved` changes nothing in PyG.
    def make() -> Tensor:
        weights: Tensor = original(
            edges.ids[0], None, nodes, improved, False, flow, dtype
        )[1]
        return weights

    return edge_index, _handed_out(edges.derive(("gcn_norm", nodes, flow, dtype), make))
