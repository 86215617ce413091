"""A Graph is built once for an index, is never stale, and keeps nothing alive."""

import gc
import weakref

import pytest
import torch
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
)
from torch_geometric.nn import (
    GATConv,
    GCNConv,
    MessagePassing,
    RGCNConv,
    SAGEConv,
    TransformerConv,
)
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, degree, remove_self_loops

import edgefold as ef
from edgefold import pyg
from edgefold.pyg import _edges


@pytest.fixture
def built(monkeypatch):
    """A weak reference to each Graph that is built."""
    graphs, build = [], ef.Graph.from_edge_index

    def counting(*args):
        graph = build(*args)
        graphs.append(weakref.ref(graph))
        return graph

    gc.collect()
    monkeypatch.setattr(ef.Graph, "from_edge_index", counting)
    return graphs


class OwnGCN(MessagePassing):
    def forward(self, x, edge_index):
        edge_index, _ = remove_self_loops(edge_index)
        edge_index, _ = add_self_loops(edge_index, num_nodes=len(x))
        scale = degree(edge_index[1], len(x), x.dtype).rsqrt()
        norm = scale[edge_index[0]] * scale[edge_index[1]]
        return self.propagate(edge_index, x=x, norm=norm)

    def message(self, x_j, norm):
        return norm.view(-1, 1) * x_j


def test_layers_and_steps_share_their_graphs(built):
    x, edge_index = features().float(), random_edges()
    layers = [
        GCNConv(WIDTH, WIDTH),
        GATConv(WIDTH, WIDTH),
        OwnGCN(),
        SAGEConv(WIDTH, WIDTH),
    ]
    for _ in range(2):
        with enabled():
            for layer in layers:
                layer(x, edge_index), layer(x, edge_index.clone())
    assert len(built) == 2  # With loops, and without.


@pytest.mark.parametrize("kind", [GCNConv, GATConv, SAGEConv, lambda *_: OwnGCN()])
@pytest.mark.parametrize("in_inference_mode", [False, True])
def test_a_write_that_leaves_no_trace_is_seen(kind, in_inference_mode):
    layer, x = kind(WIDTH, WIDTH).double(), features()
    with torch.inference_mode(in_inference_mode):
        edge_index = random_edges()
        for position in range(EDGES // 4):
            edge_index.numpy()[position % 2, position] = NODES - 1
            expected = layer(x, edge_index)
            with enabled():
                assert_same([layer(x, edge_index)], [expected])


def test_edge_types_and_edges_change_apart():
    layer, x = RGCNConv(WIDTH, 4, 3).double(), features()
    edge_index, types = random_edges(), torch.randint(3, (EDGES,))
    for changed in (types, edge_index[1], types):
        changed.numpy()[5:9] = (changed.numpy()[5:9] + 1) % 3
        expected = layer(x, edge_index, types)
        with enabled():
            assert_same([layer(x, edge_index, types)], [expected])


def test_a_layer_may_change_what_gcn_norm_gives_it():
    class Changing(OwnGCN):
        def forward(self, x, edge_index):
            edge_index, norm = gcn_norm(edge_index, None, len(x), dtype=x.dtype)
            edge_index.numpy()[0] //= 2
            return self.propagate(edge_index, x=x, norm=norm.mul_(2))

    assert is_fused(compare(Changing(), features(), random_edges()))


@pytest.mark.parametrize(
    "kind", [GCNConv, GATConv, TransformerConv, lambda *_: OwnGCN()]
)
def test_nothing_outlives_the_callers_tensors(kind, built):
    layer, x, edge_index = kind(WIDTH, WIDTH).double(), features(), random_edges()
    gc.disable()  # No cycle may hold them either.
    try:
        with enabled():
            layer(x.requires_grad_(), edge_index).sum().backward()
            references = [weakref.ref(x), weakref.ref(edge_index), *built]
            del x, edge_index
            assert built and [reference() for reference in references] == [None] * len(
                references
            )
    finally:
        gc.enable()


@pytest.mark.parametrize("kind", [GCNConv, GATConv])
def test_empty_cache_forgets_every_graph(kind, built):
    layer, x, edge_index = kind(WIDTH, WIDTH).double(), features(), random_edges()
    with enabled(), torch.no_grad():
        before = layer(x, edge_index)
        assert [graph() is None for graph in built] == [False]
        ef.empty_cache()
        assert built[0]() is None
        assert torch.equal(layer(x, edge_index), before)


def test_a_dataset_of_many_graphs_is_not_all_remembered(built, monkeypatch):
    monkeypatch.setattr(_edges, "_MAX_EDGES", 10 * EDGES)
    layer, x = SAGEConv(WIDTH, 2).double(), features()
    dataset = [random_edges() for _ in range(30)]
    with enabled(), torch.no_grad():
        for edge_index in dataset:
            layer(x, edge_index)
    assert [graph() is not None for graph in built] == [False] * 20 + [True] * 10


@pytest.mark.parametrize(
    ("min_edges", "graphs"), [(None, 0), (EDGES + 1, 0), (EDGES, 1)]
)
def test_small_graphs_are_left_to_pyg(min_edges, graphs, built):
    with enabled(min_edges):
        SAGEConv(WIDTH, 2).double()(features(), random_edges())
    assert len(built) == graphs


def test_a_large_graph_is_fused_by_default(built):
    pyg.enable()
    SAGEConv(64, 64)(torch.randn(3000, 64), random_edges(3000, 3000, 20_000))
    assert len(built) == 1
