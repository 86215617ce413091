"""Trains one PyG model twice, with edgefold off and on, and compares the two runs.

The model is plain PyG. The only use of edgefold is `pyg.enable()`.
"""

import copy
import statistics
import time

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import GATv2Conv

from edgefold import pyg

NODES, EDGES = 10_000, 150_000
WIDTH, HEADS, EDGE_WIDTH, CLASSES = 64, 4, 8, 8
STEPS = 5


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = GATv2Conv(WIDTH, WIDTH // HEADS, HEADS, edge_dim=EDGE_WIDTH)
        self.second = GATv2Conv(WIDTH, WIDTH // HEADS, HEADS, edge_dim=EDGE_WIDTH)
        self.head = torch.nn.Linear(WIDTH, CLASSES)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        x = F.elu(self.first(x, edge_index, edge_attr))
        logits: Tensor = self.head(F.elu(self.second(x, edge_index, edge_attr)))
        return logits


def train(model: Model, inputs: list[Tensor], labels: Tensor) -> tuple[float, float]:
    """Gives the last loss, and the median time of a step."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    seconds = []
    for _ in range(STEPS):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = F.cross_entropy(model(*inputs), labels)
        loss.backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    return loss.item(), statistics.median(seconds)


def main() -> None:
    torch.manual_seed(0)
    x, edge_index = torch.randn(NODES, WIDTH), torch.randint(NODES, (2, EDGES))
    inputs = [x, edge_index, torch.randn(EDGES, EDGE_WIDTH)]
    model, labels = Model(), x[:, :CLASSES].argmax(dim=1)
    print(
        f"An unchanged PyG model: GATv2 with edge features, on {EDGES:,} edges, "
        f"for {STEPS} steps",
        flush=True,
    )
    print(pyg.explain(model, *inputs), flush=True)

    loss, off = train(copy.deepcopy(model), inputs, labels)
    print(f"  edgefold off: {off * 1e3:7.1f} ms a step, final cross-entropy {loss:.5f}")
    pyg.enable()
    loss, on = train(model, inputs, labels)
    print(f"  edgefold on:  {on * 1e3:7.1f} ms a step, final cross-entropy {loss:.5f}")
    print(f"  With pyg.enable(), a step is {off / on:.2f}x as fast as in eager PyG.")


if __name__ == "__main__":
    main()
