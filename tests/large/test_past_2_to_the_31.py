"""Arrays of more than 2^31 elements, every one of them checked. It needs 14 GB."""

import numpy as np
import pytest

import edgefold as ef

NODES, WIDTH, PERIOD = 2**23 + 3, 256, 251
PATTERN = (np.arange(PERIOD)[:, None] + np.arange(WIDTH)) % 13


@pytest.fixture(scope="module")
def ring():
    """Each node has an edge from the one before it, in a shuffled order."""
    dst = np.random.default_rng(0).permutation(NODES)
    return ef.Graph.from_edges((dst - 1) % NODES, dst, NODES)


@pytest.fixture(scope="module")
def x():
    values = PATTERN.astype(np.float16)[np.arange(NODES) % PERIOD]
    assert values.size > 2**31
    return values


def assert_rows(actual, table, nodes):
    """Row i is that of `table` for `nodes[i]`. Bits compare far faster than halves."""
    assert len(actual) == len(nodes)
    table, step = table.astype(np.float16).view(np.uint16), 2**16
    for start in range(0, len(nodes), step):
        rows = nodes[start : start + step] % NODES % PERIOD
        assert np.array_equal(
            actual[start : start + step].view(np.uint16), table[rows]
        ), start


def test_a_weighted_sum_and_its_gradients(ring, x):
    nodes, w = np.arange(NODES), np.full(NODES, 2, np.float16)
    out, pullback = ef.vjp(ef.ops.u_mul_e_sum, ring, x, w)
    assert_rows(out, 2 * PATTERN, nodes - 1)
    del out
    dx, _ = pullback(x)
    assert_rows(dx, 2 * PATTERN, nodes + 1)


def test_a_maximum(ring, x):
    assert_rows(ef.ops.copy_u_max(ring, x), PATTERN, np.arange(NODES) - 1)


def test_edge_data(ring, x):
    src, dst = ring.edges()
    on_edges = ef.ops.copy_u(ring, x)
    assert_rows(on_edges, PATTERN, src)
    assert_rows(ef.ops.copy_e_sum(ring, on_edges), PATTERN, np.arange(NODES) - 1)
    squares = (PATTERN**2).sum(1, keepdims=True)
    assert_rows(ef.ops.e_dot_u(ring, on_edges, x), squares, dst - 1)


def test_attention(ring, x):
    v, scores = x.reshape(NODES, 2, -1), np.zeros((NODES, 2), np.float16)
    out = ef.gat_attention(ring, scores, scores, v)
    assert_rows(out.reshape(NODES, WIDTH), PATTERN, np.arange(NODES) - 1)
