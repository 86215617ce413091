"""The collectives and partitions under JAX's transforms."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from ranks import LAST, RANK, SIZE, assert_close, chain_edges, random_graph, shares

import edgefold as ef
from edgefold import mpi

jax.config.update("jax_num_cpu_devices", 2)
MODES = pytest.mark.parametrize("mode", [lambda f: f, jax.jit], ids=["eager", "jit"])


@MODES
def test_types(mode):
    types = ["bool", "int8", "float16", "bfloat16", "float32", "complex64"]
    values = [[x.astype(t) for x in shares((3,), "int8")] for t in types]
    results = mode(lambda xs: [*map(mpi.allreduce, xs)])(
        [jnp.asarray(xs[RANK]) for xs in values]
    )
    assert [y.dtype.name for y in results] == ["int32", *types[1:]]
    for y, xs in zip(results, values):
        assert_close(y.astype("complex64"), sum(x.astype("complex64") for x in xs))


def test_an_array_is_never_written():
    x = jnp.ones(3)
    assert_close(mpi.sum_inplace(x), [SIZE] * 3)
    assert_close(x, [1] * 3)
    with pytest.raises(ValueError, match="read-only"):
        mpi.sum(jnp.ones((2, 3)), 0, out=x)


def test_statistics_when_only_one_rank_traces_again():
    @jax.jit
    def statistics(x):
        return mpi.sum(x, 0), mpi.mean(x), mpi.var(x, 0), mpi.total_size(x, 0)

    for rows in (0, 2):
        xs = shares(lambda rank, rows=rows: (rows if rank else 3, 2), "float32")
        whole = np.concatenate(xs)
        expected = whole.sum(0), whole.mean(), whole.var(0), len(whole)
        for actual, wanted in zip(statistics(xs[RANK]), expected):
            assert_close(actual, wanted, 1e-5)


def test_a_result_that_only_rank_0_uses():
    @jax.jit
    def step(x):
        total = mpi.allreduce(x)
        return total if RANK == 0 else x

    assert step(1.0) == (SIZE if RANK == 0 else 1)


def test_program_order_is_kept():
    @jax.jit
    def step(big, x):
        slow = (big @ big @ big)[0, 0]
        first = mpi.allreduce(slow if RANK == 0 else x)
        return first, mpi.allreduce(jnp.stack([x, x if RANK == 0 else slow]))

    big = jnp.eye(400)
    for _ in range(5):
        first, second = step(big, jnp.float32(1))
        assert mpi.allreduce(2) == 2 * SIZE  # While that may still be running.
        assert (first, second.tolist()) == (SIZE, [SIZE] * 2)


@MODES
def test_derivatives_and_control_flow(mode):
    def loss(x):
        def body(carry, _):
            return jax.checkpoint(lambda y: mpi.allreduce(y * x, "mean"))(carry), None

        return jax.lax.scan(body, 1.0, length=3)[0]

    def everything(x):
        tangent = jax.jvp(mpi.allreduce, (x,), (x,))[1]
        batch = jax.vmap(mpi.allreduce)(jnp.stack([x, 2 * x]))
        to_root = jax.grad(lambda y: mpi.broadcast({"y": y, "z": None}, LAST)["y"])(x)
        return jax.grad(loss)(x), tangent, batch, to_root

    gradient, tangent, batch, to_root = mode(everything)(jnp.float32(RANK + 1))
    total = SIZE * (SIZE + 1) / 2
    assert_close(gradient, 3 * (total / SIZE) ** 2, 1e-6)
    assert (tangent, batch.tolist()) == (total, [total, 2 * total])
    assert to_root == (SIZE if RANK == LAST else 0)


@MODES
def test_gradient_trees(mode):
    xs = shares((2, 3), "float32")
    tree = {"w": jnp.asarray(xs[RANK]), "b": (jnp.float16(60000), None)}
    reduce = mode(lambda tree, weight: mpi.allreduce_gradients(tree, weight=weight))
    result = reduce(tree, RANK + 2)
    assert_close(result["w"], np.average(xs, 0, np.arange(SIZE) + 2), 1e-6)
    assert result["b"] == (60000, None) and result["b"][0].dtype == jnp.float16


def test_a_disagreement_under_jit_raises_and_passes():
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="same call"):
        jax.jit(mpi.allreduce)(jnp.ones(RANK + 1)).block_until_ready()
    assert jax.jit(mpi.allreduce)(1.0) == SIZE


def test_arrays_on_another_device():
    """They take the path of a GPU's arrays."""
    device, xs = jax.devices("cpu")[1], shares((3,), "float32")
    x = jax.device_put(xs[RANK], device)
    whole = ef.Graph.from_edges(*chain_edges(), 36)
    part = mpi.partition(whole)
    ones = jax.device_put(np.ones(part.num_dst, "float32"), device)
    for actual, expected in [
        (mpi.allreduce(x), sum(xs)),
        (mpi.var(x), np.var(xs)),
        (mpi.allreduce_gradients([x])[0], np.mean(xs, 0)),
        (jax.grad(lambda y: mpi.allreduce(y) @ x)(x), sum(xs)),
        (ef.ops.copy_u_sum(part, ones), part.in_degrees()),
        (ef.ops.copy_u_max(part, ones), ones),
    ]:
        assert actual.devices() == {device}
        assert_close(actual, expected, 1e-6)
    with pytest.raises(ValueError, match="^every rank must make the same call"):
        mpi.allreduce(x[RANK:])


