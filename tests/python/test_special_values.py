"""Empty rows and arrays, ties, zeros, infinities and NaN."""

import numpy as np
import pytest

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name, target_choices
from support import DTYPES, OPS, REDUCERS, assert_equal

INF, NAN = np.inf, np.nan


def reduce_messages(reducer, messages, dtype):
    """Yields the output and gradient of one row, by each loop that can compute it."""
    edges = graphs.star(len(messages))
    for width in (1, 19):
        data = np.tile(np.array(messages)[:, None], width).astype(dtype)
        for op, targets, other in [
            ("copy", ("src",), None),
            ("copy", ("edge",), None),
            ("mul", ("src", "edge"), np.ones(len(data), dtype)),
            ("div", ("src", "edge"), np.ones_like(data)),
            ("add", ("edge", "dst"), np.zeros((1, width), dtype)),
            ("dot", ("src", "edge"), np.ones_like(data)),
        ]:
            if op == "dot" and width > 1:
                continue
            problem = Problem(edges, reducer, op, targets)
            problem.operands = [data, other][: len(targets)]
            problem.upstream = np.ones((1, width), dtype)
            out, gradient, *_ = problem.results()
            assert_equal(problem(), out, problem)
            for column in {0, width - 1}:
                yield problem, out[0, column], gradient[:, column]


@pytest.mark.parametrize("dtype", DTYPES)
def test_values_and_gradients(simd_target, dtype):
    for reducer, messages, value, derivative in [
        ("max", [-4, -2], -2, [0, 1]),
        ("min", [4, 2], 2, [0, 1]),
        ("max", [2, 2], 2, [1, 0]),
        ("max", [0, 0, 0], 0, [1, 0, 0]),
        ("max", [-0.0, 0.0], 0, [1, 0]),
        ("min", [0.0, -0.0], 0, [1, 0]),
        ("min", [3, 2, 2], 2, [0, 1, 0]),
        ("max", [-INF, -INF], -INF, [1, 0]),
        ("min", [INF, INF], INF, [1, 0]),
        ("max", [1, INF, INF], INF, [0, 1, 0]),
        ("min", [1, -INF], -INF, [0, 1]),
        ("sum", [1, INF], INF, [1, 1]),
        ("sum", [INF, -INF], NAN, [1, 1]),
        ("mean", [-INF, 1], -INF, [0.5, 0.5]),
        ("prod", [0], 0, [1]),
        ("prod", [2, 0, 3], 0, [0, 6, 0]),
        ("prod", [2, 0, 0], 0, [0, 0, 0]),
    ]:
        for problem, out, gradient in reduce_messages(reducer, messages, dtype):
            assert_equal(out, value, (problem, messages))
            assert_equal(gradient, derivative, (problem, messages))


@pytest.mark.parametrize("dtype", DTYPES)
def test_nan_propagates_from_any_position(simd_target, dtype):
    for reducer in ("sum", "mean", "max", "min", "prod"):
        for messages in ([NAN, 1], [1, NAN], [INF, NAN, -INF, 0]):
            for problem, out, _ in reduce_messages(reducer, messages, dtype):
                assert_equal(out, NAN, (problem, messages))


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_nan_stays_in_its_own_row_and_column(simd_target, kernel):
    problem = Problem(graphs.small(), *kernel, [(2, 19)] * 2, ["float32"] * 2)
    for i, row in enumerate(problem.wiring.reads[0]):
        problem.operands[0][row, 0, i] = NAN
    problem.check_output(problem())
    problem.check_output(problem.vjp()[0])


def test_gradient_of_a_product_that_underflows():
    tiny = 2.0**-600
    for problem, out, gradient in reduce_messages("prod", [tiny, 3, tiny], "float64"):
        assert_equal(out, 0, problem)
        assert_equal(gradient, [3 * tiny, 0, 3 * tiny], problem)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("reducer", ["max", "min", "prod"])
