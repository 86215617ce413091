"""Inputs on which comparable libraries go wrong, with their answers written out."""

import numpy as np
import pytest
from gpu_support.attention import KINDS, Attention
from gpu_support.framework import EAGER
from gpu_support.kernel import KERNELS, REDUCERS, Kernel
from gpu_support.softmax import Softmax
from gpu_support.values import DTYPES, assert_equal, quick_among

import edgefold as ef
import graphs
from checking import raises

INF, NAN = np.inf, np.nan
quick = pytest.mark.quick


def results_of(problem, *inputs, upstream=None):
    dtype = problem.upstream.dtype
    problem.inputs = [np.array(x).astype(dtype) for x in inputs]
    upstream = np.ones(problem.out_shape) if upstream is None else np.array(upstream)
    problem.upstream = upstream.astype(dtype)
    results = problem.results()
    assert_equal(problem.output(), results[0], problem)
    return results


def reduce_messages(fw, reducer, messages, dtype):
    """Yields one row's result and gradient, by scalar and by vector loads."""
    graph = graphs.star(len(messages))
    for kernel, width in [("copy src", 1), ("copy edge", 8), ("mul src edge", 8)]:
        problem = Kernel(fw, graph, f"{reducer} {kernel}", [(width,), ()], dtype)
        inputs = np.tile(np.array(messages)[:, None], width), np.ones(len(messages))
        out, gradient, *_ = results_of(problem, *inputs[: len(problem.inputs)])
        yield out[0, -1], gradient[:, -1]


@pytest.mark.parametrize("dtype", quick_among(DTYPES, "float16", "float32"))
def test_ties_zeros_and_infinities(fw, dtype):
    for reducer, messages, value, derivative in [
        ("max", [-4, -2], -2, [0, 1]),
        ("max", [2, 2], 2, [1, 0]),
        ("max", [0, 0, 0], 0, [1, 0, 0]),
        ("max", [-0.0, 0.0], 0, [1, 0]),
        ("min", [3, 2, 2], 2, [0, 1, 0]),
        ("max", [-INF, -INF], -INF, [1, 0]),
        ("min", [INF, INF], INF, [1, 0]),
        ("sum", [INF, -INF], NAN, [1, 1]),
        ("mean", [-INF, 1], -INF, [0.5, 0.5]),
        ("prod", [2, 0, 3], 0, [0, 6, 0]),
        ("prod", [2, 0, 0], 0, [0, 0, 0]),
    ]:
        for out, gradient in reduce_messages(fw, reducer, messages, dtype):
            assert_equal(out, value, (reducer, messages))
            assert_equal(gradient, derivative, (reducer, messages))


@pytest.mark.parametrize("dtype", quick_among(DTYPES, "float32"))
@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "min", "prod"])
def test_nan_propagates(fw, reducer, dtype):
    for messages in ([NAN, 1], [1, NAN]):
        for out, _ in reduce_messages(fw, reducer, messages, dtype):
            assert_equal(out, NAN, messages)


@quick
def test_an_empty_row_passes_no_gradient_to_node_zero(fw):
    problem = Kernel(fw, graphs.Edges([0], [1], 2, 2), "max copy src", [()])
    assert_equal(results_of(problem, [3, 5], upstream=[100, 1]), [[0, 3], [1, 0]])


@quick
@pytest.mark.frameworks(*EAGER)
def test_a_negative_max_into_zeros(fw):
    x, out = fw.arrays([np.float32([-4, -2]), np.float32([0])])
    ef.copy_reduce("max", graphs.star(2).graph.to(fw.device), "src", x, out=out)
    assert_equal(fw.to_numpy(out), [-2])


@pytest.mark.parametrize("kernel", quick_among(KERNELS, "mean div edge src"))
def test_nodes_without_edges_have_no_effect(fw, kernel):
    """A divisor of 0 there, above all, gets a gradient of 0."""
    isolated = {"src": [3, 8], "dst": [0, 3, 6], "edge": []}
    problem = Kernel(fw, graphs.small(), kernel)
    for poison in (0, INF, NAN):
        for x, target in zip(problem.inputs, problem.targets):
            x[isolated[target]] = poison
        if problem.reducer != "none":
            problem.upstream[isolated["dst"]] = poison
        problem.check()


