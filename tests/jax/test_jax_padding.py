"""Graphs with a mask in JAX, where the mask is traced."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import edgefold as ef
import padded
from checking import raises


def step_of(case, traces):
    def step(edge_index, mask, operands, maps, head):
        traces.append(case.name)
        graph = ef.Graph.from_edge_index(edge_index, (6, 5), mask=mask)
        out, pullback = jax.vjp(lambda *xs: case.op(graph, *xs, **maps), *operands)
        return [out, *pullback(head)]

    return step


def check(case, edges, step, seed=0):
    def run(*rest):
        ends = np.stack([edges.src, edges.dst])
        return step(*jax.tree.map(jnp.asarray, (ends, edges.mask, *rest)))

    case.check(edges, run, seed)


@pytest.mark.parametrize("case", padded.FEW, ids=padded.name_of)
def test_eagerly_and_with_one_trace_for_every_mask(case, x64):
    check(case, padded.scattered(), step_of(case, []))
    traces = []
    step = jax.jit(step_of(case, traces))
    for seed in range(3):
        check(case, padded.scattered(seed), step, seed)
    assert len(traces) == 1


def test_a_padded_graph_as_an_argument_shares_a_plain_one_s_program():
    traces = []

    @jax.jit
    def copy(graph, w):
        traces.append(graph.num_nodes)
        return ef.ops.copy_e(graph, w)

    for mask, expected in (None, [1, 1]), ([False, True], [0, 1]):
        graph = ef.Graph.from_edges([0, 1], [1, 2], 3, mask=mask)
        assert copy(graph, jnp.ones(2)).tolist() == expected
    assert traces == [3]


def test_derived_graphs_when_only_the_mask_is_traced():
    edges = padded.scattered(counts=(5, 5))

    @jax.jit
    def derive(mask):
        looped = ef.Graph.from_edges(
            edges.src, edges.dst, 5, mask=mask
        ).add_self_loops()
        return looped, looped.edges(like=mask), *looped.reverse().sort_edges()

    looped, ends, ordered, perm = derive(edges.mask)
    expected = padded.with_loops(edges)
    padded.check_structure(looped, expected)
    assert [ids.tolist() for ids in ends] == expected.ends()
    expected, expected_perm = padded.sorted_of(padded.reversed_of(expected))
    padded.check_structure(ordered, expected)
    assert perm.tolist() == expected_perm


def test_vmap_over_masks():
    def total(mask, w):
        graph = ef.Graph.from_edge_index([[0, 1, 1], [1, 1, 0]], 2, mask=mask)
        return ef.ops.copy_e_sum(graph, w)

    masks = jnp.array([[1, 1, 1], [0, 1, 0], [0, 0, 0]], bool)
    sums = jax.vmap(total, (0, None))(masks, jnp.array([1.0, 2, 4]))
    assert sums.tolist() == [[4, 3], [0, 2], [0, 0]]


def test_mistakes_are_found_while_tracing():
    def trace(edge_index, mask, num_nodes=2):
        jax.make_jaxpr(
            lambda e, m: ef.Graph.from_edge_index(e, num_nodes, mask=m).add_self_loops()
        )(edge_index, mask)

    edge_index, mask = jnp.zeros((2, 3), int), jnp.ones(3, bool)
    with raises(ValueError, "mask", "(3,)", "(2,)"):
        trace(edge_index, mask[:2])
    with raises(TypeError, "mask", "booleans", "int32"):
        trace(edge_index, mask.astype("int32"))
    with raises(ValueError, "edge_index", "(3, 2)"):
        trace(edge_index.T, mask)
    with raises(ValueError, "bipartite", 2, 4):
        trace(edge_index, mask, (2, 4))