def test_many_ties_and_zeros(reducer, op):
    """Ties go to the lowest source id, then to the lowest edge id."""
    rng = np.random.default_rng(4)
    small = graphs.small()
    for edges in (small, small.reversed()):
        for targets in target_choices(op):
            problem = Problem(edges, reducer, op, targets, [(6, 3)] * 2)
            for x, values in zip(problem.operands, ([-1, 0, 1], [-1, 1])):
                x[...] = rng.choice(values, x.shape)
            problem.check()


def test_an_empty_row_passes_no_gradient_to_node_zero(framework):
    problem = Problem(graphs.Edges([0], [1], 2, 2), "max", "copy", ("src",))
    problem.operands, problem.upstream = [np.array([3.0, 5.0])], np.array([100.0, 1.0])
    out, gradient = problem.results(framework)
    assert_equal(out, [0, 3])
    assert_equal(gradient, [1, 0])


@pytest.mark.parametrize("poison", [0.0, INF, NAN])
@pytest.mark.parametrize("reducer", REDUCERS)
def test_nodes_without_edges_have_no_effect(reducer, poison):
    """A divisor of 0 there, above all, gets a gradient of 0."""
    isolated = {"src": [3, 8], "dst": [0, 3, 6], "edge": []}
    for op in OPS:
        for targets in target_choices(op):
            problem = Problem(graphs.small(), reducer, op, targets)
            for x, target in zip(problem.operands, targets):
                x[isolated[target]] = poison
            if reducer != "none":
                problem.upstream[isolated["dst"]] = poison
            problem.check()


def test_division_by_zero_on_an_edge():
    graph = ef.Graph.from_edges([0, 1, 2], [0, 1, 2], 3)
    x = np.array([1.0, -1.0, 0.0])
    for reducer in REDUCERS:
        out = ef.binary_reduce(reducer, "div", graph, "src", "edge", x, np.zeros(3))
        assert_equal(out, [INF, -INF, NAN], reducer)


def test_parallel_edges_each_count():
    graph = ef.Graph.from_edges([0] * 5, [1] * 5, 2)
    assert_equal(ef.copy_reduce("sum", graph, "src", np.ones(2)), [0, 5])


@pytest.mark.parametrize("counts", [(1, 1), (3, 2), (0, 0), (0, 3), (3, 0)], ids=str)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_no_edges(reducer, counts, framework):
    edges = graphs.Edges([], [], *counts)
    for op in OPS:
        for targets in target_choices(op)[::2]:
            Problem(edges, reducer, op, targets, [(4,), (4,)]).check(framework)


@pytest.mark.parametrize(
    "shapes",
    [[(0,), (0,)], [(2, 0), (2, 0)], [(0, 2), (1, 2)], [(0,), ()], [(2, 1), (1, 0)]],
    ids=str,
)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_no_features(reducer, shapes, framework):
    for op in OPS:
        if op == "dot" and shapes[0][-1:] != shapes[1][-1:]:
            continue
        for targets in target_choices(op)[::3]:
            Problem(graphs.small(), reducer, op, targets, shapes).check(framework)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_zero_absorbs_a_product_that_overflows(dtype, simd_target):
    graph, large = graphs.star(3).graph, np.finfo(dtype).max / 4
    x, ones = np.array([0, large, large], dtype), np.ones(3, dtype)
    _, pullback = ef.vjp(ef.binary_reduce, "prod", "mul", graph, "u", "e", x, ones)
    assert_equal(pullback(ones[:1]), [[np.inf, 0, 0], [0, 0, 0]])
    assert_equal(pullback(0 * ones[:1]), np.zeros((2, 3)))


@pytest.mark.parametrize(("x", "w", "g"), [(1e30, 1e20, 1e10), (1e-30, 1e-30, 1e-20)])
def test_a_divisors_gradient_stays_in_range(x, w, g):
    operands = np.float32([x]), np.float32([w])
    graph = graphs.star(1).graph
    _, pullback = ef.vjp(ef.binary_reduce, "sum", "div", graph, "u", "e", *operands)
    assert pullback(np.float32([g]))[1] == pytest.approx(-g * x / w / w, rel=1e-6)
