"""`ef.Function` in JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import grad, jacfwd, jacrev, jit, vmap

import edgefold as ef
import graphs
from support import assert_equal, raises
from user_functions import Cube, Ratio, Reversal, Spread

A, B = np.array([1.0, 2.0, -3.0]), np.array([2.0, 4.0, 0.5])


def scanned(f):
    return lambda x: jax.lax.scan(lambda y, _: (f(y), None), x, length=2)[0]


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(
    "transform",
    [
        jit,
        jacrev,
        jacfwd,
        jax.hessian,
        lambda f: jacrev(jacrev(f)),
        lambda f: jacrev(jacfwd(f)),
        lambda f: jit(jacfwd(jacfwd(f))),
        lambda f: vmap(grad(f)),
        lambda f: jacrev(vmap(jit(f))),
        lambda f: jax.hessian(scanned(jax.checkpoint(f))),
    ],
)
def test_transforms(transform):
    x = jnp.array(A)
    np.testing.assert_allclose(
        transform(lambda x: Ratio()(Cube()(x), x + 70))(x),
        transform(lambda x: x**3 / (x + 70))(x),
        rtol=1e-12,
    )


def test_the_rule_is_what_runs_in_both_modes():
    a, b = jnp.array(A), jnp.array(B)
    assert_equal(jax.vjp(Reversal(2), a, b)[1](b), [-2 * B, 0 * B])
    assert_equal(jax.jvp(Reversal(2), (a, b), (b, a))[1], -2 * B)


def test_a_rule_that_is_not_linear_works_in_reverse_mode():
    class Clip(ef.Function):
        def forward(self, x):
            return x

        def backward(self, inputs, output, grad):
            return (grad.clip(-1, 1),)

    assert_equal(jit(grad(lambda x: (Clip()(x) * B).sum()))(jnp.array(A)), [1, 1, 0.5])


def test_a_function_made_of_kernels_on_a_traced_graph():
    graph = graphs.small().graph
    gradient = jit(grad(lambda x, graph: Spread(graph)(x).sum()))
    assert_equal(gradient(jnp.ones(9), graph), graph.out_degrees())


def test_types():
    a, b = jnp.array(A, jnp.bfloat16), jnp.array(B)
    gradients = grad(lambda a, b: Ratio()(a, b).sum(), (0, 1))(a, b)
    assert [g.dtype for g in gradients] == [jnp.bfloat16, jnp.float32]
    with raises(TypeError, "int32"):
        Cube()(jnp.arange(3))


@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize("inner", [jacfwd, jacrev])
def test_a_constant_inputs_gradient_may_be_nan(outer, inner):
    class Power(ef.Function):
        def forward(self, x, y):
            return x**y

        def backward(self, inputs, output, grad):
            x, y = inputs
            return grad * y * x ** (y - 1), grad * output * jnp.log(x)

    def square(x):
        return Power()(x, jnp.array(2.0))

    assert inner(square)(jnp.array(-3.0)) == -6
    assert outer(inner(lambda x: square(x) ** 2))(jnp.array(-3.0)) == 108


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: grad(jit(f)),
        lambda f: jit(jacfwd(f)),
        lambda f: jit(grad(jax.checkpoint(f))),
        lambda f: jit(jacrev(jit(f))),
    ],
)
def test_traced_attributes_outlive_their_trace(transform):
    graph = graphs.small().graph
    gradient = transform(lambda x, graph: Spread(graph)(x).sum())
    assert_equal(gradient(jnp.ones(9), graph), graph.out_degrees())


def test_a_mapped_attribute():
    mapped = vmap(lambda x, scale: Reversal(scale)(x, x))
    assert_equal(grad(lambda x: mapped(x, jnp.array(B)).sum())(jnp.array(A)), -B)
