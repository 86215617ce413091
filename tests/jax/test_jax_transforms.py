"""Every transform of JAX, against dense references."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax import grad, jit, vmap

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name
from support import DTYPES, assert_equal, raises, to_torch

pytestmark = pytest.mark.usefixtures("x64")


@pytest.fixture(params=KERNELS, ids=kernel_name)
def problem(request):
    shapes = ((2, 3), (2, 3) if request.param[1] == "dot" else (2, 1))
    return Problem(graphs.small(), *request.param, shapes)


def inputs_of(problem):
    return tuple(map(jnp.asarray, problem.operands))


def assert_close(actual, expected):
    actual, expected = jax.tree.leaves(actual), jax.tree.leaves(expected)
    assert len(actual) == len(expected) > 0
    for a, b in zip(actual, expected):
        np.testing.assert_allclose(a, np.asarray(b), rtol=1e-9, atol=1e-10, strict=True)


def check(problem, function):
    out, pullback = jax.vjp(function, *inputs_of(problem))
    assert isinstance(out, jax.Array)
    problem.check_output(np.asarray(out))
    problem.check_gradients([*map(np.asarray, pullback(jnp.asarray(problem.upstream)))])


@pytest.mark.parametrize(
    "wrap", [lambda f: f, jit, jax.checkpoint], ids=["eager", "jit", "remat"]
)
def test_value_and_gradient(problem, wrap):
    check(problem, wrap(lambda *xs: problem(*xs)))


@pytest.mark.parametrize("dtypes", [(t, t) for t in DTYPES] + [("bfloat16", "float32")])
def test_types(dtypes):
    problem = Problem(
        graphs.hubs(), "mean", "mul", ("src", "edge"), ((19,), ()), dtypes
    )
    check(problem, problem)
    check(problem, jit(lambda *xs: problem(*xs)))


def test_jvp(problem):
    tangents = [np.flip(x).copy() for x in problem.operands]
    as_torch = [tuple(map(to_torch, xs)) for xs in (problem.operands, tangents)]
    push = jit(lambda xs, ts: jax.jvp(problem, xs, ts))
    assert_close(
        push(inputs_of(problem), tuple(tangents)),
        torch.func.jvp(problem.dense, *as_torch),
    )


def test_hessians_agree_with_pytorch_and_a_dense_reference(problem):
    every, tensors = (
        tuple(range(len(problem.operands))),
        [*map(to_torch, problem.operands)],
    )
    ours, dense = (
        torch.func.hessian(lambda *xs, f=f: f(*xs).sin().sum(), every)(*tensors)
        for f in (problem, problem.dense)
    )
    hessian = jit(jax.hessian(lambda *xs: jnp.sin(problem(*xs)).sum(), every))
    assert_close(hessian(*inputs_of(problem)), dense)
    assert_close(hessian(*inputs_of(problem)), ours)


@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize("inner", [jax.jacfwd, jax.jacrev])
def test_third_derivative_of_prod(outer, inner):
    graph = ef.Graph.from_edges([0, 0, 0, 0], [0, 0, 0, 0], 1)
    w = jnp.array([2.0, 0.0, 3.0, 5.0])
    ours = outer(inner(grad(lambda w: ef.copy_reduce("prod", graph, "edge", w)[0])))
    assert_close(
        ours(w), jax.jacfwd(jax.hessian(lambda w: w[0] * w[1] * w[2] * w[3]))(w)
    )


@pytest.mark.parametrize("dims", [(0, 0), (2, None), (-1, 1)], ids=str)
def test_vmap(problem, dims):
    inputs = inputs_of(problem)
    dims = dims[: len(inputs)]
    samples = [
        [x if dim is None else jnp.roll(x, i, 0) for x, dim in zip(inputs, dims)]
        for i in range(3)
    ]
    stacked = [
        xs[0] if d is None else jnp.stack(xs, d) for xs, d in zip(zip(*samples), dims)
    ]
    function = jax.value_and_grad(lambda *xs: jnp.sin(problem(*xs)).sum())
    expected = [jnp.stack(ys) for ys in zip(*(function(*sample) for sample in samples))]
    assert_close(jit(vmap(function, dims))(*stacked), expected)


def test_hessian_under_jit_and_vmap():
    graph = ef.Graph.from_edges([0, 0], [0, 0], 1)

    def loss(w):
        return ef.copy_reduce("sum", graph, "edge", w)[0] ** 2

    w = jnp.array([[1.0, 2.0]] * 3)
    assert_equal(jit(vmap(grad(loss)))(w), [[6, 6]] * 3)
    assert_equal(jit(vmap(jax.hessian(loss)))(w), np.full((3, 2, 2), 2))


@pytest.mark.parametrize("reducer", ["sum", "max", "prod"])
def test_scan_and_cond_under_checkpoint(reducer):
    edges = graphs.with_degrees([2, 0, 3, 1], num_src=4)
    x = jnp.linspace(0.5, 1.5, 8).reshape(4, 2)

    def layer(x, _=None):
        return jnp.cos(ef.copy_reduce(reducer, edges.graph, "src", x)), None

    def scanned(x):
        step = jax.checkpoint(
            lambda x, on: jax.lax.cond(on, layer, lambda x: (x, None), x)
        )
        return jax.lax.scan(step, x, jnp.array([True, False, True]))[0].sum()

    def unrolled(x):
        return layer(layer(x)[0])[0].sum()

    assert_close(jit(jax.hessian(scanned))(x), jax.hessian(unrolled)(x))


def test_linear_transpose():
    graph, ones = graphs.small().graph, jnp.ones(9)
    transpose = jax.linear_transpose(
        lambda x: ef.copy_reduce("sum", graph, "src", x), ones
    )
    assert_equal(transpose(jnp.ones(7))[0], graph.out_degrees())
    with raises(NotImplementedError, "linear"):
        jax.linear_transpose(lambda x: ef.copy_reduce("max", graph, "src", x), ones)(
            jnp.ones(7)
        )


@pytest.mark.parametrize("shape", [(9, 0), (9, 2, 0)])
def test_no_features(shape):
    gradient = jit(
        grad(lambda x: ef.copy_reduce("max", graphs.small().graph, "u", x).sum())
    )
    assert gradient(jnp.ones(shape)).shape == shape


def test_the_same_bits_as_numpy_on_many_threads():
    problem = Problem(
        graphs.large(), "sum", "mul", ("src", "edge"), ((47,), ()), ["float32"] * 2
    )
    out = jit(lambda *xs: problem(*xs))(*inputs_of(problem))
    assert np.asarray(out).tobytes() == problem().tobytes()


def test_no_host_callback():
    function = jit(
        grad(lambda x: ef.copy_reduce("max", graphs.small().graph, "u", x).sum())
    )
    program = function.lower(jnp.ones(9)).as_text()
    assert program.count("custom_call @edgefold") == 2
    assert "callback" not in program


def test_errors():
    graph, x = graphs.small().graph, jnp.ones(9)
    for wrap in (lambda f: f, jit):
        with raises(ValueError, "data", 9, 8):
            wrap(lambda x: ef.copy_reduce("sum", graph, "src", x))(x[:8])
        with raises(ValueError, "out", "JAX"):
            wrap(lambda x: ef.copy_reduce("sum", graph, "src", x, out=jnp.ones(7)))(x)
        with raises(TypeError, "JAX", "NumPy"):
            wrap(
                lambda x: ef.binary_reduce("sum", "add", graph, "u", "u", x, np.ones(9))
            )(x)
    with raises(ValueError, "out"):
        ef.copy_reduce("sum", graph, "src", ef.asarray(x), out=ef.asarray(jnp.ones(7)))


def test_a_result_can_be_donated():
    out = ef.copy_reduce("sum", graphs.small().graph, "src", jnp.ones(9))
    assert_equal(
        jit(lambda y: y + 1, donate_argnums=0)(out),
        graphs.small().graph.in_degrees() + 1,
    )
