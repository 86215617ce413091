"""Trains the RGCN of Schlichtkrull et al. (2018) on a generated graph with edge types.

A neighbour reveals a node's class only together with the type of the edge between them,
so the same network fails when it is told that all edges have one type.

python examples/relational.py
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from training import Dataset, fit

import edgefold as ef

NODES = 3000
CLASSES = 6
TYPES = 12
MEAN_DEGREE = 16
FEATURE_NOISE = 0.8  # against a signal of 1
HIDDEN = 16
EPOCHS = 60


def typed_graph() -> tuple[Dataset, Tensor]:
    """Also returns the edges' types. Type t leads from class c + t to class c."""
    labels = torch.arange(NODES) % CLASSES
    features = F.one_hot(labels) + FEATURE_NOISE * torch.randn(NODES, CLASSES)

    count = NODES * MEAN_DEGREE
    dst, edge_type = torch.randint(NODES, (count,)), torch.randint(TYPES, (count,))
    src_class = (labels[dst] + edge_type) % CLASSES
    src = CLASSES * torch.randint(NODES // CLASSES, (count,)) + src_class

    splits = torch.arange(NODES).tensor_split([NODES // 3, NODES // 2])
    return Dataset(src, dst, features, labels, *splits), edge_type


class RelationalConvolution(nn.Module):
    """Averages the neighbours' features, each multiplied by its edge type's matrix."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        weight = torch.randn(TYPES, in_features, out_features) / in_features**0.5
        self.weight = nn.Parameter(weight)
        self.root = nn.Linear(in_features, out_features)

    def forward(self, graph: ef.Graph, edge_type: Tensor, x: Tensor) -> Tensor:
        # Each edge reads weight[edge_type[edge]] in place: no matrix is copied.
        message = ef.src(x) @ ef.edge(self.weight, map=edge_type)
        out: Tensor = self.root(x) + ef.fold("mean", graph, message)
        return out


class RGCN(nn.Module):
    def __init__(self, in_features: int, classes: int) -> None:
        super().__init__()
        self.first = RelationalConvolution(in_features, HIDDEN)
        self.second = RelationalConvolution(HIDDEN, classes)

    def forward(self, graph: ef.Graph, edge_type: Tensor, x: Tensor) -> Tensor:
        x = F.relu(self.first(graph, edge_type, x))
        logits: Tensor = self.second(graph, edge_type, x)
        return logits


def train_and_test(data: Dataset, edge_type: Tensor) -> float:
    graph = ef.Graph.from_edges(data.src, data.dst, len(data.labels))
    model = RGCN(data.features.shape[1], data.num_classes)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    return fit(model, (graph, edge_type, data.features), optimizer, data, EPOCHS)


def main() -> None:
    torch.manual_seed(0)
    data, edge_type = typed_graph()
    print(f"{NODES:,} nodes, and {len(edge_type):,} edges of {TYPES} types", flush=True)
    typed = train_and_test(data, edge_type)
    print(f"Test accuracy with the edge types: {typed:.1%}", flush=True)
    untyped = train_and_test(data, torch.zeros_like(edge_type))
    print(f"Test accuracy without them: {untyped:.1%}")


if __name__ == "__main__":
    main()