@quick
@pytest.mark.parametrize("dtype", DTYPES)
def test_parallel_edges_each_count(fw, dtype):
    graph = graphs.Edges([0] * 5, [1] * 5, 2, 2)
    copy = Kernel(fw, graph, "sum copy src", [()], dtype)
    assert_equal(results_of(copy, [1, 1])[0], [0, 5])
    weighted = Kernel(fw, graph, "sum mul src edge", [(4,), ()], dtype)
    assert_equal(results_of(weighted, np.ones((2, 4)), [1] * 5)[0], [[0] * 4, [5] * 4])


@quick
@pytest.mark.parametrize("counts", [(1, 1), (0, 0), (0, 3), (3, 0)], ids=str)
def test_no_edges(fw, counts):
    graph = graphs.Edges([], [], *counts)
    for reducer in REDUCERS:
        Kernel(fw, graph, f"{reducer} mul src edge").check()
    Softmax(fw, graph).check()
    for kind in KINDS:
        Attention(fw, graph, kind).check()


@quick
@pytest.mark.parametrize("shape", [(0,), (2, 0)], ids=str)
def test_no_features(fw, shape):
    for kernel in ("mean copy src", "max mul src edge", "none dot src dst"):
        Kernel(fw, graphs.small(), kernel, [shape] * 2).check()
    Softmax(fw, graphs.small(), shape).check()


@quick
def test_an_empty_segment(fw):
    lengths, values = fw.arrays([np.array([2, 0]), np.float32([1, 2])])
    for seglen in (lengths, [2, 0]):
        assert_equal(fw.to_numpy(ef.ops.segment_reduce(seglen, values)), [3, 0])


@quick
def test_halves_are_accumulated_in_float32(fw):
    problem = Kernel(fw, graphs.star(4096), "sum copy src", [()], "float16")
    assert_equal(results_of(problem, np.ones(4096))[0], [4096])


@quick
def test_as_many_weights_as_features(fw):
    graph = graphs.Edges([3, 1, 0, 3], [0, 1, 2, 3], 4, 4)
    Kernel(fw, graph, "sum mul src edge", [(4,), ()]).check()


@quick
def test_both_operands_stretch(fw):
    problem = Kernel(fw, graphs.star(1), "sum mul src edge", [(2, 1), (1, 3)])
    out, dx, dw = results_of(problem, np.ones((1, 2, 1)), np.ones((1, 1, 3)))
    assert_equal(out, np.ones((1, 2, 3)))
    assert_equal(dx, np.full((1, 2, 1), 3))
    assert_equal(dw, np.full((1, 1, 3), 2))


@quick
@pytest.mark.parametrize("rows", [8, 10])
def test_a_wrong_number_of_rows(fw, rows):
    graph, x = graphs.small().graph.to(fw.device), np.ones((rows, 4), np.float32)
    with raises(ValueError, "data", 9, rows):
        ef.copy_reduce("sum", graph, "src", fw.from_numpy(x))


@pytest.mark.cuda("it takes 9 GB of the device's memory")
def test_offsets_past_32_bits(fw):
    count, row = 2**23 + 1, np.arange(1, 257, dtype=np.float16)
    graph = ef.Graph.from_edges([count - 1], [0], (count, 1)).to(fw.device)
    x = np.zeros((count, 256), np.float16)
    x[-1] = row
    x, upstream = fw.arrays([x, -row[None]])
    out, gradient = fw.differentiate(
        lambda x: ef.copy_reduce("sum", graph, "src", x), [x], upstream
    )
    assert_equal(fw.to_numpy(out), [row])
    gradient = fw.to_numpy(gradient)
    assert_equal(gradient[-1], -row)
    assert not gradient[:-1].view(np.uint64).any()
