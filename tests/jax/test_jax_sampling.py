"""sample_neighbors on JAX's arrays."""

import jax
import jax.numpy as jnp
import pytest

import edgefold as ef


@pytest.fixture
def graph():
    return ef.Graph.from_edges([1, 2, 0], [0, 0, 2], 3)


def test_blocks_go_into_a_jitted_function(graph):
    seed = jax.random.bits(jax.random.key(0))
    (block,) = ef.sample_neighbors(graph, jnp.array([0]), [2], seed=seed)
    assert isinstance(block.edge_ids, jax.Array)
    total = jax.jit(lambda block, x: ef.ops.copy_u_sum(block.graph, x[block.src_ids]))
    assert total(block, jnp.array([1.0, 2.0, 4.0])).tolist() == [6]


def test_it_needs_a_seed_and_concrete_ids(graph):
    with pytest.raises(ValueError, match="seed must be given"):
        ef.sample_neighbors(graph, jnp.array([0]), [2])
    with pytest.raises(TypeError, match="cannot be traced by JAX"):
        jax.jit(lambda x: ef.sample_neighbors(graph, x, [2], seed=0))(jnp.array([0]))
