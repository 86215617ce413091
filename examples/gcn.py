"""The graph convolutional network of Kipf and Welling (2017), on edgefold.

`demo.py` and `gcn_cora.py` both train it. The default hyper-parameters are the paper's.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import edgefold as ef


@dataclass(frozen=True)
class Dataset:
    """A node classification task."""

    src: Tensor  # (edges,), with both directions of each edge and no self-loops
    dst: Tensor  # (edges,)
    features: Tensor  # (nodes, features), dense or sparse COO
    labels: Tensor  # (nodes,)
    train: Tensor  # the ids of the nodes in each split
    validation: Tensor
    test: Tensor


def normalized_graph(data: Dataset) -> tuple[ef.Graph, Tensor]:
    """The graph with self-loops, and its edge weights D^-1/2 (A + I) D^-1/2."""
    nodes = torch.arange(len(data.labels))
    src, dst = torch.cat([data.src, nodes]), torch.cat([data.dst, nodes])
    graph = ef.Graph.from_edges(src, dst, num_nodes=len(nodes))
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


def dropout(x: Tensor, training: bool, p: float = 0.5) -> Tensor:
    """Dropout that, on a sparse tensor, spends no time on the zeros."""
    if not x.is_sparse:
        return F.dropout(x, p, training)
    values = F.dropout(x.values(), p, training)
    return torch.sparse_coo_tensor(
        x.indices(), values, x.shape, is_coalesced=True, check_invariants=False
    )


def train_and_test(
    data: Dataset,
    seed: int,
    hidden: int = 16,
    epochs: int = 200,
    on_epoch: Callable[[int, float, float], None] | None = None,
) -> float:
    """Returns the test accuracy of the epoch with the lowest validation loss.

    `on_epoch` is given the epoch, its training loss and its validation accuracy.
    """
    torch.manual_seed(seed)
    graph, edge_weight = normalized_graph(data)
    model = GCN(data.features.shape[1], hidden, classes=int(data.labels.max()) + 1)
    optimizer = torch.optim.Adam(model.first.parameters(), lr=0.01, weight_decay=5e-4)
    # As in the paper, only the first layer is regularised.
    optimizer.add_param_group({"params": model.second.parameters(), "weight_decay": 0})

    def loss_on(nodes: Tensor, logits: Tensor) -> Tensor:
        return F.cross_entropy(logits[nodes], data.labels[nodes])

    def accuracy_on(nodes: Tensor, logits: Tensor) -> float:
        return (logits[nodes].argmax(dim=1) == data.labels[nodes]).float().mean().item()

    best_loss, best_logits = float("inf"), None
    for epoch in range(1, epochs + 1):
        model.train()
        optimizer.zero_grad()
        loss = loss_on(data.train, model(graph, edge_weight, data.features))
        torch.autograd.backward(loss)
        optimizer.step()

        model.eval()
        with torch.no_grad():
            logits = model(graph, edge_weight, data.features)
        validation_loss = loss_on(data.validation, logits).item()
        if validation_loss < best_loss:
            best_loss, best_logits = validation_loss, logits
        if on_epoch:
            on_epoch(epoch, loss.item(), accuracy_on(data.validation, logits))
    if best_logits is None:
        raise RuntimeError("no epoch had a finite validation loss")
    return accuracy_on(data.test, best_logits)
