"""Forward mode and higher derivatives in PyTorch."""

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name, target_choices
from support import OPS, REDUCERS, assert_close, assert_equal, random_features, to_torch

# Each order of derivative multiplies the rounding errors of the one before.
ROUNDINGS = 2**20


def directions(tensors, seed=8):
    rng = np.random.default_rng(seed)
    return tuple(to_torch(random_features(rng, tuple(x.shape))) for x in tensors)


def derivatives(function, tensors, order):
    """Gradients of each order up to `order`, each contracted before the next.

    The sine makes every order depend on the inputs, even where the kernel is linear.
    """
    results, value = [], function(*tensors).sin().sum()
    for seed in range(order):
        gradients = torch.autograd.grad(value, tensors, create_graph=True)
        results += gradients
        value = sum((g * v).sum() for g, v in zip(gradients, directions(tensors, seed)))
    return results


def assert_match(problem, compute):
    """`compute` gives the same through the kernel and through dense ops."""
    expected = compute(problem.dense)
    for i, actual in enumerate(compute(problem)):
        assert torch.isfinite(expected[i]).all(), problem
        assert_close(
            actual, expected[i], problem.terms, (i, problem), roundings=ROUNDINGS
        )


def tangent_of(function, tensors, tangents):
    with forward_ad.dual_level():
        duals = [
            x.detach() if t is None else forward_ad.make_dual(x.detach(), t)
            for x, t in zip(tensors, tangents)
        ]
        return forward_ad.unpack_dual(function(*duals))


def assert_derivatives(problem, order):
    tensors = problem.tensors()
    assert_match(problem, lambda f: derivatives(f, tensors, order))
    assert_match(problem, lambda f: tangent_of(f, tensors, directions(tensors)))


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_second_order_and_forward_mode_of_the_whole_table(reducer, op):
    for targets in target_choices(op):
        assert_derivatives(Problem(graphs.small(), reducer, op, targets), order=2)


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_third_order_with_broadcasting(kernel):
    modes = [[(2, 1, 3), (1, 2, 3)]]
    if kernel[1] != "dot":
        modes += [[(3,), ()], [(), (3,)], [(2, 1), (2, 3)], [(2, 1), (1, 3)]]
    for shapes in modes:
        assert_derivatives(Problem(graphs.small(), *kernel, shapes).tamed(), order=3)


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_against_finite_differences(kernel):
    problem = Problem(graphs.small(), *kernel, [(2,), (2,)])
    assert gradcheck(problem, problem.tensors(), check_forward_ad=True)
    assert gradgradcheck(
        problem, problem.tensors(), check_fwd_over_rev=True, fast_mode=True
    )


@pytest.mark.parametrize("op", ["copy", "mul", "div"])
def test_products_with_one_two_and_three_zeros(op):
    targets = ("edge",) if op == "copy" else ("edge", "src")
    problem = Problem(graphs.star(4), "prod", op, targets, [(4,), (4,)])
    problem.operands[0] *= np.tri(4)
    assert_derivatives(problem, order=3)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_an_unused_divisor_of_zero_at_every_order(reducer):
    for target, isolated in [("src", [3, 8]), ("dst", [0, 3, 6])]:
        problem = Problem(graphs.small(), reducer, "div", ("edge", target)).tamed()
        problem.operands[1][isolated] = 0
        assert_derivatives(problem, order=3)


@pytest.mark.parametrize("reducer", ["max", "min"])
def test_ties_have_one_winner_in_every_mode(reducer):
    problem = Problem(graphs.small(), reducer, "mul", ("src", "edge"))
    problem.operands = [np.sign(x) for x in problem.operands]
    assert_derivatives(problem, order=2)


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_no_edges_and_no_features(kernel):
    assert_derivatives(Problem(graphs.Edges([], [], 3, 2), *kernel), order=2)
    assert_derivatives(Problem(graphs.small(), *kernel, [(0,), (0,)]), order=2)


def test_hessian_of_a_squared_sum():
    def loss(x):
        return ef.copy_reduce("sum", graphs.star(2).graph, "src", x).square().sum()

    x = torch.tensor([1.0, 2.0])
    assert_equal(torch.autograd.functional.jacobian(loss, x), [6, 6])
    assert_equal(torch.autograd.functional.hessian(loss, x), [[2, 2], [2, 2]])


@pytest.mark.parametrize("op", OPS[1:])
@pytest.mark.parametrize("reducer", REDUCERS)
def test_a_tangent_on_the_narrow_or_the_wide_operand_alone(reducer, op):
    problem = Problem(graphs.small(), reducer, op, ("src", "edge"), [(2, 3), (1, 3)])
    tensors = problem.tensors()
    left, right = directions(tensors)
    assert_match(problem, lambda f: tangent_of(f, tensors, (left, None)))
    assert_match(problem, lambda f: tangent_of(f, tensors, (None, right)))


def test_a_tangent_has_the_promoted_type():
    args = (graphs.small(), "sum", "add", ("src", "edge"))
    problem = Problem(*args, dtypes=["float16", "float32"])
    x, w = problem.tensors()
    out, tangent = tangent_of(problem, (x, w), (torch.ones_like(x), None))
    assert out.dtype == tangent.dtype == torch.float32
    assert_equal(tangent[:, 0], problem.graph.in_degrees())


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
class TestFunctionalTransforms:
    @pytest.fixture(autouse=True)
    def _problem(self, kernel):
        self.problem = Problem(graphs.small(), *kernel)
        self.inputs = tuple(map(to_torch, self.problem.operands))
        self.tangents = directions(self.inputs)

    def jvp(self, function):
        return lambda *inputs: torch.func.jvp(function, inputs, self.tangents)[1]

    def test_jvp(self):
        assert_match(
            self.problem, lambda f: torch.func.jvp(f, self.inputs, self.tangents)
        )

    def test_vjp(self):
        out, pullback = torch.func.vjp(self.problem, *self.inputs)
        self.problem.check_output(out)
        self.problem.check_gradients(pullback(to_torch(self.problem.upstream)))

    def test_forward_over_reverse(self):
        def compute(function):
            gradient = torch.func.grad(lambda *xs: function(*xs).sin().sum())
            return [self.jvp(gradient)(*self.inputs)]

        assert_match(self.problem, compute)

    def test_reverse_over_forward(self):
        def compute(function):
            slope = self.jvp(lambda *xs: function(*xs).sin().sum())
            return [torch.func.grad(slope)(*self.inputs)]

        assert_match(self.problem, compute)

    def test_forward_over_forward_is_right_or_raises(self):
        def compute(function):
            return self.jvp(self.jvp(lambda *xs: function(*xs).sin()))(*self.inputs)

        expected = compute(self.problem.dense)
        try:
            actual = compute(self.problem)
        except RuntimeError as error:
            assert "forward" in str(error).lower() or "jvp" in str(error)
        else:
            assert_close(actual, expected, self.problem.terms, roundings=ROUNDINGS)
