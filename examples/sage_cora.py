"""Trains GraphSAGE (Hamilton, Ying and Leskovec 2017) on sampled minibatches of Cora.

python examples/sage_cora.py --data DIR
"""

from collections.abc import Sequence

import cora
import torch
import torch.nn.functional as F
from planetoid import Citations
from torch import Tensor, nn

import edgefold as ef

HIDDEN = 32
FANOUTS = (5, 5)  # neighbours drawn for each node, in each layer
BATCH_SIZE = 35
EPOCHS = 20


class SageLayer(nn.Module):
    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.own = nn.Linear(in_features, out_features)
        self.neighbours = nn.Linear(in_features, out_features, bias=False)

    def forward(self, block: ef.Graph, x: Tensor) -> Tensor:
        mean = ef.ops.copy_u_mean(block, self.neighbours(x))
        # A block's first sources are its destinations.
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
    graph = ef.Graph.from_edges(data.src, data.dst, len(data.labels))
    features, labels = torch.from_numpy(data.features), torch.from_numpy(data.labels)
    model = GraphSage(features.shape[1], classes=int(labels.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)

    for _ in range(EPOCHS):
        shuffled = torch.from_numpy(data.train)[torch.randperm(len(data.train))]
        for batch in shuffled.split(BATCH_SIZE):
            blocks = ef.sample_neighbors(graph, batch, FANOUTS)
            logits = model([x.graph for x in blocks], features[blocks[0].src_ids])
            optimizer.zero_grad()
            torch.autograd.backward(F.cross_entropy(logits, labels[batch]))
            optimizer.step()

    # Testing needs no sampling: each layer gets the whole graph.
    with torch.no_grad():
        predicted = model.eval()([graph, graph], features).argmax(dim=1)
    return float((predicted == labels)[data.test].float().mean())


if __name__ == "__main__":
    cora.main(__doc__, train_and_test)
