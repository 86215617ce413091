"""Trains GraphSAGE (Hamilton, Ying and Leskovec 2017) on sampled minibatches of Cora.

python examples/sage_cora.py --data DIR
"""

from collections.abc import Sequence

import cora
import numpy as np
import torch
import torch.nn.functional as F
from planetoid import Citations, Ids
from torch import Tensor, nn

import edgefold as ef

HIDDEN = 32
FANOUT = 5  # neighbours drawn for each node, in each layer
BATCH_SIZE = 35
EPOCHS = 20


class NeighbourSampler:
    def __init__(self, data: Citations, rng: np.random.Generator) -> None:
        self.rng = rng
        self.neighbours = data.src[np.argsort(data.dst, kind="stable")]
        self.degrees = np.bincount(data.dst, minlength=len(data.labels))
        self.starts = np.cumsum(self.degrees) - self.degrees

    def block(self, nodes: Ids) -> tuple[ef.Graph, Ids]:
        """A new bipartite graph into `nodes`, and the node that each source stands for.

        Its first sources are `nodes` themselves, whose own features a layer needs.
        """
        dst = np.flatnonzero(self.degrees[nodes]).repeat(FANOUT)
        offsets = self.rng.integers(self.degrees[nodes[dst]])  # with replacement
        drawn = self.neighbours[self.starts[nodes[dst]] + offsets]
        sources = np.concatenate([nodes, np.setdiff1d(drawn, nodes)])
        order = sources.argsort()
        src = order[np.searchsorted(sources, drawn, sorter=order)]
        return ef.Graph.from_edges(src, dst, (len(sources), len(nodes))), sources


class SageLayer(nn.Module):
    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.own = nn.Linear(in_features, out_features)
        self.neighbours = nn.Linear(in_features, out_features, bias=False)

    def forward(self, block: ef.Graph, x: Tensor) -> Tensor:
        mean = ef.copy_reduce("mean", block, "src", self.neighbours(x))
        out: Tensor = self.own(x[: block.num_dst]) + mean
        return out


class GraphSage(nn.Module):
    def __init__(self, in_features: int, classes: int) -> None:
        super().__init__()
        self.first = SageLayer(in_features, HIDDEN)
        self.second = SageLayer(HIDDEN, classes)

    def forward(self, blocks: Sequence[ef.Graph], x: Tensor) -> Tensor:
        x = F.dropout(F.relu(self.first(blocks[0], x)), 0.5, self.training)
        logits: Tensor = self.second(blocks[1], x)
        return logits


def train_and_test(data: Citations, seed: int) -> float:
    """Returns the test accuracy after the last epoch."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    sampler = NeighbourSampler(data, rng)
    features, labels = torch.from_numpy(data.features), torch.from_numpy(data.labels)
    model = GraphSage(features.shape[1], classes=int(labels.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)

    for _ in range(EPOCHS):
        shuffled = rng.permutation(data.train)
        for start in range(0, len(shuffled), BATCH_SIZE):
            batch = shuffled[start : start + BATCH_SIZE]
            # Sampling goes outwards from the batch, so the last layer comes first.
            second, one_hop = sampler.block(batch)
            first, two_hops = sampler.block(one_hop)
            logits = model([first, second], features[two_hops])
            optimizer.zero_grad()
            torch.autograd.backward(F.cross_entropy(logits, labels[batch]))
            optimizer.step()

    # Testing needs no sampling: each layer gets the whole graph.
    graph = ef.Graph.from_edges(data.src, data.dst, len(labels))
    with torch.no_grad():
        predicted = model.eval()([graph, graph], features).argmax(dim=1)
    return float((predicted == labels)[data.test].float().mean())


if __name__ == "__main__":
    cora.main(__doc__, train_and_test)