@pytest.mark.parametrize("nodes", [23, 1])
def test_a_partition_as_an_argument_and_as_a_constant(nodes):
    def loss(x, g):
        x = x * (1 + g.out_degrees(like=x)[:, None, None]) / 8
        x = ef.gat_attention(g, x[..., 0], x[..., 1], x)
        return jnp.square(ef.ops.copy_u_max(g, x)).sum()

    whole = random_graph() if nodes > 1 else ef.Graph.from_edges([0], [0], 1)
    part = mpi.partition(whole)
    x = np.random.default_rng(0).normal(size=(nodes, 2, 3)).astype("float32")
    expected = jax.jit(jax.grad(loss))(x, whole)[part.node_ids]
    own = jnp.asarray(x[part.node_ids])
    assert_close(jax.jit(jax.grad(loss))(own, part), expected, 1e-5)
    batched = jax.jit(jax.vmap(jax.grad(functools.partial(loss, g=part))))
    assert_close(batched(jnp.stack([own, own]))[1], expected, 1e-5)


def test_weights_of_an_overlapped_sum_can_be_differentiated_after_all(monkeypatch):
    def derivatives(g, x, w):
        def loss(x, w):
            return jnp.square(ef.ops.u_mul_e_sum(g, x, w)).sum()

        def norm(x, w):
            return sum(map(jnp.sum, map(jnp.square, jax.grad(loss, (0, 1))(x, w))))

        return jax.grad(norm, (0, 1))(x, w)

    monkeypatch.setattr("edgefold.mpi._local_part._is_constant", lambda _: True)
    whole = ef.Graph.from_edges(*chain_edges(), 36)
    part, rng = mpi.partition(whole), np.random.default_rng(0)
    x, w = (rng.random((n, 2), "float32") for n in (36, whole.num_edges))
    dx, dw = jax.jit(derivatives)(whole, x, w)
    own = jax.jit(derivatives)(part, x[part.node_ids], w[part.edge_ids])
    assert_close(own[0], dx[part.node_ids], 1e-5)
    assert_close(own[1], dw[part.edge_ids], 1e-5)


def test_a_softmax_over_some_of_a_partitions_edges():
    part = mpi.partition(random_graph())
    eids = np.arange(0, part.num_edges, 2)
    logits = np.random.default_rng(0).normal(size=len(eids)).astype("float32")
    expected = ef.ops.edge_softmax(part, logits, eids)
    assert_close(jax.jit(ef.ops.edge_softmax)(part, logits, eids), expected, 1e-6)


@MODES
def test_a_fold_with_a_map_of_edges(mode):
    def loss(x, matrices, g, types):
        hidden = (ef.src(x) - ef.dst(x)) @ ef.edge(matrices, map=types)
        out = ef.fold("sum", g, hidden.edge_softmax() * ef.src(x).sin())
        return (out * out).sum(), out

    whole = random_graph()
    part, types = mpi.partition(whole), jnp.arange(whole.num_edges) % 3
    x = jnp.cos(jnp.arange(46.0)).reshape(23, 2)
    matrices = jnp.sin(jnp.arange(12.0)).reshape(3, 2, 2)
    step = jax.grad(loss, (0, 1), has_aux=True)
    (dx, dw), expected = step(x, matrices, whole, types)
    on_part = mode(lambda x, matrices, types: step(x, matrices, part, types))
    (own_dx, own_dw), actual = on_part(x[part.node_ids], matrices, types[part.edge_ids])
    assert_close(actual, expected[part.node_ids], 1e-5)
    assert_close(own_dx, dx[part.node_ids], 1e-5)
    assert_close(mpi.allreduce(own_dw), dw, 1e-5)
