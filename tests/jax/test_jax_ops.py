"""`ef.ops` in JAX, with the graph, the segment lengths and the edge ids traced."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import jit, vmap

import graphs
from edgefold import ops
from op_cases import CASES, EIDS, FEW, assert_same, upstream
from support import assert_equal, raises

pytestmark = pytest.mark.usefixtures("x64")
RUN_TIME_ERRORS = (jax.errors.JaxRuntimeError, ValueError)


def evaluate(case, structure, operands):
    out, pullback = jax.vjp(functools.partial(case.call, ops, structure), *operands)
    return out, *pullback(jnp.asarray(upstream(out.shape)))


@pytest.mark.parametrize("name", [n for n in CASES if not n.startswith("gs")])
def test_every_name(name):
    case = CASES[name]
    for shapes in (case.shapes[0], case.shapes[-1]):
        operands = case.operands(shapes)
        results = evaluate(case, case.structure, [*map(jnp.asarray, operands)])
        assert_same(results, case.expected(operands), shapes)


@pytest.mark.parametrize("name", FEW)
def test_jit_and_vmap(name):
    case = CASES[name]
    operands = case.operands(case.shapes[-1])
    samples = [[scale * x for x in operands] for scale in (1.0, -2.0)]
    expected = [np.stack(x) for x in zip(*map(case.expected, samples))]
    stacked = [jnp.stack(x) for x in zip(*samples)]
    mapped = vmap(functools.partial(evaluate, case), (None, 0))
    assert_same(jit(mapped)(case.structure, stacked), expected)
    assert_same(jit(lambda x: mapped(case.structure, x))(stacked), expected)


def test_each_sample_has_its_own_lengths_and_ids():
    graph, x = graphs.small().graph, jnp.arange(8.0)
    lengths = jnp.array([[8, 0], [3, 5]])
    assert_equal(vmap(ops.segment_reduce, (0, None))(lengths, x), [[28, 0], [3, 25]])
    eids = np.stack([EIDS, EIDS[::-1]])
    softmax = functools.partial(ops.edge_softmax, graph, x)
    assert_equal(jit(vmap(softmax))(eids), np.stack([*map(softmax, eids)]))
    traced_graph = jit(lambda g: ops.edge_softmax(g, x, EIDS.tolist()))
    assert_equal(traced_graph(graph), softmax(EIDS))


def test_new_lengths_do_not_recompile():
    function = jit(lambda seglen, x: ops.segment_reduce(seglen, x))
    for i in range(5):
        assert_equal(function(jnp.array([i, 4 - i]), jnp.ones(4)), [i, 4 - i])
    assert function._cache_size() == 1


@pytest.mark.parametrize(
    ("function", "ids", "words"),
    [
        (ops.segment_reduce, [3, -1], ("seglen[1]", "negative", -1)),
        (ops.segment_softmax, [3, 1], ("seglen", "add up", 2, 4)),
        (
            lambda eids, x: ops.edge_softmax(graphs.small().graph, x, eids),
            [0, 99],
            ("eids[1]", 17, 99),
        ),
    ],
)
def test_traced_ids_are_checked_when_the_program_runs(function, ids, words):
    with raises(RUN_TIME_ERRORS, *words):
        jit(function)(jnp.array(ids), jnp.ones(2)).block_until_ready()


def test_shapes_are_checked_while_tracing():
    graph = graphs.small().graph
    with raises(ValueError, "y", 17, 3):
        jit(ops.u_mul_e_sum).lower(graph, jnp.ones(9), jnp.ones(3))
    with raises(ValueError, "seglen", "1-D"):
        jit(ops.segment_reduce).lower(jnp.array([[2]]), jnp.ones(2))
