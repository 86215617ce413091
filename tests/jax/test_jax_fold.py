"""Folds under JAX's transforms, against the reference in PyTorch."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import edgefold as ef
import padded
from checking import raises
from dropout_mask import dropout_factors
from fold_generator import random_fold
from fold_layers import LAYERS
from fold_problems import GRAPHS, as_tuple, build, to_tensor

pytestmark = pytest.mark.usefixtures("x64")
each_layer = pytest.mark.parametrize("name", LAYERS)
GRAPH = build(GRAPHS["shuffled"])  # It has 11 nodes.
assert_close = functools.partial(np.testing.assert_allclose, rtol=1e-11, atol=1e-11)


def arguments(problem):
    lists = problem.arrays, problem.maps, problem.heads, problem.tangents
    return [tuple(map(jnp.asarray, arrays)) for arrays in lists]


def derivatives(layer, graph, arrays, maps, heads, tangents):
    """What `Problem.derivatives` returns, by forward mode over reverse mode."""

    def first(*arrays):
        values, pullback = jax.vjp(
            lambda *xs: as_tuple(layer.function(ef, graph, *xs, *maps)), *arrays
        )
        return values, pullback(heads)

    primals, slopes = jax.jvp(first, arrays, tangents)
    return dict(
        zip(("values", "gradients", "tangents", "hessian"), (*primals, *slopes))
    )


@pytest.mark.parametrize("name", ["pna", "gatv2_with_edges", "relational"])
def test_eagerly(name):
    problem = LAYERS[name].on("bipartite")
    found = derivatives(problem.layer, problem.graph, *arguments(problem))
    assert all(isinstance(x, jax.Array) for x in jax.tree.leaves(found))
    problem.check(found)


@each_layer
def test_one_trace_serves_every_graph_mask_and_map(name):
    traces = []

    @jax.jit
    def step(src, dst, mask, *rest):
        traces.append(name)
        graph = ef.Graph.from_edges(src, dst, (6, 5), mask=mask)
        return derivatives(LAYERS[name], graph, *rest)

    for seed in range(3):
        edges = padded.scattered(seed)
        problem = LAYERS[name].on(edges, seed=seed)
        problem.check(step(edges.src, edges.dst, edges.mask, *arguments(problem)))
    assert len(traces) == 1


@pytest.mark.parametrize("seed", range(10))
def test_random_folds_with_the_graph_as_an_argument(seed):
    problem = random_fold(seed)
    step = jax.jit(functools.partial(derivatives, problem.layer))
    problem.check(step(problem.graph, *arguments(problem)))


def loss(function, sin):
    return lambda *xs: sum(sin(y).sum() for y in function(*xs))


@pytest.mark.parametrize(
    ("name", "outer", "inner"),
    [
        ("gatv2_with_edges", jax.jacfwd, jax.jacrev),
        ("relational", jax.jacfwd, jax.jacrev),
        ("pna", jax.jacrev, jax.jacrev),
        ("edge_conv", jax.jacrev, jax.jacfwd),
        ("gated", jax.jacfwd, jax.jacfwd),
        ("transformer", jax.jacfwd, jax.jacfwd),
    ],
)
def test_hessians(name, outer, inner):
    problem = LAYERS[name].on("bipartite")
    last = len(problem.arrays) - 1
    found = jax.jit(outer(inner(loss(problem, jnp.sin)), (0, last)))(*problem.arrays)
    dense = torch.func.jacrev(
        torch.func.grad(loss(problem.dense, torch.sin)), (0, last)
    )
    for x, y in zip(found, dense(*map(to_tensor, problem.arrays)), strict=True):
        assert_close(x, y)


@each_layer
def test_vmap_of_gradients_over_the_last_array_and_the_maps(name):
    problem = LAYERS[name].on("bipartite")
    samples = [LAYERS[name].on("bipartite", seed=seed) for seed in range(3)]
    for sample in samples:
        sample.arrays[:-1] = problem.arrays[:-1]
    *fixed, _ = arguments(problem)[0]

    def step(x, maps):
        values, pullback = jax.vjp(
            lambda *xs: as_tuple(problem.layer.function(ef, problem.graph, *xs, *maps)),
            *fixed,
            x,
        )
        return {"values": values, "gradients": pullback(arguments(problem)[2])}

    assert problem.heads  # Drawn by PyTorch's reference, so not inside a trace.
    stacked = np.stack([sample.arrays[-1] for sample in samples], -1)
    maps = [np.stack(ids) for ids in zip(*[sample.maps for sample in samples])]
    found = jax.jit(jax.vmap(step, (-1, 0)))(stacked, maps)
    for i, sample in enumerate(samples):
        sample.check(jax.tree.map(lambda x, i=i: x[i], found))


def test_scan_cond_and_checkpoint():
    def layer(x):
        return ef.fold("mean", GRAPH, (ef.src(x) - ef.dst(x)).tanh())

    def plain(x):
        return ef.ops.copy_e_mean(GRAPH, jnp.tanh(ef.ops.u_sub_v(GRAPH, x, x)))

    def total(function, x):
        def body(x, is_used):
            return jax.lax.cond(is_used, function, jnp.cos, x), None

        return jax.lax.scan(body, x, jnp.array([True, False, True]))[0].sum()

    x = jnp.sin(jnp.arange(22.0)).reshape(11, 2)
    found, expected = (
        jax.value_and_grad(total, 1)(f, x) for f in (jax.checkpoint(layer), plain)
    )
    jax.tree.map(assert_close, found, expected)


def test_dropout_needs_a_seed_which_may_be_traced():
    x = jnp.ones((GRAPH.num_edges, 3))
    with raises(ValueError, "seed"):
        ef.edge(x).dropout(0.5)
    step = jax.vmap(lambda seed: ef.fold("none", GRAPH, ef.edge(x).dropout(0.5, seed)))
    seeds = jax.random.bits(jax.random.key(0), (2,))
    for mask, seed in zip(jax.jit(step)(seeds), seeds, strict=True):
        assert mask.tolist() == dropout_factors(int(seed), 0.5, *x.shape).tolist()


@pytest.mark.parametrize("mode", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_an_array_on_the_left(mode):
    def step(x, shared):
        return ef.fold("sum", GRAPH, shared - shared * ef.src(x))

    x, shared = jnp.arange(22.0).reshape(11, 2), jnp.array([2.0, 3.0])
    assert_close(mode(step)(x, shared), ef.ops.copy_u_sum(GRAPH, shared - shared * x))


def test_where_passes_no_nan():
    graph = ef.Graph.from_edges([0, 1], [0, 1], 2)

    def total(x):
        m = ef.src(x)
        return ef.fold("sum", graph, ef.where(m > 0, m.sqrt(), 0)).sum()

    x = jnp.array([4.0, -1.0])
    assert jax.grad(total)(x).tolist() == [0.25, 0]
    assert jax.jit(jax.hessian(total))(x).tolist() == [[-1 / 32, 0], [0, 0]]


def test_segment_mm_and_gather_mm_with_traced_ids():
    @jax.jit
    def both(a, b, lengths, ids):
        return ef.ops.segment_mm(a, b, lengths), ef.ops.gather_mm(a, b, idx_b=ids)

    a, b = np.arange(8.0).reshape(4, 2), np.arange(18.0).reshape(3, 2, 3)
    for lengths in [1, 0, 3], [2, 2, 0]:
        ids = np.repeat(np.arange(3), lengths)
        for out in both(a, b, np.array(lengths), ids):
            assert_close(out, np.einsum("nf,nfg->ng", a, b[ids]))


def test_mistakes():
    step = jax.jit(lambda x, ids: ef.fold("sum", GRAPH, ef.src(x, ids).exp()))
    with raises(ValueError, "map", 11, 10):
        step(jnp.ones(3), jnp.zeros(10, int))
    with pytest.raises(Exception, match="map.*77"):
        step(jnp.ones(3), jnp.full(11, 77)).block_until_ready()
    with raises(TypeError, "JAX", "NumPy"):
        ef.fold("sum", GRAPH, ef.src(jnp.ones(11)) + ef.dst(np.ones(11)))


@pytest.mark.parametrize("number", [0.5, 2])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_number_that_jit_traces_does_not_widen_the_type(dtype, number):
    graph = ef.Graph.from_edges([0, 1, 2], [2, 2, 0], 3)
    scaled = jax.jit(lambda x, scale: ef.fold("sum", graph, ef.src(x) * scale))
    out = scaled(jnp.array([1, 2, 4], dtype), number)
    assert out.dtype == dtype
    assert out.tolist() == [4 * number, 0, 3 * number]
