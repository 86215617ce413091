"""The softmax and the three attentions."""

import itertools

import numpy as np
import pytest
from gpu_support import edges
from gpu_support.attention import KINDS, Attention
from gpu_support.framework import EAGER
from gpu_support.softmax import Softmax
from gpu_support.values import DTYPES, assert_equal, assert_same_bits, quick_among

import edgefold as ef
import graphs
import layouts
from dropout_mask import dropout_factors

INF = np.inf
quick = pytest.mark.quick
sweep = pytest.mark.frameworks(*EAGER)
every_kind = pytest.mark.parametrize("kind", KINDS)
# Heads and the widths of keys and values: around a vector, and a team's 32 vectors.
SIZES = [(1, 1, 1), (8, 8, 8), (4, 32, 32), (3, 5, 17), (1, 7, 47), (16, 1, 2)]
SIZES += [(4, 4, 32), (4, 32, 4), (3, 12, 12), (35, 8, 1), (2, 33, 16), (1, 128, 128)]
SIZES += [(2, 132, 132), (1, 64, 130), (2, 256, 256), (2, 264, 8), (1, 8, 520)]


@pytest.mark.parametrize("dtype", quick_among(DTYPES, "float32"))
@pytest.mark.parametrize("norm_by", ["dst", "src"])
def test_softmax(fw, norm_by, dtype):
    for shape in [(), (3,), (8,), (2, 17), (132,), (264,)]:
        Softmax(fw, graphs.small(), shape, dtype, norm_by).check()
    Softmax(fw, edges.one_of_each(), (4,), dtype, norm_by).check()


@sweep
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (8,), (33,), (132,)], ids=str)
def test_softmax_on_hubs(fw, shape, dtype):
    for steps in ("", "sorted"):
        Softmax(fw, edges.derived(fw.device, edges.hubs(), steps), shape, dtype).check()


@quick
@pytest.mark.parametrize("dtype", DTYPES)
def test_softmax_of_extreme_rows(fw, dtype):
    graph = graphs.Edges([0] * 9, [0, 0, 1, 1, 2, 2, 2, 3, 3], 1, 4)
    problem = Softmax(fw, graph, (), dtype)
    logits = [1000, 1000, -1000, -1000, -INF, 0, 0, -INF, -INF]
    problem.inputs = [np.array(logits).astype(dtype)]
    problem.check()
    assert_equal(problem.output(), [0.5, 0.5, 0.5, 0.5, 0, 0.5, 0.5, 0, 0])


def test_a_long_softmax_in_bfloat16_sums_to_one(fw):
    weights = Softmax(fw, graphs.star(5000), (), "bfloat16").output()
    assert weights.astype(float).sum() == pytest.approx(1, abs=2**-8)


@quick
def test_softmax_of_some_edges_and_of_segments(fw):
    small, eids = graphs.small(), np.array([16, 0, 3, 2, 9, 5])
    some = Softmax(fw, graphs.Edges(small.src[eids], small.dst[eids], 9, 7))
    graph = small.graph.to(fw.device)
    for ids in (eids, fw.from_numpy(eids)):
        some.compare(some.results(lambda x, i=ids: ef.ops.edge_softmax(graph, x, i)))
    runs = Softmax(fw, graphs.Edges([0] * 5, [0, 0, 2, 2, 2], 1, 3))
    runs.compare(runs.results(lambda x: ef.ops.segment_softmax([2, 0, 3], x)))


@quick
@every_kind
@pytest.mark.parametrize("dtype", DTYPES)
def test_with_and_without_bias_and_dropout(fw, kind, dtype):
    for dropout, bias in itertools.product([0, 0.4], [False, True]):
        Attention(fw, graphs.small(), kind, (2, 8, 8), dtype, dropout, bias).check()


@sweep
@every_kind
@pytest.mark.parametrize("dtype", quick_among(DTYPES, "float32"))
def test_heads_and_widths(fw, kind, dtype):
    for sizes, dropout in zip(SIZES, itertools.cycle([0, 0.4])):
        Attention(fw, graphs.small(), kind, sizes, dtype, dropout).check()


@quick
@every_kind
@pytest.mark.parametrize("steps", ["", "reversed"])
def test_one_row_of_each_kind(fw, kind, steps):
    graph = edges.derived(fw.device, edges.one_of_each(), steps)
    Attention(fw, graph, kind, dropout=0.5).check()


@sweep
@every_kind
@pytest.mark.parametrize("sizes", [(8, 8, 8), (3, 5, 17), (2, 132, 136)], ids=str)
def test_heads_and_widths_on_long_rows(fw, kind, sizes):
    for steps, dtype in itertools.product(["", "reversed"], ["bfloat16", "float32"]):
        graph = edges.derived(fw.device, edges.one_of_each(), steps)
        Attention(fw, graph, kind, sizes, dtype, bias=False).check()


