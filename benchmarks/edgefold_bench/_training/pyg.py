"""PyG's own GCNConv, SAGEConv and GATConv, on each of its kinds of graph."""

from functools import partial
from typing import Any

import torch
import torch_geometric.nn
import torch_geometric.typing

from .._graphs import EdgeList
from .._peers import pyg as ops_peer
from .network import Layer, MakeLayer, Prepare, Weights, edge_weights, load


class Peer:
    def __init__(self, edges: EdgeList) -> None:
        self._edges = edges

    def forms(self, model: str) -> dict[str, tuple[Prepare, float]]:
        """Returns each form, and how many edge-sized arrays it holds at once."""
        messages = {"edge_index": 5.0 if model == "gat" else 2.5}
        if model != "gat":  # which gathers, whatever it is given
            messages["CSR"] = 0.2
            if torch_geometric.typing.WITH_TORCH_SPARSE:
                messages["SparseTensor"] = 0.2
        return {x: (partial(self._prepare, model, x), messages[x]) for x in messages}

    def _prepare(self, model: str, layout: str) -> MakeLayer:
        """Self-loops and GCN's weights are there already, so no layer computes them."""
        graph = ops_peer.Peer(self._edges, "cpu")
        values = edge_weights(graph.src, graph.dst) if model == "gcn" else None
        arguments: tuple[Any, ...]
        if layout == "edge_index":
            edge_index = torch.stack([graph.src, graph.dst])
            arguments = (edge_index,) if values is None else (edge_index, values)
        elif layout == "CSR":
            values = torch.ones(len(graph.src)) if values is None else values
            size = graph.num_nodes, graph.num_nodes
            arguments = (torch.sparse_csr_tensor(graph.ptr, graph.src, values, size),)
        else:
            arguments = (graph.adjacency.set_value(values, layout="coo"),)
        return partial(_layer, model, arguments)


def _layer(model: str, graph: tuple[Any, ...], weights: Weights) -> Layer:
    layers, name = torch_geometric.nn, "lin.weight"
    if model == "gcn":
        conv, others = layers.GCNConv(*weights.sizes, normalize=False), {}
    elif model == "sage":
        conv, others = layers.SAGEConv(*weights.sizes), {"lin_r.weight": weights.own}
        name = "lin_l.weight"
    else:
        _, heads, width = weights.src.shape
        conv = layers.GATConv(weights.sizes[0], width, heads, add_self_loops=False)
        others = {"att_src": weights.src, "att_dst": weights.dst}
    load(conv, others | {name: weights.neighbours})
    return Layer(conv, lambda x: conv(x, *graph), lambda: conv.get_parameter(name).grad)
