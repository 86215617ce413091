"""sample_neighbors, against the edge list that the graph was built from."""

import collections
import contextlib
import math
import pickle

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

import edgefold as ef
from support import assert_equal, raises


def random_edges(nodes=300, edges=6000, spread=1):
    """With a hub, repeated edges, loops, and nodes with no edges. Ids are `spread` apart."""
    rng = np.random.default_rng(0)
    src = rng.integers(nodes, size=edges)
    dst = (rng.random(edges) ** 4 * (nodes - 5)).astype(np.int64)
    return src * spread, dst * spread, nodes * spread


def contents(blocks):
    return [
        [np.asarray(x).tolist() for x in (*block.graph.edges(), *block[1:])]
        for block in blocks
    ]


def check(blocks, src, dst, nodes, fanouts, replace=False):
    assert len(blocks) == len(fanouts)
    degrees = collections.Counter(dst.tolist())
    for block, fanout in zip(blocks[::-1], fanouts[::-1]):
        graph, src_ids, dst_ids, edge_ids = block
        u, v = graph.edges()
        assert_equal(dst_ids, nodes)
        assert_equal(src_ids[: len(nodes)], nodes)
        assert sorted(src_ids) == sorted({*nodes, *src[edge_ids]})
        assert (graph.num_src, graph.num_dst) == (len(src_ids), len(nodes))
        assert_equal(src_ids[u], src[edge_ids])
        assert_equal(dst_ids[v], dst[edge_ids])
        wanted = np.array([degrees[node] for node in nodes], np.int64)
        if fanout >= 0:
            wanted = (wanted > 0) * fanout if replace else np.minimum(wanted, fanout)
        assert_equal(graph.in_degrees(), wanted)
        assert (replace and fanout >= 0) or len(set(edge_ids)) == len(edge_ids)
        # Ties in a maximum rely on this order.
        assert_equal(np.lexsort((u, v)), np.arange(graph.num_edges))
        nodes = src_ids


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("spread", [1, 10_000], ids=["dense ids", "sparse ids"])
@pytest.mark.parametrize("fanouts", [[2], [3, 20], [70, -1, 1], [5, 0], []], ids=str)
def test_blocks_hold_the_graphs_edges(fanouts, spread, replace, simd_target):
    src, dst, count = random_edges(spread=spread)
    nodes = np.array([299, 0, 17, 1, 250, 40]) * spread
    graph = ef.Graph.from_edges(src, dst, count)
    blocks = ef.sample_neighbors(graph, nodes, fanouts, replace=replace, seed=1)
    check(blocks, src, dst, nodes, fanouts, replace)


def test_padding_is_left_out_and_a_reverse_is_followed():
    src, dst, count = random_edges()
    mask, nodes = np.arange(len(src)) % 3 > 0, np.arange(50)
    graph = ef.Graph.from_edges(src, dst, count, mask=mask)
    src, dst = graph.edges()
    check(ef.sample_neighbors(graph, nodes, [4, -1]), src, dst, nodes, [4, -1])
    check(ef.sample_neighbors(graph.reverse(), nodes, [4]), dst, src, nodes, [4])


@pytest.mark.parametrize("edges", [0, 5])
def test_no_nodes(edges):
    graph = ef.Graph.from_edges([0] * edges, [0] * edges, edges)
    assert contents(ef.sample_neighbors(graph, [], [2, 2])) == [[[]] * 5] * 2


def test_all_neighbours_give_the_whole_graphs_result_and_gradient():
    src, dst, count = random_edges()
    graph, nodes = ef.Graph.from_edges(src, dst, count), torch.tensor([7, 3, 298])
    x = torch.randn(count, 3, dtype=torch.float64, requires_grad=True)
    blocks = ef.sample_neighbors(graph, nodes, [-1, -1])
    h = x[blocks[0].src_ids]
    for block in blocks:
        h = ef.ops.copy_u_mean(block.graph, h)
    matrix = torch.zeros(count, count, dtype=torch.float64)
    matrix.index_put_((torch.tensor(dst), torch.tensor(src)), x.new_ones(()), True)
    matrix /= matrix.sum(1, keepdim=True).clamp(min=1)
    expected = (matrix @ matrix @ x)[nodes]
    torch.testing.assert_close(h, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.sum(), x) for y in (h, expected))
    )


def sampled_ranks(degree, fanout, replace, nodes, seeds):
    """Which of its edges each node drew. All have `degree` edges."""
    dst = np.arange(nodes).repeat(degree)
    graph = ef.Graph.from_edges(np.zeros_like(dst), dst, nodes)
    samples = [
        ef.sample_neighbors(
            graph, np.arange(nodes), [fanout], replace=replace, seed=seed
        )
        for seed in range(seeds)
    ]
    return np.concatenate([x[0].edge_ids.reshape(-1, fanout) for x in samples]) % degree


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(("degree", "fanout"), [(7, 3), (64, 9), (65, 9), (1100, 2)])
def test_every_edge_is_as_likely(degree, fanout, replace):
    ranks = sampled_ranks(degree, fanout, replace, nodes=200, seeds=100)
    assert chisquare(np.bincount(ranks.ravel(), minlength=degree)).pvalue > 1e-4


@pytest.mark.parametrize(("degree", "fanout"), [(6, 3), (66, 2), (66, 64)])
def test_every_subset_is_as_likely(degree, fanout):
    ranks = np.sort(sampled_ranks(degree, fanout, False, nodes=400, seeds=100))
    _, counts = np.unique(ranks, axis=0, return_counts=True)
    assert len(counts) == math.comb(degree, fanout)
    assert chisquare(counts).pvalue > 1e-4


