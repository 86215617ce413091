"""DGL's own GraphConv, SAGEConv and GATConv."""

from functools import partial
from typing import Any

import dgl.nn

from .._graphs import EdgeList
from .._peers import dgl as ops_peer
from .network import Layer, MakeLayer, Prepare, Weights, load


class Peer:
    def __init__(self, edges: EdgeList) -> None:
        self._edges = edges

    def forms(self, model: str) -> dict[str, tuple[Prepare, float]]:
        """Returns each form, and how many edge-sized arrays it holds at once."""
        return {
            "dgl.nn": (partial(self._prepare, model), 0.7 if model == "gat" else 0.1)
        }

    def _prepare(self, model: str) -> MakeLayer:
        make = {"gcn": _gcn, "sage": _sage, "gat": _gat}[model]
        return partial(make, ops_peer.Peer(self._edges, "cpu").graph)


def _gcn(graph: Any, weights: Weights) -> Layer:
    # Every node has a self-loop, so the check for those with no edges is spared.
    conv = dgl.nn.GraphConv(*weights.sizes, allow_zero_in_degree=True)
    load(conv, {"weight": weights.neighbours.T})
    return Layer(conv, partial(conv, graph), lambda: conv.weight.grad.T)


def _sage(graph: Any, weights: Weights) -> Layer:
    conv = dgl.nn.SAGEConv(*weights.sizes, "mean")
    load(conv, {"fc_neigh.weight": weights.neighbours, "fc_self.weight": weights.own})
    return Layer(conv, partial(conv, graph), lambda: conv.fc_neigh.weight.grad)


def _gat(graph: Any, weights: Weights) -> Layer:
    _, heads, width = weights.src.shape
    conv = dgl.nn.GATConv(weights.sizes[0], width, heads, allow_zero_in_degree=True)
    values = {"attn_l": weights.src, "attn_r": weights.dst}
    load(conv, values | {"fc.weight": weights.neighbours})
    return Layer(conv, lambda x: conv(graph, x).flatten(1), lambda: conv.fc.weight.grad)
