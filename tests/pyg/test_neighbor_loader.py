"""PyG's loaders on edgefold's sampler, against a plain walk over the edge list."""

import pytest
import torch
import torch_geometric.typing
from comparing import enabled
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import LinkNeighborLoader, NeighborLoader
from torch_geometric.nn import GraphSAGE

from edgefold import pyg

NODES = 60
pytestmark = pytest.mark.filterwarnings("ignore:Using 'NeighborSampler' without")


@pytest.fixture(autouse=True)
def without_extensions(monkeypatch):
    for name in ("WITH_PYG_LIB", "WITH_TORCH_SPARSE"):
        monkeypatch.setattr(torch_geometric.typing, name, False)
    pyg.enable()


@pytest.fixture
def data():
    edge_index = torch.randint(NODES - 2, (2, 300))
    return Data(torch.randn(NODES, 4), edge_index, torch.randn(300, 2))


def check(batch, data, seeds, fanouts, replace=False):
    assert batch.n_id[: len(seeds)].tolist() == seeds
    assert len(set(batch.n_id.tolist())) == len({*seeds}) + batch.num_nodes - len(seeds)
    assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])
    assert torch.equal(batch.x, data.x[batch.n_id])
    assert torch.equal(batch.edge_attr, data.edge_attr[batch.e_id])
    degrees = data.edge_index[1].bincount(minlength=NODES)
    first, end = 0, len(seeds)
    hops = batch.edge_index.split(batch.num_sampled_edges, dim=1)
    for hop, fanout, added in zip(
        hops, fanouts, batch.num_sampled_nodes[1:], strict=True
    ):
        # Only the nodes that the hop before added are expanded.
        wanted = degrees[batch.n_id[first:end]]
        if fanout >= 0:
            wanted = (wanted > 0) * fanout if replace else wanted.clamp(max=fanout)
        assert torch.equal((hop[1] - first).bincount(minlength=end - first), wanted)
        assert {x for x in hop[0].tolist() if x >= end} == {*range(end, end + added)}
        first, end = end, end + added
    assert end == batch.num_nodes


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("fanouts", [[3, 1], [1, -1, 2], [0, 2]], ids=str)
@pytest.mark.parametrize("seeds", [[5, 59, 0], [7, 7]], ids=str)
def test_hops(data, seeds, fanouts, replace):
    given = {"input_nodes": torch.tensor(seeds), "batch_size": 3, "replace": replace}
    (batch,) = NeighborLoader(data, fanouts, **given)
    check(batch, data, seeds, fanouts, replace)
    assert batch.batch_size == len(seeds)


def test_sorted_edges_may_be_int32_but_not_strided(data):
    def first_batch():
        return next(iter(NeighborLoader(data, [2, 2], batch_size=4, is_sorted=True)))

    data.edge_index = data.edge_index[:, data.edge_index[1].argsort()].int()
    check(first_batch(), data, [0, 1, 2, 3], [2, 2])
    data.edge_index = data.edge_index.T.contiguous().T
    with pytest.raises(ValueError, match="edge_index must be contiguous"):
        first_batch()


def test_all_neighbours_give_the_whole_graphs_output(data):
    model = GraphSAGE(4, 8, num_layers=2)
    expected = model(data.x, data.edge_index)
    for batch in NeighborLoader(data, [-1, -1], batch_size=16, shuffle=True):
        out = model(
            batch.x,
            batch.edge_index,
            num_sampled_nodes_per_hop=batch.num_sampled_nodes,
            num_sampled_edges_per_hop=batch.num_sampled_edges,
        )
        torch.testing.assert_close(out[: batch.batch_size], expected[batch.input_id])


@pytest.mark.parametrize("workers", [0, 2])
def test_it_follows_torchs_seed(data, workers):
    def epoch():
        return [batch.e_id.tolist() for batch in loader]

    loader = NeighborLoader(data, [2], batch_size=30, num_workers=workers)
    torch.manual_seed(1)
    first, second = epoch(), epoch()
    torch.manual_seed(1)
    assert epoch() == first != second


def test_links_and_both_directions(data):
    batch = next(iter(LinkNeighborLoader(data, [2], batch_size=5)))
    assert torch.equal(batch.n_id[batch.edge_label_index], data.edge_index[:, :5])
    assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])
    loader = NeighborLoader(data, [2], batch_size=5, subgraph_type="bidirectional")
    batch = next(iter(loader))
    assert batch.num_edges > 0 and batch.is_undirected()


def test_an_id_out_of_range_is_an_error(data):
    with pytest.raises(ValueError, match="below 60"):
        next(iter(NeighborLoader(data, [2], input_nodes=torch.tensor([60]))))
    data.edge_index = torch.tensor([[99], [0]])
    with pytest.raises(ValueError, match="an edge from node 99"):
        next(iter(NeighborLoader(data, [2])))


def test_num_neighbors_must_be_integers(data):
    (batch,) = NeighborLoader(data, torch.tensor([3, 2]), torch.tensor([5]))
    check(batch, data, [5], [3, 2])
    for bad in 3, [2.0]:
        with pytest.raises(TypeError, match=r"num_neighbors(\[0\])? must be"):
            next(iter(NeighborLoader(data, bad)))


def test_what_it_cannot_do_stays_pygs_error(data):
    hetero = HeteroData(
        {"a": {"x": data.x}, ("a", "a"): {"edge_index": data.edge_index}}
    )
    data.time = torch.arange(NODES)
    loaders = [
        NeighborLoader(hetero, [2], input_nodes="a"),
        NeighborLoader(data, [2], disjoint=True),
        NeighborLoader(data, [2], time_attr="time"),
        NeighborLoader(data, [2], subgraph_type="induced"),
    ]
    pyg.disable()
    with enabled():
        for loader in loaders:
            with pytest.raises(ImportError, match="pyg-lib"):
                next(iter(loader))
    with pytest.raises(ImportError, match="pyg-lib"):
        next(iter(NeighborLoader(data, [2])))
