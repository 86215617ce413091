"""The models, made of PyG's own layers with their default arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch_geometric.nn as gnn
from torch import Tensor, nn

from .._messages.layers import EDGE_FEATURES, split_into_heads
from .batches import CLASSES, MOLECULES_PER_BATCH, Dataset

_LAYERS, _MOLECULE_LAYERS = 2, 3
EDGE_DATA = {
    **dict.fromkeys(("gine", "gatv2", "transformer", "gen", "cgconv"), "features"),
    "rgcn": "relations",
}


class Network(nn.Module):
    """Layers of one width with a ReLU after each, and then a linear classifier."""

    def __init__(self, model: str, width: int, data: Dataset, **options: Any) -> None:
        super().__init__()
        depth = _MOLECULE_LAYERS if data.molecules else _LAYERS
        with torch.random.fork_rng(devices=()):
            torch.manual_seed(0)  # Every contender starts from the same weights.
            self.convs = nn.ModuleList(
                _layer(model, width, data, options) for _ in range(depth)
            )
            self.classifier = nn.Linear(width, CLASSES)

    def forward(
        self,
        x: Tensor,
        graph: Tensor,
        edge_data: Tensor | None,
        molecule: Tensor | None,
    ) -> Any:
        for conv in self.convs:
            x = conv(x, graph) if edge_data is None else conv(x, graph, edge_data)
            x = x.relu()
        if molecule is not None:
            x = gnn.global_mean_pool(x, molecule, MOLECULES_PER_BATCH)
        return self.classifier(x)


def _layer(model: str, width: int, data: Dataset, options: dict[str, Any]) -> nn.Module:
    heads, head_width = split_into_heads(width)
    attention = width, head_width, heads

    def mlp(inputs: int) -> nn.Module:
        hidden = nn.Linear(inputs, width)
        return nn.Sequential(hidden, nn.ReLU(), nn.Linear(width, width))

    layers: dict[str, Callable[[], nn.Module]] = {
        "gcn": lambda: gnn.GCNConv(width, width, **options),
        "sage": lambda: gnn.SAGEConv(width, width),
        "gin": lambda: gnn.GINConv(mlp(width)),
        "gine": lambda: gnn.GINEConv(mlp(width), edge_dim=EDGE_FEATURES),
        "gat": lambda: gnn.GATConv(*attention, **options),
        "gatv2": lambda: gnn.GATv2Conv(*attention, edge_dim=EDGE_FEATURES, **options),
        "transformer": lambda: gnn.TransformerConv(*attention, edge_dim=EDGE_FEATURES),
        "resgated": lambda: gnn.ResGatedGraphConv(width, width),
        "gen": lambda: gnn.GENConv(width, width, edge_dim=EDGE_FEATURES),
        "cgconv": lambda: gnn.CGConv(width, EDGE_FEATURES),
        "edgeconv": lambda: gnn.EdgeConv(mlp(2 * width)),
        "pna": lambda: gnn.PNAConv(
            width,
            width,
            aggregators=["mean", "min", "max", "std"],
            scalers=["identity", "amplification", "attenuation"],
            deg=torch.from_numpy(np.bincount(data.graphs[0].in_degrees)),
        ),
        "rgcn": lambda: gnn.RGCNConv(width, width, data.num_relations),
    }
    return layers[model]()
