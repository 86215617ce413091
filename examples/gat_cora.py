"""Trains the GAT of Veličković et al. (2018) on Cora, where they report 83.0%.

python examples/gat_cora.py --data DIR
"""

import cora
import torch
import torch.nn.functional as F
from planetoid import Citations
from torch import Tensor, nn
from training import Dataset, dropout, fit

import edgefold as ef

HEADS = 8
HIDDEN = 8  # for each head
DROPOUT = 0.6
EPOCHS = 400


class GraphAttention(nn.Module):
    def __init__(self, in_features: int, heads: int, out_features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(in_features, heads * out_features))
        self.src_weight = nn.Parameter(torch.empty(heads, out_features))
        self.dst_weight = nn.Parameter(torch.empty(heads, out_features))
        for weight in self.parameters():
            nn.init.xavier_uniform_(weight)
        self.bias = nn.Parameter(torch.zeros(heads * out_features))

    def forward(self, graph: ef.Graph, x: Tensor) -> Tensor:
        x = dropout(x, self.training, DROPOUT) @ self.weight
        x = x.view(len(x), *self.src_weight.shape)  # (nodes, heads, features)
        out: Tensor = ef.gat_attention(
            graph,
            (x * self.src_weight).sum(dim=-1),
            (x * self.dst_weight).sum(dim=-1),
            dropout(x, self.training, DROPOUT),
            # The mask of the attention weights follows torch.manual_seed.
            dropout=DROPOUT if self.training else 0.0,
        )
        return out.flatten(1) + self.bias


class GAT(nn.Module):
    def __init__(self, in_features: int, classes: int) -> None:
        super().__init__()
        self.first = GraphAttention(in_features, HEADS, HIDDEN)
        self.second = GraphAttention(HEADS * HIDDEN, 1, classes)

    def forward(self, graph: ef.Graph, x: Tensor) -> Tensor:
        logits: Tensor = self.second(graph, F.elu(self.first(graph, x)))
        return logits


def train_and_test(citations: Citations, seed: int) -> float:
    torch.manual_seed(seed)
    data = Dataset.from_numpy(citations)
    graph = ef.Graph.from_edges(*data.edges_with_self_loops(), len(data.labels))
    model = GAT(data.features.shape[1], data.num_classes)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4)
    return fit(model, (graph, data.features), optimizer, data, EPOCHS)


if __name__ == "__main__":
    cora.main(__doc__, train_and_test)
