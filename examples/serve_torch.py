"""Trains and exports a graph network, or serves one that has been exported.

    python serve_torch.py train model.pt2
    python serve_torch.py serve model.pt2

The saved program holds the whole model, so serving needs none of its code. It takes
graphs of any size.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn

import edgefold as ef  # Loading a program needs this import too.

CLASSES, FEATURES, HEADS, WIDTH = 4, 16, 2, 8


def communities(nodes: int, seed: int) -> tuple[Tensor, Tensor, Tensor]:
    """Edges, features and labels. A node's own features say little about its label."""
    torch.manual_seed(seed)
    labels = torch.arange(nodes) % CLASSES
    dst = torch.arange(nodes).repeat(20)
    alike = torch.randint(nodes // CLASSES, dst.shape) * CLASSES + labels[dst]
    src = torch.where(
        torch.rand(dst.shape) < 0.8, alike, torch.randint(nodes, dst.shape)
    )
    x = torch.eye(CLASSES, FEATURES)[labels] + torch.randn(nodes, FEATURES)
    return torch.stack([src, dst]), x, labels


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(FEATURES, HEADS * WIDTH)
        self.score = nn.Linear(HEADS * WIDTH, 2 * HEADS)
        self.classify = nn.Linear(HEADS * WIDTH, CLASSES)

    def forward(self, edge_index: Tensor, x: Tensor) -> Tensor:
        # len(x) would fix the number of nodes in the exported program.
        graph = ef.Graph.from_edge_index(edge_index, num_nodes=x.shape[0])
        h = self.project(x)
        src_score, dst_score = self.score(h).chunk(2, dim=1)
        h = ef.gat_attention(graph, src_score, dst_score, h.view(-1, HEADS, WIDTH))
        h = ef.fold("mean", graph, (ef.src(h) + 0.5 * ef.dst(h)).relu())
        logits: Tensor = self.classify(h.flatten(1))
        return logits


def train(path: Path) -> None:
    edge_index, x, labels = communities(nodes=400, seed=0)
    model = Network()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(edge_index, x), labels).backward()
        optimizer.step()

    sizes = {
        "edge_index": {1: torch.export.Dim("edges")},
        "x": {0: torch.export.Dim("nodes")},
    }
    program = torch.export.export(model.eval(), (edge_index, x), dynamic_shapes=sizes)
    torch.export.save(program, path)
    print(f"saved {path}")


def serve(path: Path) -> None:
    model = torch.export.load(path).module()
    edge_index, x, labels = communities(nodes=1000, seed=1)
    with torch.inference_mode():
        predictions = model(edge_index, x).argmax(dim=1)
    print(f"accuracy {(predictions == labels).float().mean():.2f}")


def main() -> None:
    commands = {"train": train, "serve": serve}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("command", choices=commands)
    parser.add_argument("path", type=Path, help="the file of the exported program")
    arguments = parser.parse_args()
    commands[arguments.command](arguments.path)


if __name__ == "__main__":
    main()
