"""The attentions and the softmax in JAX, against PyTorch's dense reference."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax import jacfwd, jacrev, jit, vmap

import graphs
from attention_problems import KINDS, SEED, Attention, dense_softmax
from edgefold._ops.softmax import softmax
from support import assert_equal, raises


def assert_close(actual, expected):
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b.numpy(), rtol=1e-9, atol=1e-10, strict=True)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "wrap", [lambda f: f, jit, jax.checkpoint], ids=["eager", "jit", "remat"]
)
def test_value_and_gradient(kind, wrap):
    problem = Attention(graphs.small(), kind, dropout=0.3)
    function = wrap(lambda graph, seed, *xs: problem(*xs, graph=graph, seed=seed))
    out, pullback = jax.vjp(
        lambda *xs: function(problem.edges.graph, SEED, *xs),
        *map(jnp.asarray, problem.inputs),
    )
    problem.check([out, *pullback(jnp.asarray(problem.upstream))])


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize("inner", [jacfwd, jacrev])
def test_second_derivatives(kind, outer, inner):
    problem = Attention(
        graphs.with_degrees([3, 0, 2], num_src=3), kind, 2, 2, 1, dropout=0.3
    )
    every = tuple(range(len(problem.inputs)))
    ours = outer(inner(lambda *xs: jnp.sin(problem(*xs)).sum(), every), every)
    dense = torch.func.hessian(lambda *xs: problem.dense(*xs).sin().sum(), every)
    assert_close(jit(ours)(*problem.inputs), dense(*problem.tensors()))


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize("inner", [jacfwd, jacrev])
def test_second_derivatives_of_softmax(outer, inner):
    edges, logits = graphs.small(), np.linspace(-2, 2, 17)
    dense = torch.func.hessian(lambda x: dense_softmax(edges, x).sum(0))
    ours = jit(outer(inner(lambda x: softmax(edges.graph, x))))
    assert_close(ours(logits), dense(torch.from_numpy(logits)))


def test_a_gradient_is_two_fused_calls():
    problem = Attention(graphs.small(), "gatv2", dtype="float32")
    gradient = jit(jax.grad(lambda *xs: problem(*xs).sum(), (0, 1, 2, 4)))
    assert gradient.lower(*problem.inputs).as_text().count("custom_call @edgefold") == 2


def test_seeds():
    problem = Attention(graphs.small(), "gat", dtype="float32", dropout=0.5)
    inputs = [*map(jnp.asarray, problem.inputs)]
    seeds = jax.random.bits(jax.random.key(0), (3,))
    outs = jit(vmap(lambda seed: problem(*inputs, seed=seed)))(seeds)
    for out, seed in zip(outs, seeds):
        assert_equal(out, problem(*problem.inputs, seed=int(seed)))
    assert_equal(problem(*inputs, seed=2**50), problem(*problem.inputs, seed=2**50))
    with raises(ValueError, "seed", "JAX"):
        problem(*inputs, seed=None)
    with raises(TypeError, "seed"):
        problem(*inputs, seed=jax.random.key(0))