@every_kind
@pytest.mark.parametrize("steps", ["", "sorted", "reversed"])
def test_hubs(fw, kind, steps):
    graph = edges.derived(fw.device, edges.hubs(), steps)
    for dtype, dropout in [("float32", 0), ("float64", 0.5)]:
        Attention(fw, graph, kind, (2, 4, 5), dtype, dropout).check()


@quick
@every_kind
def test_masks(fw, kind):
    """Of some edges, of a whole split row but for one edge, and of whole rows."""
    problem = Attention(fw, edges.one_of_each(), kind)
    bias, dst = problem.inputs[-1], problem.edges.dst
    bias[::3, 0] = bias[(dst == 1) | (dst == 3) | (dst == 4)] = -INF
    bias[np.flatnonzero(dst == 3)[-1], 1] = 0
    problem.check()
    assert not problem.output()[[1, 4]].any()


@quick
@pytest.mark.parametrize("kind", ["softmax", *KINDS])
def test_nan_does_not_pass_through_a_masked_edge(fw, kind):
    """Source 0 is masked everywhere, and so are three rows, one in only one head."""
    graph = edges.one_of_each()
    if kind == "softmax":
        problem = Softmax(fw, graph, (2,))
    else:
        problem = Attention(fw, graph, kind, dropout=0.3)
    bias, src, dst = problem.inputs[-1], problem.edges.src, problem.edges.dst
    bias[(src == 0) | (dst == 1) | (dst == 3)] = bias[dst == 4, 0] = -INF
    problem.check()
    clean = problem.results()
    if kind == "softmax":
        problem.upstream[bias == -INF] = np.nan
    else:
        problem.upstream[[1, 3]] = problem.upstream[4, 0] = np.nan
        problem.inputs[2][0] = INF
    for actual, expected in zip(problem.results(), clean, strict=True):
        assert_equal(actual, expected)


@quick
@every_kind
def test_a_node_with_no_edges_may_hold_anything(fw, kind):
    problem = Attention(fw, graphs.small(), kind)
    clean = problem.results()
    problem.inputs[0][3] = problem.inputs[1][0] = problem.inputs[2][8] = np.nan
    assert_same_bits(problem.results(), clean)


@every_kind
def test_nan_stays_in_its_row_and_head(fw, kind):
    problem = Attention(fw, edges.one_of_each(), kind)
    expected = problem.output().copy()
    for row, poison in [(1, np.nan), (3, INF), (4, np.nan)]:
        problem.inputs[-1][np.flatnonzero(problem.edges.dst == row)[-1], 1] = poison
        expected[row, 1] = np.nan
    assert_equal(problem.output(), expected)


@sweep
@every_kind
@pytest.mark.parametrize("sizes", [(0, 2, 2), (2, 0, 2), (2, 2, 0)], ids=str)
def test_no_features(fw, kind, sizes):
    Attention(fw, graphs.small(), kind, sizes).check()


@sweep
@every_kind
def test_layouts(fw, kind):
    for layout in layouts.STRIDED:
        problem = Attention(fw, graphs.small(), kind)
        problem.inputs = [*map(layout, problem.inputs)]
        problem.upstream = layout(problem.upstream)
        problem.check()


@every_kind
def test_mixed_types(fw, kind):
    for narrow in (0, 2, -1):
        problem = Attention(fw, graphs.small(), kind)
        problem.inputs[narrow] = problem.inputs[narrow].astype("bfloat16")
        problem.check()


@quick
@every_kind
def test_each_gradient_alone(fw, kind):
    problem = Attention(fw, graphs.small(), kind, dropout=0.3)
    *inputs, upstream = problem.arrays()
    shares = [
        fw.differentiate(
            lambda y, i=i: problem(*inputs[:i], y, *inputs[i + 1 :]), [x], upstream
        )[1]
        for i, x in enumerate(inputs)
    ]
    problem.compare_arrays([problem(*inputs), *shares])


@quick
@pytest.mark.parametrize("seed", [0, -1, 2**40, 2**64 - 1])
def test_the_mask_is_that_of_the_definition(fw, seed):
    """With one edge into each node and v = 1, the result is the mask."""
    graph = ef.Graph.from_edges([0] * 200, np.arange(200)[::-1], (1, 200)).to(fw.device)
    ones = fw.arrays([np.ones(shape) for shape in [(1, 3), (200, 3), (1, 3, 1)]])
    on_device = fw.from_numpy(np.array(seed % 2**64, np.uint64).view(np.int64))
    for given in (seed, on_device):
        mask = fw.to_numpy(ef.gat_attention(graph, *ones, dropout=0.5, seed=given))
        assert_equal(mask[::-1, :, 0], dropout_factors(seed, 0.5, 200, 3))


@pytest.mark.frameworks("torch", "jax")
@pytest.mark.parametrize("graph", [graphs.small, edges.one_of_each])
@pytest.mark.parametrize("kind", ["softmax", *KINDS])
def test_second_order(fw, kind, graph):
    if kind == "softmax":
        problem = Softmax(fw, graph(), dtype="float64")
    else:
        problem = Attention(fw, graph(), kind, (2, 2, 3), "float64", dropout=0.3)
    problem.check_second_order()
