"""Feature axes of size 1 stretch, and their gradients are summed back."""

import numpy as np
import pytest

import edgefold as ef
import graphs
from problems import Problem, target_choices
from support import BINARY_OPS, REDUCERS, assert_equal, raises

ELEMENTWISE = {
    "both 1-D": [(), ()],
    "1-D and a column": [(), (1,)],
    "1-D and a vector": [(), (5,)],
    "1-D and heads": [(), (2, 3)],
    "a column and a vector": [(1,), (5,)],
    "same heads": [(2, 3), (2, 3)],
    "per head": [(3, 1), (3, 5)],
    "shared by heads": [(1, 5), (3, 5)],
    "one for all heads": [(1, 1), (3, 5)],
    "outer product": [(3, 1), (1, 5)],
    "middle axis": [(2, 1, 4), (2, 3, 4)],
    "outer axes": [(1, 3, 1), (2, 3, 4)],
    "two inner axes": [(2, 1, 1), (2, 3, 4)],
    "size 1 in both": [(1, 3, 1), (1, 3, 1)],
    "alternating": [(2, 1, 3, 1), (1, 3, 1, 2)],
    "many axes": [(2, 1, 2, 1, 1, 2, 1), (1, 2, 2, 1, 2, 1, 2)],
}
DOT = {
    "width 1": [(1,), (1,)],
    "heads": [(3, 5), (3, 5)],
    "heads of width 1": [(3, 1), (3, 1)],
    "shared by heads": [(1, 5), (3, 5)],
    "all pairs of heads": [(2, 1, 5), (1, 3, 5)],
    "middle axis": [(2, 1, 2, 3), (2, 3, 2, 3)],
}
TARGETS = [("src", "edge"), ("dst", "src"), ("edge", "edge")]


def check_both_orders(reducer, op, targets, shapes):
    for ordered in (shapes, shapes[::-1]):
        Problem(graphs.small(), reducer, op, targets, ordered).check()


@pytest.mark.parametrize("mode", ELEMENTWISE)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_elementwise(reducer, mode):
    for op in ("add", "sub", "mul", "div"):
        for targets in TARGETS:
            check_both_orders(reducer, op, targets, ELEMENTWISE[mode])


@pytest.mark.parametrize("mode", DOT)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_dot(reducer, mode):
    for targets in target_choices("dot"):
        check_both_orders(reducer, "dot", targets, DOT[mode])


@pytest.mark.parametrize("mode", ["1-D and a vector", "per head", "outer product"])
@pytest.mark.parametrize("reducer", REDUCERS)
def test_every_pair_of_targets(reducer, mode):
    for op in ("sub", "mul", "div"):
        for targets in target_choices(op):
            check_both_orders(reducer, op, targets, ELEMENTWISE[mode])


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_every_simd_target(simd_target, dtype):
    for op, modes in [("mul", ELEMENTWISE), ("div", ELEMENTWISE), ("dot", DOT)]:
        for shapes in modes.values():
            for reducer in ("sum", "max", "none"):
                args = (reducer, op, ("edge", "src"), shapes, [dtype] * 2)
                Problem(graphs.small(), *args).check()


@pytest.mark.parametrize("shape", [(), (1,), (2, 3), (2, 1, 3, 2)], ids=str)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_copy_keeps_its_feature_axes(reducer, shape, framework):
    for targets in target_choices("copy"):
        Problem(graphs.small(), reducer, "copy", targets, [shape]).check(framework)


def test_1d_weights_belong_to_edges_even_when_as_many_as_features():
    graph = ef.Graph.from_edges([0, 0, 0], [0, 1, 2], (1, 3))
    x, w = np.ones((1, 3)), np.array([1.0, 2.0, 3.0])
    out = ef.binary_reduce("sum", "mul", graph, "src", "edge", x, w)
    assert_equal(out, [[1, 1, 1], [2, 2, 2], [3, 3, 3]])


def test_outer_product_of_ones(framework):
    shapes = [(2, 1), (1, 3)]
    problem = Problem(graphs.star(1), "sum", "mul", ("src", "edge"), shapes)
    problem.operands = [np.ones((1, 2, 1)), np.ones((1, 1, 3))]
    problem.upstream = np.ones((1, 2, 3))
    out, dx, dw = problem.results(framework)
    assert_equal(out, np.ones((1, 2, 3)))
    assert_equal(dx, np.full((1, 2, 1), 3))
    assert_equal(dw, np.full((1, 1, 3), 2))


def assert_refused(op, shapes):
    graph = graphs.small().graph
    for left, right in (shapes, shapes[::-1]):
        lhs, rhs = np.ones((9, *left)), np.ones((17, *right))
        with raises(ValueError, "lhs", "rhs"):
            ef.binary_reduce("sum", op, graph, "src", "edge", lhs, rhs)


@pytest.mark.parametrize(
    "shapes",
    [
        [(8, 8), (8,)],
        [(8, 8), (1,)],
        [(1, 4), (4,)],
        [(4,), (3,)],
        [(4,), (2,)],
        [(4,), (0,)],
        [(2, 3), (3, 2)],
        [(2, 4), (3, 4)],
    ],
    ids=str,
)
def test_shapes_that_do_not_broadcast(shapes):
    for op in BINARY_OPS:
        assert_refused(op, shapes)


@pytest.mark.parametrize(
    "shapes", [[(), ()], [(4,), ()], [(4,), (1,)], [(2, 4), (2, 1)]], ids=str
)
def test_dot_needs_equal_last_axes(shapes):
    assert_refused("dot", shapes)
