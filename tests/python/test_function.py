"""`ef.Function` in NumPy and in PyTorch."""

import numpy as np
import pytest
import torch
from torch.func import grad, hessian, jacfwd, jacrev, vmap

import edgefold as ef
import graphs
from support import assert_equal, raises
from user_functions import Cube, Ratio, Reversal, Spread

A, B = np.array([1.0, 2.0, -3.0]), np.array([2.0, 4.0, 0.5])


def tensors(*arrays):
    return [torch.tensor(x, requires_grad=True) for x in arrays]


@pytest.mark.parametrize("convert", [np.array, ef.asarray])
def test_vjp(convert):
    x = convert(A)
    out, pullback = ef.vjp(Cube(), x)
    (dx,) = pullback(convert(B))
    assert type(out) is type(dx) is type(Cube()(x)) is type(x)
    assert_equal(out, A**3)
    assert_equal(dx, 3 * A**2 * B)


def test_none_is_a_zero_gradient():
    assert_equal(ef.vjp(Reversal(2), A, B)[1](B), [-2 * B, 0 * B])
    a, b = tensors(A, B)
    Reversal(2)(a, b).backward(torch.tensor(B))
    assert_equal(a.grad, -2 * B)
    assert b.grad is None


def test_a_function_chains_with_the_kernels():
    graph = ef.Graph.from_edges([0, 1, 2], [1, 1, 0], 3)
    _, pullback = ef.vjp(lambda x: Cube()(Spread(graph)(x)), A)
    assert_equal(pullback(np.ones(3))[0], [27, 27, 27])


def test_a_scalar_result():
    class Total(ef.Function):
        def forward(self, x):
            return x.sum()

        def backward(self, inputs, output, grad):
            return (grad + 0 * inputs[0],)

    out, pullback = ef.vjp(Total(), B)
    assert out == 6.5
    assert_equal(pullback(np.float64(2))[0], [2, 2, 2])


def test_a_gradient_has_its_inputs_type():
    a = A.astype(np.float32)
    assert [g.dtype for g in ef.vjp(Ratio(), a, B)[1](B)] == [np.float32, np.float64]


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (Cube(), [A]),
        (Ratio(), [A, B]),
        (Spread(graphs.small().graph), [np.arange(9.0)]),
    ],
)
def test_torch_first_and_second_order_in_both_modes(function, inputs):
    inputs = tensors(*inputs)
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True)


@pytest.mark.parametrize(
    "transform",
    [
        jacrev,
        jacfwd,
        hessian,
        lambda f: jacrev(jacrev(f)),
        lambda f: jacrev(jacfwd(f)),
        vmap,
        lambda f: vmap(grad(f)),
    ],
)
def test_torch_func(transform):
    a, b = torch.tensor(A), torch.tensor(B)
    torch.testing.assert_close(
        transform(lambda x: Ratio()(Cube()(x), x + 7))(a + b),
        transform(lambda x: x**3 / (x + 7))(a + b),
    )


def test_forward_mode_transposes_the_rule():
    a, b = torch.tensor(A), torch.tensor(B)
    assert_equal(torch.func.jvp(Reversal(2), (a, b), (b, a))[1], -2 * B)


@pytest.mark.parametrize("name", ["jvp", "vmap"])
def test_reserved_names(name):
    with raises(TypeError, name, "reserved"):
        type("Mine", (Cube,), {name: lambda self: None})


def test_bad_arguments():
    with raises(TypeError, "Cube"):
        Cube()()
    with raises(TypeError, "int64"):
        Cube()(np.arange(3))
    with raises(TypeError, "complex128"):
        Cube()(A * 1j)
    with raises(TypeError, "list"):
        Cube()([1.0])
    with raises(TypeError, "NumPy", "PyTorch"):
        Ratio()(A, torch.tensor(B))


@pytest.mark.parametrize(
    ("rule", "error", "word"),
    [
        (lambda g: g, TypeError, "tuple"),
        (lambda g: (g, g), ValueError, "2"),
        (lambda g: (g[:1],), ValueError, "shape"),
        (lambda g: ([1.0, 2.0, 3.0],), TypeError, "list"),
    ],
)
def test_bad_rules(rule, error, word):
    broken = type("Broken", (Cube,), {"backward": lambda self, xs, y, g: rule(g)})()
    with raises(error, "Broken.backward", word):
        ef.vjp(broken, A)[1](B)
    with raises(error, "Broken.backward", word):
        broken(*tensors(A)).sum().backward()


def test_forward_returns_one_array():
    broken = type("Broken", (Cube,), {"forward": lambda self, x: (x, x)})()
    with raises(TypeError, "Broken.forward", "tuple"):
        broken(A)
