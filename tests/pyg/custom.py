"""A layer of a user's own, whose message is any function."""

import torch
from comparing import EDGES, WIDTH, features, random_edges
from torch import nn
from torch_geometric.nn import MessagePassing


class Custom(MessagePassing):
    """`function(layer, x_i, x_j, e, index)` is the message. `e` has 4 features."""

    def __init__(self, function, **options):
        super().__init__(node_dim=0, **options)
        self.function = function
        self.lin, self.lin_edge = nn.Linear(WIDTH, WIDTH), nn.Linear(4, WIDTH)
        self.layer_norm, self.batch_norm = nn.LayerNorm(WIDTH), nn.BatchNorm1d(WIDTH)
        self.vector = nn.Parameter(torch.randn(WIDTH))
        self.heads = nn.Parameter(torch.randn(4, 5, 3))
        self.table = nn.Embedding(3, WIDTH)
        self.register_buffer("types", torch.randint(3, (EDGES,)))
        self.register_buffer("scale", torch.rand(WIDTH))
        self.double()

    def forward(self, x, edge_index, e):
        return self.propagate(edge_index, x=x, e=e)

    def message(self, x_i, x_j, e, index):
        return self.function(self, x_i, x_j, e, index)


def inputs():
    return features(), random_edges(), features(EDGES, 4)
