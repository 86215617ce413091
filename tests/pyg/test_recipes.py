"""A propagation of PyG's own is captured once, and again when anything about it changes."""

import copy
import gc
import weakref

import pytest
import torch
from comparing import EDGES, NODES, WIDTH, assert_same, enabled, features, random_edges
from torch import nn
from torch.nn.utils import parametrize, prune
from torch_geometric.nn import (
    EdgeConv,
    GATConv,
    GATv2Conv,
    GCNConv,
    GENConv,
    GINEConv,
    SAGEConv,
    TransformerConv,
    aggr,
)

from edgefold.pyg import _layers, _propagation


@pytest.fixture
def captures(monkeypatch):
    made, make = [], _layers.Capture
    monkeypatch.setattr(_layers, "Capture", lambda *args: made.append(0) or make(*args))
    return made


def check(layer, *args, **kwargs):
    def run():
        out = layer(*args, **kwargs)
        wanted = [p for p in layer.parameters() if p.requires_grad]
        gradients = torch.autograd.grad(out.sin().sum(), wanted, materialize_grads=True)
        return [out, *gradients]

    expected = run()
    with enabled():
        assert_same(run(), expected)


LAYERS = {
    "gcn": lambda: GCNConv(WIDTH, 8, flow="target_to_source"),
    "sage": lambda: SAGEConv(WIDTH, 8),
    "gine": lambda: GINEConv(nn.Linear(WIDTH, 8), edge_dim=3),
    "gat": lambda: GATConv(WIDTH, 4, heads=2),
    "gatv2": lambda: GATv2Conv(WIDTH, 4, heads=2, edge_dim=3),
    "transformer": lambda: TransformerConv(WIDTH, 4, heads=2, edge_dim=3),
    "gen": lambda: GENConv(WIDTH, WIDTH, edge_dim=3, learn_t=True),
}


@pytest.mark.parametrize("name", LAYERS)
def test_batches_of_other_sizes_need_no_capture(name, captures):
    layer = LAYERS[name]().double()
    for nodes, edges in [(NODES, EDGES), (40, 31), (9, WIDTH), (NODES, EDGES + 1)]:
        edge_attr = [] if name in ("gcn", "sage", "gat") else [features(edges, 3)]
        check(layer, features(nodes), random_edges(nodes, nodes, edges), *edge_attr)
    assert len(captures) == 1


@pytest.mark.parametrize("kind", [GATConv, GATv2Conv, TransformerConv])
def test_attention_is_one_fold(kind, monkeypatch):
    folds, find = [], _propagation.function_of
    monkeypatch.setattr(
        _propagation, "function_of", lambda *x: folds.append(x[0]) or find(*x)
    )
    check(kind(WIDTH, 4, heads=2).double(), features(), random_edges())
    assert folds == [("sum",)]


class Doubled(nn.Module):
    def forward(self, weight):
        return 2 * weight


CHANGES = [
    lambda layer, _: setattr(layer.nn[1], "negative_slope", 0.7),
    lambda layer, _: setattr(layer, "flow", "target_to_source"),
    lambda layer, _: setattr(layer, "aggr_module", aggr.MeanAggregation()),
    lambda layer, _: setattr(layer.nn[0], "bias", None),
    lambda layer, _: setattr(
        layer.nn[0], "weight", nn.Parameter(features(8, 2 * WIDTH))
    ),
    lambda layer, _: setattr(layer.nn[2].weight, "data", features(8, 8).t()),
    lambda layer, _: layer.nn.__setitem__(1, nn.Tanh()),
    lambda layer, _: layer.nn.append(nn.Sigmoid()),
    lambda layer, _: layer.nn[0].requires_grad_(False),
    lambda layer, _: layer.nn[0].register_forward_hook(lambda m, args, out: -out),
    lambda layer, _: layer.nn[2].register_forward_pre_hook(lambda m, args: -args[0]),
    lambda layer, _: layer.register_message_forward_hook(lambda m, args, out: -out),
    lambda layer, _: prune.l1_unstructured(layer.nn[0], "weight", 0.5),
    lambda layer, _: parametrize.register_parametrization(
        layer.nn[2], "weight", Doubled()
    ),
    lambda layer, _: setattr(layer.nn[1], "forward", torch.tanh),
    lambda _, patch: patch.setattr(nn.LeakyReLU, "forward", lambda self, x: x.tanh()),
    lambda _, patch: patch.setattr(EdgeConv, "update", lambda self, x: -x),
]


@pytest.mark.parametrize("change", CHANGES, ids=range(len(CHANGES)))
def test_a_change_to_the_layer_is_seen(change, monkeypatch):
    network = nn.Sequential(nn.Linear(2 * WIDTH, 8), nn.LeakyReLU(), nn.Linear(8, 8))
    layer, given = EdgeConv(network, "sum").double(), (features(), random_edges())
    check(layer, *given)
    change(layer, monkeypatch)
    for _ in range(2):
        check(layer, *given)


def test_a_module_of_the_users_is_run_on_every_call():
    class Counting(nn.Linear):
        calls = 0

        def forward(self, x):
            Counting.calls += 1
            return super().forward(x) * (Counting.calls > 2)

    layer, given = (
        EdgeConv(Counting(2 * WIDTH, 8)).double(),
        (features(), random_edges()),
    )
    with enabled():
        assert [bool(layer(*given).any()) for _ in range(3)] == [False, False, True]


def test_other_kinds_of_input_are_seen():
    layer, x, edge_index = (
        SAGEConv(WIDTH, 8).double(),
        features(),
        random_edges(NODES, 9),
    )
    for _ in range(2):
        check(layer, x, edge_index)
        check(layer, (x, features()), edge_index)
        check(layer, (x, features(9)), edge_index)
        check(layer, (x, None), edge_index, (NODES, 12))
        check(layer, (x, None), edge_index)
        check(layer, features(2, NODES, WIDTH), edge_index)


def test_tied_weights_may_be_parted():
    network = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)).double()
    layer, given = EdgeConv(network, "sum"), (features(NODES, 4), random_edges())
    network[2].weight = network[0].weight
    check(layer, *given)
    network[2].weight = nn.Parameter(features(8, 8))
    check(layer, *given)


def test_dropout_is_drawn_as_in_a_capture_and_not_in_evaluation(captures):
    layer, given = GATConv(WIDTH, 4, dropout=0.4).double(), (features(), random_edges())
    with enabled():
        outs = [layer(*given)]
        for each in (layer, copy.deepcopy(layer)):
            torch.manual_seed(4)
            outs.append(each(*given))
    assert len(captures) == 2
    assert torch.equal(outs[1], outs[2]) and not torch.equal(outs[0], outs[1])
    check(layer.eval(), *given)


def test_a_bad_index_still_gets_pygs_error():
    layer, x, edge_index = SAGEConv(WIDTH, 8).double(), features(), random_edges()
    check(layer, x, edge_index)
    edge_index[0, 4] = NODES
    with enabled(), pytest.raises(IndexError, match="larger than 22"):
        layer(x, edge_index)


def test_a_recipe_keeps_no_layer_and_no_parameter_alive():
    layer = GATConv(WIDTH, 4).double()
    check(layer, features(), random_edges())
    layer.register_forward_hook(lambda *_, kept=layer: None)
    references = weakref.ref(layer), weakref.ref(layer.att_src)
    del layer
    gc.collect()
    assert [reference() for reference in references] == [None, None]
