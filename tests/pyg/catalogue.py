"""A way to build and call each of PyG's layers and aggregations, and which are fused."""

from typing import Any, NamedTuple

import torch
from comparing import EDGES, NODES, WIDTH, features, random_edges
from torch import nn
from torch_geometric.nn import MLP, aggr, conv

F, D, RELATIONS = WIDTH, 5, 4
PNA = {
    "aggregators": ["mean", "min", "max", "std", "sum", "var"],
    "scalers": ["identity", "amplification", "attenuation", "linear"],
    "deg": torch.tensor([2, 5, 7, 3]),
}
METADATA = ["a", "b"], [("a", "to", "b"), ("b", "to", "a"), ("a", "near", "a")]


def mlp(inputs, outputs=F):
    return nn.Sequential(
        nn.Linear(inputs, F), nn.ReLU(inplace=True), nn.Linear(F, outputs)
    )


INPUTS = {
    "x": features,
    "pair": lambda: (features(), features(NODES - 4)),
    "batched": lambda: features(3, NODES, F),
    "layers": lambda: features(NODES, 3, F),
    "mesh": lambda: features(EDGES // 4),
    "ids": lambda: torch.randint(F, (NODES,)),
    "pos": lambda: features(NODES, 3),
    "index": random_edges,
    "pair_index": lambda: random_edges(NODES, NODES - 4),
    "mesh_index": lambda: random_edges(EDGES // 4, EDGES // 4),
    "weight": lambda: torch.rand(EDGES, dtype=torch.float64) + 0.1,
    "attr": lambda: features(EDGES, D),
    "unit_attr": lambda: torch.rand(EDGES, D, dtype=torch.float64),
    "wide_attr": lambda: features(EDGES, F),
    "type": lambda: torch.randint(RELATIONS, (EDGES,)),
    "node_type": lambda: torch.randint(2, (NODES,)),
    "colours": lambda: torch.randint(3, (NODES,)),
    "none": lambda: None,
    "x_dict": lambda: {"a": features(), "b": features(NODES - 4)},
    "index_dict": lambda: {
        METADATA[1][0]: random_edges(NODES, NODES - 4),
        METADATA[1][1]: random_edges(NODES - 4, NODES),
        METADATA[1][2]: random_edges(),
    },
}


class Case(NamedTuple):
    name: str
    args: Any  # A function, if they include modules.
    options: dict
    inputs: str
    fused: bool

    def build(self):
        args = self.args() if callable(self.args) else self.args
        return getattr(conv, self.name)(*args, **self.options)

    def __str__(self):
        options = [f"{k}={v}" for k, v in self.options.items() if k not in PNA]
        return " ".join([self.name, self.inputs, *options])


def case(name, args=(F, F), inputs="x index", fused=True, **options):
    return Case(name, args, options, inputs, fused)


# The first case of a layer says whether the manual lists it as fused.
CASES = [
    case("SimpleConv", (), "x index weight", combine_root="self_loop"),
    case("GCNConv"),
    case("GCNConv", inputs="x index weight", improved=True),
    case("GCNConv", improved=True, flow="target_to_source"),
    case("GCNConv", inputs="batched index", cached=True),
    case("GCNConv", add_self_loops=False, decomposed_layers=2),
    case("ChebConv", (F, F, 3), "x index weight"),
    case("SAGEConv"),
    case("SAGEConv", inputs="pair pair_index", aggr="max", project=True),
    case("SAGEConv", inputs="batched index", aggr=["mean", "min", "std"]),
    case("GraphConv", inputs="pair pair_index weight"),
    case("GravNetConv", (F, F, 3, F, 4), "x"),
    case("GatedGraphConv", (F, 2), "x index weight"),
    case("ResGatedGraphConv"),
    case("ResGatedGraphConv", inputs="pair pair_index attr", edge_dim=D),
    case("GATConv", heads=3),
    case("GATConv", inputs="x index attr", heads=2, edge_dim=D, concat=False),
    case("GATConv", inputs="pair pair_index weight", edge_dim=1, fill_value=0.5),
    case("GATConv", heads=2, flow="target_to_source", aggr="max"),
    case("FusedGATConv", add_self_loops=False),
    case("GATv2Conv", heads=3),
    case("GATv2Conv", inputs="x index attr", heads=2, edge_dim=D, share_weights=True),
    case("GATv2Conv", inputs="pair pair_index", add_self_loops=False),
    case("TransformerConv", heads=3, beta=True),
    case("TransformerConv", inputs="pair pair_index attr", heads=2, edge_dim=D),
    case("AGNNConv", ()),
    case("TAGConv"),
    case("GINConv", lambda: (mlp(F),), train_eps=True),
    case("GINEConv", lambda: (mlp(F),), "x index attr", edge_dim=D),
    case("GINEConv", lambda: (mlp(F),), "x index wide_attr"),
    case("ARMAConv", num_stacks=2, num_layers=2),
    case("SGConv", K=2),
    case("SSGConv", (F, F, 0.1), K=2),
    case("APPNP", (3, 0.1)),
    case("MFConv"),
    case("RGCNConv", (F, F, RELATIONS), "x index type"),
    case(
        "RGCNConv", (F, F, RELATIONS), "pair pair_index type", num_bases=2, aggr="sum"
    ),
    case("RGCNConv", (F, 8, RELATIONS), "x index type", num_blocks=4),
    case("RGCNConv", (F, F, RELATIONS), "x index type", flow="target_to_source"),
    case("RGCNConv", (F, F, RELATIONS), "ids index type"),
    case("RGCNConv", (NODES, F, RELATIONS), "none index type"),
    case("RGCNConv", (F, F, RELATIONS), "x index type", aggr="max"),
    case("FastRGCNConv", (F, F, RELATIONS), "x index type"),
    case("FastRGCNConv", (NODES, F, RELATIONS), "none index type"),
    case("RGATConv", (F, F, RELATIONS), "x index type"),
    case(
        "RGATConv",
        (F, F, RELATIONS),
        "x index type attr",
        heads=2,
        edge_dim=D,
        num_bases=2,
    ),
    case("SignedConv", (F, F, True), "x index index"),
    case("SignedConv", (F // 2, F, False), "x index index"),
    case("DNAConv", (F,), "layers index", False, heads=2, groups=2),
    case("PointNetConv", lambda: (mlp(F + 3),), "x pos index"),
    case("GMMConv", (F, F, D, 3), "x index unit_attr"),
    case("GMMConv", (F, 2, D, 2), "x index unit_attr", separate_gaussians=True),
    case("SplineConv", (F, F, D, 2), "x index unit_attr", False),
    case("NNConv", lambda: (F, 4, mlp(D, 4 * F)), "x index attr"),
    case("CGConv", (F, D), "x index attr", batch_norm=True),
    case("CGConv", (F,)),
    case("EdgeConv", lambda: (mlp(2 * F),)),
    case("EdgeConv", lambda: (MLP([2 * F, F, F]),), fused=False, aggr="max"),
    case("DynamicEdgeConv", lambda: (mlp(2 * F), 4), "x"),
    case("XConv", (F, F, 3, 4), "x pos", False),
    case("PPFConv", lambda: (mlp(F + 4),), "x pos pos index"),
    case("FeaStConv", heads=3),
    case("PointTransformerConv", inputs="x pos index"),
    case("HypergraphConv"),
    case("HypergraphConv", inputs="x index none x", fused=False, use_attention=True),
    case("LEConv", inputs="x index weight"),
    case("PNAConv", **PNA),
    case("PNAConv", inputs="x index attr", edge_dim=D, towers=2, pre_layers=2, **PNA),
    case("PNAConv", towers=4, divide_input=True, post_layers=2, train_norm=True, **PNA),
    case("ClusterGCNConv", diag_lambda=0.5),
    case("GENConv"),
    case("GENConv", inputs="x index attr", edge_dim=D, learn_t=True, msg_norm=True),
    case("GENConv", aggr="softmax_sg"),
    case("GENConv", aggr="powermean", p=2.0),
    case("GCN2Conv", (F, 0.1), "x x index"),
    case("PANConv", (F, F, 2)),
    case("WLConv", (), "colours index", False),
    case("WLConvContinuous", (), "x index weight"),
    case("FiLMConv", (F, F, RELATIONS), "x index type"),
    case("SuperGATConv", heads=2),
    case("FAConv", (F,), "x x index"),
    case("EGConv", num_heads=2, aggregators=["symnorm", "max", "std", "mean"]),
    case("PDNConv", (F, F, D, 4), "x index attr"),
    case("GeneralConv", (F, F, D), "x index attr"),
    case("GeneralConv", heads=2, attention=True, directed_msg=False),
    case("GeneralConv", heads=2, attention=True, attention_type="dot_product"),
    case("HGTConv", (F, F, METADATA), "x_dict index_dict", heads=2),
    case(
        "HEATConv",
        (F, F, 2, RELATIONS, 4, D, 6),
        "x index node_type type attr",
        heads=2,
    ),
    case(
        "HeteroConv",
        lambda: (
            {
                kind: conv.GATConv((F, F), F, add_self_loops=False)
                for kind in METADATA[1]
            },
        ),
        "x_dict index_dict",
    ),
    case("HANConv", (F, F, METADATA), "x_dict index_dict", heads=2),
    case("LGConv", ()),
    case("PointGNNConv", lambda: (mlp(F, 3), mlp(F + 3), mlp(F)), "x pos index"),
    case("GPSConv", lambda: (F, conv.GINConv(mlp(F)))),
    case("AntiSymmetricConv", (F,), num_iters=2),
    case("DirGNNConv", lambda: (conv.GCNConv(F, F),)),
    case("MixHopConv"),
    case("MeshCNNConv", inputs="mesh mesh_index", fused=False),
    case("CuGraphSAGEConv", fused=False),
    case("CuGraphGATConv", fused=False),
    case("CuGraphRGCNConv", (F, F, RELATIONS), "x index type", False),
]

# Each aggregation's arguments, and whether a layer that uses it is fused.
AGGREGATIONS = [
    ("SumAggregation", {}, True),
    ("MeanAggregation", {}, True),
    ("MaxAggregation", {}, True),
    ("MinAggregation", {}, True),
    ("MulAggregation", {}, True),
    ("VarAggregation", {}, True),
    ("VarAggregation", {"semi_grad": True}, True),
    ("StdAggregation", {}, True),
    ("SoftmaxAggregation", {"learn": True, "channels": F}, True),
    ("SoftmaxAggregation", {"t": 0.5, "semi_grad": True}, True),
    ("PowerMeanAggregation", {"p": 3.0}, True),
    ("PowerMeanAggregation", {"learn": True}, False),
    ("MultiAggregation", {"aggrs": ["sum", "mul", "std", "max"]}, True),
    ("MultiAggregation", {"aggrs": ["mean", "std", "softmax"], "mode": "max"}, True),
    (
        "DegreeScalerAggregation",
        {"aggr": "max", "scaler": "attenuation", "deg": PNA["deg"]},
        True,
    ),
    ("VariancePreservingAggregation", {}, True),
    ("AttentionalAggregation", {"gate_nn": mlp(F, 1), "nn": mlp(F)}, True),
    ("DeepSetsAggregation", {"local_nn": mlp(F), "global_nn": mlp(F)}, True),
    ("Set2Set", {"in_channels": F, "processing_steps": 2}, True),
    ("MedianAggregation", {}, False),
    ("QuantileAggregation", {"q": 0.3}, False),
    ("LSTMAggregation", {"in_channels": F, "out_channels": F}, False),
    ("GRUAggregation", {"in_channels": F, "out_channels": F}, False),
    ("SortAggregation", {"k": 2}, False),
    ("GraphMultisetTransformer", {"channels": F, "k": 2}, False),
    (
        "EquilibriumAggregation",
        {"in_channels": F, "out_channels": F, "num_layers": [8]},
        True,
    ),
    (
        "MLPAggregation",
        {"in_channels": F, "out_channels": F, "max_num_elements": 12, "num_layers": 1},
        False,
    ),
    ("SetTransformerAggregation", {"channels": F}, False),
    ("LCMAggregation", {"in_channels": F, "out_channels": F}, False),
    (
        "PatchTransformerAggregation",
        {"in_channels": F, "out_channels": F, "patch_size": 2, "hidden_channels": 8},
        False,
    ),
]

# Layers that an older PyG lacks are not tested there.
CASES = [x for x in CASES if hasattr(conv, x.name)]
AGGREGATIONS = [x for x in AGGREGATIONS if hasattr(aggr, x[0])]
