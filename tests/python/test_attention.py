"""The three attentions and their fused gradients, against a dense reference."""

import itertools

import numpy as np
import pytest
import torch

import edgefold as ef
import graphs
import layouts
from attention_problems import KINDS, Attention, dropout_factors
from support import (
    DTYPES,
    assert_equal,
    assert_same_bits,
    epsilon,
    raises,
    run_python,
    to_torch,
)


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


def tolerance(dtype):
    """Accumulated in float32 at least, and rounded once."""
    return epsilon(dtype) / 2 + 100 * min(epsilon(dtype), epsilon("float32"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_heads_and_widths(kind, dtype, simd_target):
    shapes = [(1, 1, 1), (1, 7, 47), (1, 64, 130), (2, 2, 1), (3, 5, 17), (4, 4, 32)]
    shapes += [
        (4, 32, 4),
        (8, 8, 8),
        (8, 2, 3),
        (16, 1, 2),
        (19, 3, 2),
        (2, 33, 16),
        (35, 8, 1),
    ]
    for (heads, key, value), dropout in zip(shapes, itertools.cycle([0, 0.4])):
        problem = Attention(graphs.small(), kind, heads, key, value, dtype, dropout)
        problem.check(tolerance=tolerance(dtype))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
@pytest.mark.parametrize("dropout", [0, 0.5])
def test_hubs_and_other_orders_of_edges(kind, dtype, dropout):
    for edges in (graphs.hubs(), graphs.hubs().sorted(), graphs.hubs().reversed()):
        Attention(edges, kind, 4, 4, 5, dtype, dropout).check(
            tolerance=tolerance(dtype)
        )


@pytest.mark.parametrize("sizes", [(8, 8, 8), (3, 5, 17)], ids=str)
def test_gat_with_no_bias_is_accurate_at_the_main_source_of_many_nodes(sizes):
    """That source's gradient is the small difference of two long sums."""
    edges = graphs.with_degrees([0, 129, 1, 2048, 5], num_src=150).reversed()
    problem = Attention(edges, "gat", *sizes, "float32")
    src, dst, v, bias = problem.inputs
    graph = edges.graph
    _, pullback = ef.vjp(lambda x: problem(x, dst, v, None, graph=graph), src)
    exact = [to_torch(x).double().requires_grad_() for x in (src, dst, v, 0 * bias)]
    problem.dense(*exact).backward(to_torch(problem.upstream).double())
    wanted = exact[0].grad.numpy()
    bound = tolerance("float32") * np.abs(wanted).max()
    np.testing.assert_allclose(pullback(problem.upstream)[0], wanted, 0, bound)


@pytest.mark.parametrize("sizes", [(0, 2, 2), (2, 0, 2), (2, 2, 0)], ids=str)
def test_no_features(kind, sizes):
    Attention(graphs.small(), kind, *sizes).check()


@pytest.mark.parametrize("nodes", [(0, 0), (3, 0), (0, 3), (2, 2)], ids=str)
def test_no_edges(kind, nodes):
    problem = Attention(graphs.Edges([], [], *nodes), kind)
    assert_same_bits(
        problem.results(),
        [np.zeros_like(x) for x in (problem.upstream, *problem.inputs)],
    )


@pytest.mark.parametrize("edges", [graphs.small, graphs.hubs])
def test_masks(kind, edges):
    problem = Attention(edges(), kind)
    bias, dst = problem.inputs[3], problem.edges.dst
    bias[::3, 0] = bias[dst == 4] = -np.inf
    bias[dst == 2] = -1e300  # Scores vanish beside it, so these edges weigh the same.
    problem.check()
    assert_equal(problem.results()[0][4], np.zeros((2, 4)))


def test_a_node_with_no_edges_may_hold_anything(kind):
    problem = Attention(graphs.small(), kind)
    clean = problem.results()
    problem.inputs[0][3] = problem.inputs[1][0] = problem.inputs[2][8] = np.nan
    assert_same_bits(problem.results(), clean)


def test_any_subset_of_the_gradients(kind):
    problem = Attention(graphs.small(), kind, dropout=0.3)
    _, *expected = problem.results()
    for wanted in itertools.product([False, True], repeat=len(expected)):
        if not any(wanted):
            continue
        tensors = [to_torch(x, keep) for x, keep in zip(problem.inputs, wanted)]
        problem(*tensors).backward(to_torch(problem.upstream))
        gradients = [x.grad for x in tensors if x.requires_grad]
        assert_same_bits(gradients, list(itertools.compress(expected, wanted)))


@pytest.mark.parametrize("narrow", [0, 2, 3, -1])
def test_mixed_types(kind, narrow):
    problem = Attention(graphs.small(), kind, dtype="float32")
    problem.inputs[narrow] = problem.inputs[narrow].astype("bfloat16")
    assert problem(*problem.inputs).dtype == np.float32
    problem.check(tolerance=epsilon("bfloat16"))


@pytest.mark.parametrize(
    "layout", [layouts.transposed, layouts.padded_rows, layouts.flipped_rows]
)
def test_layouts(kind, layout):
    problem = Attention(graphs.small(), kind)
    expected = problem.results()
    problem.inputs, problem.upstream = (
        [*map(layout, problem.inputs)],
        layout(problem.upstream),
    )
    assert_same_bits(problem.results(), expected)


def test_defaults():
    graph, (src, dst, _, _, weight) = (
        graphs.small().graph,
        Attention(graphs.small(), "gatv2").inputs,
    )
    zero = np.zeros((17, 2))
    assert_equal(
        ef.gatv2_attention(graph, src, dst, weight),
        ef.gatv2_attention(graph, src, dst, weight, src, negative_slope=0.2, bias=zero),
    )
    uniform = ef.dot_attention(graph, dst, src, src, scale=0)
    np.testing.assert_allclose(
        uniform, ef.copy_reduce("mean", graph, "src", src), atol=1e-15
    )


def test_the_same_bits_on_any_number_of_threads(kind, set_threads):
    problem, runs = Attention(graphs.large(), kind, 4, 8, 8, "float32", 0.2), []
    for threads in (1, 2, 7):
        set_threads(threads)
        runs.append(problem.results())
        assert_same_bits(runs[-1], runs[0])


class TestDropout:
    """With one edge into each node and v = 1, the result is the mask."""

    GRAPH = ef.Graph.from_edges(np.zeros(4000, int), np.arange(4000)[::-1], (1, 4000))

    def mask(self, ones=np.ones, v=None, **options):
        v = ones((1, 3, 1)) if v is None else v
        return ef.gat_attention(
            self.GRAPH, ones((1, 3)), ones((4000, 3)), v, dropout=0.25, **options
        )

    @pytest.mark.parametrize("seed", [0, 7, -1, 2**40, 2**64 - 1])
    def test_it_depends_on_the_seed_the_edge_and_the_head(self, seed):
        mask = self.mask(seed=seed)[::-1, :, 0]
        assert_equal(mask, dropout_factors(seed, 0.25, 4000, 3))
        assert (mask == 0).mean() == pytest.approx(0.25, abs=0.02)
        others = self.mask(seed=seed - 1)[::-1, :, 0]
        correlations = np.corrcoef([*mask.T, *others.T, np.roll(mask[:, 0], 1)])
        assert np.abs(correlations - np.eye(7)).max() < 0.07

    def test_a_seed_of_any_kind(self):
        for seed in (np.int8(-3), np.array(-3, np.int32), torch.tensor(-3)):
            assert_equal(self.mask(seed=seed), self.mask(seed=-3))
            assert_equal(self.mask(torch.ones, seed=seed) != 0, self.mask(seed=-3) != 0)

    @pytest.mark.parametrize(
        ("ones", "seed_all"),
        [(np.ones, np.random.seed), (torch.ones, torch.manual_seed)],
    )
    def test_with_no_seed_it_follows_the_frameworks(self, ones, seed_all):
        seed_all(1)
        first, second = self.mask(ones), self.mask(ones)
        seed_all(1)
        assert_equal(self.mask(ones), first)
        assert (first != second).any()

    @pytest.mark.parametrize("reentrant", [False, True])
    def test_a_checkpoint_draws_the_same_mask(self, reentrant):
        v = torch.ones(1, 3, 1, requires_grad=True)
        out = torch.utils.checkpoint.checkpoint(
            lambda v: self.mask(torch.ones, v), v, use_reentrant=reentrant
        )
        upstream = torch.randn(out.shape)
        out.backward(upstream)
        torch.testing.assert_close(
            v.grad, (out * upstream).sum(0, keepdim=True), atol=1e-3, rtol=0
        )


def test_errors():
    graph = graphs.small().graph
    good = {"q": np.ones((7, 2, 3)), "k": np.ones((9, 2, 3)), "v": np.ones((9, 2, 4))}
    for change, error, words in [
        ({"q": np.ones((9, 2, 3))}, ValueError, ["q", 7, 9]),
        ({"q": np.ones((7, 2, 5))}, ValueError, ["q", "k", "(2, 3)", "(2, 5)"]),
        ({"k": np.ones((9, 6))}, ValueError, ["k", "heads", "(6,)"]),
        ({"v": np.ones((9, 3, 4))}, ValueError, ["v", "(2, 4)", "(3, 4)"]),
        ({"v": np.ones((9, 8))}, ValueError, ["v", "heads"]),
        ({"bias": np.ones((17, 1))}, ValueError, ["bias", "(2,)", "(1,)"]),
        ({"bias": np.ones((16, 2))}, ValueError, ["bias", 17, 16]),
        ({"bias": np.ones((17, 2), bool)}, TypeError, ["bias", "bool"]),
        ({"bias": torch.ones(17, 2)}, TypeError, ["bias", "PyTorch"]),
        ({"dropout": 1.0}, ValueError, ["dropout", 1]),
        ({"dropout": -0.5}, ValueError, ["dropout", -0.5]),
        ({"dropout": np.nan}, ValueError, ["dropout", "nan"]),
        ({"dropout": "0.5"}, TypeError, ["dropout"]),
        ({"scale": np.inf}, ValueError, ["scale", "inf"]),
        ({"scale": torch.ones(())}, TypeError, ["scale"]),
        ({"dropout": 0.5, "seed": 1.5}, TypeError, ["seed"]),
        ({"dropout": 0.5, "seed": np.arange(2, dtype=np.int32)}, TypeError, ["seed"]),
        ({"dropout": 0.5, "seed": 2**64}, ValueError, ["seed"]),
    ]:
        with raises(error, *words):
            ef.dot_attention(graph, **good | change)
    with raises(ValueError, "weight", "(2, 3)", "(1, 2, 3)"):
        ef.gatv2_attention(graph, good["k"], good["q"], np.ones((1, 2, 3)))
    with raises(ValueError, "src_score", "heads"):
        ef.gat_attention(graph, good["k"], good["q"], good["v"])
    with raises(TypeError, "g"):
        ef.dot_attention(None, **good)


PEAK = """
import re, numpy as np, edgefold as ef

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

graph = ef.Graph.from_edges(*np.random.default_rng(0).integers(100, size=(2, 100_000)), 100)
x, before = np.ones((100, 4, 128), np.float32), peak()
for call in (
    lambda x, w, s: ef.dot_attention(graph, x, x, x, dropout=0.5),
    lambda x, w, s: ef.gat_attention(graph, s, s, x, dropout=0.5),
    lambda x, w, s: ef.gatv2_attention(graph, x, x, w, dropout=0.5),
):
    ef.vjp(call, x, x[0], x[..., 0])[1](x)
print(peak() - before)
"""


def test_no_array_of_messages():
    messages = 100_000 * 4 * 128 * 4
    assert int(run_python(PEAK)) < messages / 10