def test_layers_draw_independently():
    graph = ef.Graph.from_edges([0] * 1000, [0] * 1000, 1)
    first, second = ef.sample_neighbors(graph, [0], [5, 5], seed=0)
    assert set(first.edge_ids) != set(second.edge_ids)


def test_only_the_arguments_decide(set_threads):
    src, dst, count = random_edges(5000, 200_000)
    graph, nodes = ef.Graph.from_edges(src, dst, count), np.arange(2000)

    def sample(threads, seed):
        set_threads(threads)
        return ef.sample_neighbors(graph, nodes, [10, 20], seed=seed)

    check(blocks := sample(3, -1), src, dst, nodes, [10, 20])
    for seed in (2**64 - 1, np.int8(-1), torch.tensor(-1)):
        assert contents(sample(1, seed)) == contents(blocks)
    assert contents(sample(3, 5)) != contents(blocks)


@pytest.mark.parametrize(
    ("nodes", "reseed", "kind"),
    [
        ([0, 1], np.random.seed, np.ndarray),
        (np.array([0, 1], np.uint8), np.random.seed, np.ndarray),
        (torch.tensor([0, 1], dtype=torch.int32), torch.manual_seed, torch.Tensor),
    ],
)
def test_the_ids_and_the_default_seed_follow_the_nodes_framework(nodes, reseed, kind):
    graph, runs = ef.Graph.from_edges(*random_edges()), []
    for _ in range(2):
        reseed(3)
        runs.append([ef.sample_neighbors(graph, nodes, (3,)) for _ in range(2)])
    assert contents(runs[0][0]) == contents(runs[1][0]) != contents(runs[0][1])
    for ids in runs[0][0][0][1:]:
        assert type(ids) is kind and str(ids.dtype).endswith("int64")


class Batches(torch.utils.data.Dataset):
    def __init__(self, graph):
        self.graph = graph

    def __len__(self):
        return 3

    def __getitem__(self, i):
        return ef.sample_neighbors(self.graph, torch.arange(50) + i, [3, 4], seed=i)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_in_the_workers_of_a_data_loader(start):
    batches = Batches(ef.Graph.from_edges(*random_edges()).share_memory())
    loader = torch.utils.data.DataLoader(
        batches, batch_size=None, num_workers=1, multiprocessing_context=start
    )
    loaded = list(loader)
    assert [*map(contents, loaded)] == [contents(batches[i]) for i in range(3)]
    assert isinstance(loaded[0][0], ef.SampledBlock)


def test_torch_compile_runs_it_between_its_graphs():
    graph, x = ef.Graph.from_edges(*random_edges()), torch.randn(300, 2)

    def step(nodes):
        (block,) = ef.sample_neighbors(graph, nodes, [3], seed=2)
        return ef.ops.copy_u_sum(block.graph, x[block.src_ids]) + 1

    compiled = torch.compile(step, backend="aot_eager")
    for nodes in torch.arange(9), torch.arange(20, 31):
        assert_equal(compiled(nodes), step(nodes))


def test_a_pickle_names_nothing_that_may_move():
    (block,) = ef.sample_neighbors(ef.Graph.from_edges([1], [0], 2), [0], [1])
    assert b"_ops" not in pickle.dumps(block)
    with raises(pickle.UnpicklingError, "upgrade edgefold"):
        block.__setstate__(block.__reduce__()[2] + 1)


def test_torch_loads_blocks_once_their_classes_are_allowed(tmp_path):
    graph = ef.Graph.from_edges([1], [0], 2)
    torch.save(ef.sample_neighbors(graph, torch.tensor([0]), [1]), tmp_path / "a")
    # An older PyTorch has no such list, and loads every class.
    allowing = getattr(torch.serialization, "safe_globals", contextlib.nullcontext)
    with allowing([ef.Graph, ef.SampledBlock]):
        (block,) = torch.load(tmp_path / "a")
    assert (block.src_ids.tolist(), block.graph.num_edges) == ([0, 1], 1)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"nodes": [1, 2, 1]}, ValueError, "has 1 more than once"),
        ({"nodes": [0, 3]}, ValueError, "nodes[1] must be at least 0 and below 3"),
        ({"nodes": [[0]]}, ValueError, "nodes must be 1-D"),
        ({"nodes": [True]}, TypeError, "nodes must hold integers"),
        ({"fanouts": 5}, TypeError, "fanouts must be a list"),
        ({"fanouts": {5, 2}}, TypeError, "fanouts must be a list"),
        ({"fanouts": np.array(5)}, TypeError, "fanouts must be a list"),
        ({"fanouts": [1, 1.5]}, TypeError, "fanouts[1] must be an integer"),
        ({"fanouts": [-2]}, ValueError, "fanouts[0] must be at least 0, or -1"),
        ({"fanouts": [2**62], "replace": True}, ValueError, "fewer than 2^31 edges"),
        ({"replace": "no"}, TypeError, "replace must be True or False"),
        ({"seed": 0.5}, TypeError, "seed must be an integer"),
        ({"seed": np.zeros(2, int)}, TypeError, "seed must be one integer"),
        ({"g": None}, TypeError, "g must be an edgefold.Graph"),
        ({"g": ef.Graph.from_edges([0], [0], (3, 2))}, ValueError, "bipartite"),
    ],
)
def test_errors(changes, error, message):
    given = {"g": ef.Graph.from_edges([1], [0], 3), "nodes": [0], "fanouts": [1]}
    with raises(error, message):
        ef.sample_neighbors(**given | changes)
