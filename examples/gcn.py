"""The graph convolutional network of Kipf and Welling (2017), on edgefold.

`demo.py` and `gcn_cora.py` both train it. The default hyper-parameters are the paper's.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from training import Dataset, OnEpoch, dropout, fit

import edgefold as ef


def normalized_graph(data: Dataset) -> tuple[ef.Graph, Tensor]:
    """The graph with self-loops, and its edge weights D^-1/2 (A + I) D^-1/2."""
    src, dst = data.edges_with_self_loops()
    graph = ef.Graph.from_edges(src, dst, num_nodes=len(data.labels))
    scale = torch.bincount(dst).float().rsqrt()
    # Edge data is in the order in which the edges were given.
    return graph, scale[src] * scale[dst]


class GraphConvolution(nn.Module):
    """Transforms each node's features, then takes the weighted sum of its neighbours'."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(in_features, out_features))
        nn.init.xavier_uniform_(self.weight)

    def forward(self, graph: ef.Graph, edge_weight: Tensor, x: Tensor) -> Tensor:
        # out[v] = the sum, over the edges u -> v, of (x @ weight)[u] * edge_weight[edge]
        out: Tensor = ef.binary_reduce(
            "sum", "mul", graph, "src", "edge", x @ self.weight, edge_weight
        )
        return out


class GCN(nn.Module):
    def __init__(self, in_features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.first = GraphConvolution(in_features, hidden)
        self.second = GraphConvolution(hidden, classes)

    def forward(self, graph: ef.Graph, edge_weight: Tensor, x: Tensor) -> Tensor:
        x = F.relu(self.first(graph, edge_weight, dropout(x, self.training)))
        logits: Tensor = self.second(graph, edge_weight, dropout(x, self.training))
        return logits


def train_and_test(
    data: Dataset,
    seed: int,
    hidden: int = 16,
    epochs: int = 200,
    on_epoch: OnEpoch | None = None,
) -> float:
    """Returns the test accuracy of the epoch with the lowest validation loss."""
    torch.manual_seed(seed)
    graph, edge_weight = normalized_graph(data)
    model = GCN(data.features.shape[1], hidden, data.num_classes)
    optimizer = torch.optim.Adam(model.first.parameters(), lr=0.01, weight_decay=5e-4)
    # As in the paper, only the first layer is regularised.
    optimizer.add_param_group({"params": model.second.parameters(), "weight_decay": 0})
    inputs = (graph, edge_weight, data.features)
    return fit(model, inputs, optimizer, data, epochs, on_epoch)
