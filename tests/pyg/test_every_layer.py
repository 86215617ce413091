"""Each of PyG's layers and aggregations gives with edgefold what it gives without."""

import re
from pathlib import Path

import pytest
import torch
import torch_geometric
from catalogue import AGGREGATIONS, CASES, INPUTS
from comparing import (
    EDGES,
    NODES,
    WIDTH,
    assert_same,
    compare,
    enabled,
    features,
    is_fused,
    random_edges,
    results,
)
from torch.utils._pytree import tree_map_only
from torch_geometric.nn import MessagePassing, aggr, conv

MANUAL = Path(__file__).parents[2] / "docs/pyg.md"
# These need a compiled package, and say so with one of these errors if it is missing.
NEEDS_PACKAGE = {
    *(
        "GravNetConv",
        "DynamicEdgeConv",
        "XConv",
        "SplineConv",
        "FusedGATConv",
        "PANConv",
    ),
    *("CuGraphSAGEConv", "CuGraphGATConv", "CuGraphRGCNConv"),
}
# PyG computes parts of these in the default type, whatever they are given.
ONLY_FLOAT32 = {"MeshCNNConv", "PANConv"}
# PyTorch has no second derivative of GPSConv's attention, and in 2.3 that of PPFConv's
# norm is NaN on a self-loop.
ONLY_ONE_DERIVATIVE = {"GPSConv", "PPFConv"}
FIRST_CASES = {x.name: x for x in reversed(CASES)}


def runnable(case, dtype):
    inputs = [INPUTS[name]() for name in case.inputs.split()]
    inputs = tree_map_only(
        torch.Tensor, lambda x: x.to(dtype) if x.is_floating_point() else x, inputs
    )
    try:
        layer = case.build().to(dtype)
        if case.name in NEEDS_PACKAGE:
            layer(*inputs)
    except ImportError as error:
        assert case.name in NEEDS_PACKAGE
        pytest.skip(f"PyG cannot run {case.name} here: {error}")
    # In training it samples edges with Python's generator, for a loss of its own.
    return layer.train(case.name != "SuperGATConv"), inputs


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_layer_in_float64_to_the_second_derivative(case):
    dtype = torch.float32 if case.name in ONLY_FLOAT32 else torch.float64
    layer, inputs = runnable(case, dtype)
    report = compare(layer, *inputs, order=1 if case.name in ONLY_ONE_DERIVATIVE else 2)
    assert is_fused(report) == case.fused, report


@pytest.mark.parametrize("case", FIRST_CASES.values(), ids=str)
def test_a_layer_in_float32(case):
    layer, inputs = runnable(case, torch.float32)
    assert is_fused(compare(layer, *inputs)) == case.fused


class Overwritten(torch.nn.Module):
    """Changes a layer's input or its output in place, between the two passes."""

    def __init__(self, layer, what):
        super().__init__()
        self.layer, self.what = layer, what

    def forward(self, x, *rest):
        out = self.layer(x := x * 2, *rest)
        (x if self.what == "input" else out).mul_(3)
        return out


@pytest.mark.parametrize("what", ["input", "output"])
def test_what_pyg_lets_a_model_change_in_place(what):
    plain = [
        x for x in CASES if x.inputs.startswith("x ") and x.name not in NEEDS_PACKAGE
    ]
    layers = [runnable(case, torch.float32) for case in plain]
    given = [features().float(), random_edges()]
    layers += [(conv.GATConv(WIDTH, 4, bias=False), given)]
    layers += [(conv.TransformerConv(WIDTH, 4, root_weight=False), given)]
    layers += [(Aggregating(name), given) for name in ("var", "mul", "softmax")]
    allowed = 0
    for layer, inputs in layers:
        model = Overwritten(layer, what)
        try:
            expected = results(model, inputs, {}, order=1)
        except RuntimeError as error:
            assert "modified by an inplace operation" in str(error)
            continue
        allowed += 1
        with enabled():
            assert_same(results(model, inputs, {}, order=1), expected)
    assert allowed > 20


class Aggregating(MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return x_j * x_i.sigmoid()


@pytest.mark.parametrize(
    ("name", "options", "fused"), AGGREGATIONS, ids=lambda x: str(x)[:30]
)
def test_an_aggregation_in_a_layer_and_as_pooling(name, options, fused):
    module = getattr(aggr, name)(**options).double()
    edge_index = random_edges()
    # PyG's quantiles fail if the first or the last node has no edge.
    edge_index[1, -2:] = torch.tensor([0, NODES - 1])
    edge_index = edge_index[:, edge_index[1].argsort()]
    x, rows = features(), features(EDGES)
    if name == "EquilibriumAggregation":  # It takes only the default type.
        module, x, rows = module.float(), x.float(), rows.float()
    assert is_fused(compare(Aggregating(module), x, edge_index)) == fused
    compare(module, rows, edge_index[1], dim_size=NODES)


def test_every_layer_and_aggregation_has_a_case():
    assert set(FIRST_CASES) == set(conv.__all__) - {"MessagePassing"}
    assert {x[0] for x in AGGREGATIONS} == set(aggr.__all__) - {"Aggregation"}


def test_at_least_42_layers_are_fused():
    fused = [
        x.name for x in FIRST_CASES.values() if x.fused and x.name not in NEEDS_PACKAGE
    ]
    assert sum(issubclass(getattr(conv, name), MessagePassing) for name in fused) >= 42


def listed(row):
    (line,) = [x for x in MANUAL.read_text().splitlines() if x.startswith(f"| {row} |")]
    names = set(re.findall(r"`(\w+)`", line))
    return {x for x in names if hasattr(torch_geometric.nn, x)}


def test_the_manuals_table_agrees():
    runs = {
        name: x.fused for name, x in FIRST_CASES.items() if name not in NEEDS_PACKAGE
    }
    wrappers = {x for x in runs if not issubclass(getattr(conv, x), MessagePassing)}
    fused = {name for name in runs if runs[name]}
    assert listed("Fused layers") == fused - wrappers
    assert listed("Fused if the layers inside them are") == fused & wrappers
    assert listed("Layers that are not fused") == set(runs) - fused
    assert listed("Layers that need another package") == NEEDS_PACKAGE
    first = {name: is_so for name, _, is_so in reversed(AGGREGATIONS)}
    assert listed("Fused aggregations") == {x for x in first if first[x]}
    assert listed("Aggregations that are not fused") == {
        x for x in first if not first[x]
    }
