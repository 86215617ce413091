"""`ef.vjp`: one op's output, and its pullback."""

import numpy as np
import pytest

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name
from support import assert_equal, assert_same_bits, raises, random_features

GRAPH = ef.Graph.from_edges([0, 1, 1], [1, 0, 1], 2)
X, W = np.array([2.0, 3.0]), np.array([5.0, 7.0, 11.0])
UPSTREAM = np.array([1.0, 10.0])


def test_worked_example():
    out, pullback = ef.vjp(ef.binary_reduce, "sum", "mul", GRAPH, "src", "edge", X, W)
    gradients = pullback(UPSTREAM)
    assert type(gradients) is tuple
    assert_equal(out, [21, 43])
    assert_same_bits(gradients, [np.array([50.0, 117.0]), np.array([20.0, 3.0, 30.0])])


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_against_finite_differences(kernel):
    problem = Problem(graphs.small(), *kernel)
    _, *gradients = problem.results()
    rng, step = np.random.default_rng(7), 1e-6
    for i, (x, gradient) in enumerate(zip(problem.operands, gradients)):
        direction = random_features(rng, x.shape)
        losses = []
        for sign in (1, -1):
            problem.operands[i] = x + sign * step * direction
            losses.append(np.vdot(problem.expected(), problem.upstream))
        problem.operands[i] = x
        slope = (losses[0] - losses[1]) / (2 * step)
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-6)


def test_one_gradient_for_each_positional_floating_array():
    start = (ef.binary_reduce, "sum", "mul", GRAPH, "src", "edge")
    dx, dw = ef.vjp(*start, X, W)[1](UPSTREAM)
    identity = (2, np.arange(2), np.arange(3), np.arange(2))
    assert_same_bits(ef.vjp(*start, X, W, *identity)[1](UPSTREAM), [dx, dw])
    assert_same_bits(ef.vjp(*start, X, rhs=W)[1](UPSTREAM), [dx])
    assert ef.vjp(*start, lhs=X, rhs=W)[1](UPSTREAM) == ()


def test_one_array_given_twice_gets_two_gradients():
    _, pullback = ef.vjp(ef.binary_reduce, "sum", "sub", GRAPH, "src", "dst", X, X)
    assert_equal(np.stack(pullback(UPSTREAM)), [[10, 11], [-1, -20]])


def test_keywords_are_passed_on():
    keywords = {"in_map": [1, 1], "out_map": [-1, 0], "out_size": 1}
    out, pullback = ef.vjp(ef.copy_reduce, "sum", GRAPH, "src", X, **keywords)
    (dx,) = pullback(np.array([5.0]))
    assert_equal(out, [6])
    assert_equal(dx, [0, 10])


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_a_pullback_can_be_called_again(kernel):
    problem = Problem(graphs.small(), *kernel)
    _, pullback = problem.vjp()
    for _ in range(3):
        gradients = pullback(problem.upstream)
        problem.check_gradients(gradients)
        gradients[0][...] = np.nan
        problem.upstream = np.roll(problem.upstream, 1, axis=0)


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_a_pullback_keeps_what_it_needs(kernel):
    small = graphs.small()
    _, pullback = Problem(graphs.Edges(small.src, small.dst, 9, 7), *kernel).vjp()
    # Had its graph and operands been freed, these would take their memory.
    Problem(graphs.with_degrees([5, 0, 4, 0, 4, 0, 4], num_src=9), *kernel).results()
    problem = Problem(small, *kernel)
    problem.check_gradients(pullback(problem.upstream))


@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "prod"])
def test_bad_upstream(reducer):
    problem = Problem(graphs.small(), reducer, "mul", ("src", "edge"))
    _, pullback = problem.vjp()
    for shape in [(6, 3), (8, 3), (1, 3), (7, 2), (7, 1), (7,), (7, 3, 1), ()]:
        with raises(ValueError):
            pullback(np.ones(shape))
    with raises(TypeError):
        pullback(np.ones((7, 3), np.int64))
    problem.check_gradients(pullback(problem.upstream))
