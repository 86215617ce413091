"""The layers that docs/messages.md prints agree with PyG's, in values and gradients."""

import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg

import edgefold as ef
import manual

NODES, EDGES, TYPES = 12, 90, 4
IN_WIDTH, EDGE_WIDTH, HEADS, WIDTH = 6, 3, 2, 5
SNIPPETS = [
    source
    for name, source in manual.snippets("python").items()
    if name.startswith("messages.md")
]


def documented(name):
    """The class of that name, from running its snippet."""
    (source,) = (source for source in SNIPPETS if f"\nclass {name}(" in source)
    exec(source, names := {"__name__": "example"})  # noqa: S102
    return names[name]


def random_edges():
    """Node 0 has no incoming edge, and node 1 has one. Some are loops or parallel."""
    src, dst = torch.randint(NODES, (EDGES,)), 2 + torch.randperm(EDGES) % (NODES - 2)
    dst[0] = 1
    return torch.stack([src, dst])


def edge_features():
    return torch.randn(EDGES, EDGE_WIDTH, dtype=torch.float64, requires_grad=True)


# Each returns our layer, PyG's, and the edge data that both take after the graph.
def gine(layer, edge_index):
    def mlp():
        return nn.Sequential(nn.Linear(IN_WIDTH, 7), nn.ReLU(), nn.Linear(7, WIDTH))

    theirs = pyg.GINEConv(mlp(), train_eps=True, edge_dim=EDGE_WIDTH)
    return layer(mlp(), IN_WIDTH, EDGE_WIDTH), theirs, [edge_features()]


def gated(layer, edge_index):
    return layer(IN_WIDTH, WIDTH), pyg.ResGatedGraphConv(IN_WIDTH, WIDTH), []


def pna(layer, edge_index):
    degrees = torch.bincount(edge_index[1], minlength=NODES)
    theirs = pyg.PNAConv(
        IN_WIDTH,
        WIDTH,
        aggregators=["mean", "min", "max", "std"],
        scalers=["identity", "amplification", "attenuation"],
        deg=torch.bincount(degrees),
        edge_dim=EDGE_WIDTH,
    )
    # PyG computes this in float32, so take its value for a comparison in float64.
    mean_log_degree = theirs.aggr_module.avg_deg_log.item()
    assert mean_log_degree == pytest.approx((degrees + 1).log().mean().item())
    ours = layer(IN_WIDTH, WIDTH, EDGE_WIDTH, mean_log_degree)
    return ours, theirs, [edge_features()]


def rgcn(layer, edge_index):
    edge_type = torch.randint(TYPES - 1, (EDGES,))  # No edge has the last type.
    theirs = pyg.RGCNConv(IN_WIDTH, WIDTH, TYPES)
    return layer(IN_WIDTH, WIDTH, TYPES), theirs, [edge_type]


def gatv2(layer, edge_index):
    theirs = pyg.GATv2Conv(
        IN_WIDTH, WIDTH, HEADS, edge_dim=EDGE_WIDTH, add_self_loops=False
    )
    return layer(IN_WIDTH, HEADS, WIDTH, EDGE_WIDTH), theirs, [edge_features()]


def transformer(layer, edge_index):
    class WithWeights(pyg.TransformerConv):
        def __call__(self, *inputs):
            out, (_, weights) = self.forward(*inputs, return_attention_weights=True)
            return out, weights

    theirs = WithWeights(IN_WIDTH, WIDTH, HEADS, edge_dim=EDGE_WIDTH)
    return layer(IN_WIDTH, HEADS, WIDTH, EDGE_WIDTH), theirs, [edge_features()]


LAYERS = {
    "GINE": gine,
    "Gated": gated,
    "PNA": pna,
    "RGCN": rgcn,
    "GATv2": gatv2,
    "Transformer": transformer,
}


def parameters(layer):
    """By the page's names, which differ from PyG's only in PNA."""
    return {
        name.replace("_nns.0.0", ""): value for name, value in layer.named_parameters()
    }


def results_and_gradients(layer, arguments, x, edge_data):
    results = layer(*arguments, *edge_data)
    results = results if isinstance(results, tuple) else (results,)
    torch.manual_seed(1)
    heads = [torch.randn(result.shape, dtype=result.dtype) for result in results]
    inputs = parameters(layer) | {"x": x}
    if edge_data and edge_data[0].requires_grad:
        inputs["e"] = edge_data[0]
    gradients = torch.autograd.grad(results, list(inputs.values()), heads)
    return results, dict(zip(inputs, gradients, strict=True))


@pytest.mark.parametrize("name", LAYERS)
def test_layer_agrees_with_pyg(name):
    layer = documented(name)
    torch.manual_seed(0)
    edge_index = random_edges()
    graph = ef.Graph.from_edge_index(edge_index, NODES)
    x = torch.randn(NODES, IN_WIDTH, dtype=torch.float64, requires_grad=True)
    ours, theirs, edge_data = LAYERS[name](layer, edge_index)
    ours, theirs = ours.double(), theirs.double()
    for parameter in theirs.parameters():  # Some would otherwise start at 0.
        nn.init.normal_(parameter, std=0.5)
    ours.load_state_dict(parameters(theirs) if name == "PNA" else theirs.state_dict())

    torch.testing.assert_close(
        results_and_gradients(ours, (graph, x), x, edge_data),
        results_and_gradients(theirs, (x, edge_index), x, edge_data),
        rtol=1e-9,
        atol=1e-9,
    )


def test_only_pyg_rounds_a_small_standard_deviation_to_zero():
    graph = ef.Graph.from_edges([0, 0], [0, 0], 1)
    e = torch.tensor([[-0.003, -0.004], [0.003, 0.004]])
    torch.testing.assert_close(ef.fold("std", graph, ef.edge(e))[0], e[1])
    theirs = pyg.aggr.StdAggregation()(e, torch.tensor([0, 0]))
    torch.testing.assert_close(theirs[0], torch.tensor([0.0, 0.004]))


def test_no_layer_is_left_out():
    assert sum(source.count("(nn.Module):") for source in SNIPPETS) == len(LAYERS)
