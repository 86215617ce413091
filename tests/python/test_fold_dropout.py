"""`Message.dropout` has the mask and the seeding of the attentions."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import edgefold as ef
from dropout_mask import dropout_factors
from fold_problems import GRAPHS, build
from support import assert_equal, raises

GRAPH = build(GRAPHS["shuffled"])
ONES = np.ones((GRAPH.num_edges, 4))


@pytest.mark.parametrize("graph", ["shuffled", "sorted", "padded", "hub"])
@pytest.mark.parametrize("shape", [(), (3,), (4, 1), (2, 19)])
def test_the_mask_is_the_documented_one(shape, graph, simd_target):
    edges = GRAPHS[graph]
    ones = np.ones((len(edges.mask), *shape))
    for seed in (0, 2**64 - 1, -3, np.int32(9), np.array(2**40)):
        out = ef.fold("none", build(edges), ef.edge(ones).dropout(0.75, seed))
        factors = dropout_factors(int(seed), 0.75, len(ones), ones[0].size)
        assert_equal(out, (factors * edges.mask[:, None]).reshape(ones.shape), seed)


@pytest.mark.parametrize("read", [ef.src, ef.dst])
def test_node_data_is_dropped_for_each_edge(read):
    out = ef.fold("none", GRAPH, read(np.ones((11, 4))).dropout(0.5, seed=1))
    assert_equal(out, dropout_factors(1, 0.5, *ONES.shape))


def test_the_mask_has_the_shape_of_the_message_before_it_is_broadcast():
    weights = ef.edge(ONES[:, :2, None]).dropout(0.5, seed=1)
    out = ef.fold("none", GRAPH, weights * ef.src(np.ones((11, 2, 3))))
    assert_equal(out, dropout_factors(1, 0.5, len(ONES), 2)[..., None].repeat(3, -1))


@pytest.mark.parametrize("seed", [7, torch.tensor(7), None], ids=str)
def test_it_drops_the_weights_that_attention_drops(seed):
    a, b, v = torch.randn(11, 2), torch.randn(11, 2), torch.randn(11, 2, 3)
    torch.manual_seed(3)
    expected = ef.gat_attention(GRAPH, a, b, v, dropout=0.4, seed=seed)
    torch.manual_seed(3)
    weights = (ef.src(a) + ef.dst(b)).leaky_relu(0.2).edge_softmax().dropout(0.4, seed)
    assert_close(ef.fold("sum", GRAPH, weights[:, None] * ef.src(v)), expected)
    dropped = ef.fold("none", GRAPH, weights)
    assert_close(ef.ops.u_mul_e_sum(GRAPH, v, dropped[..., None]), expected)


@pytest.mark.parametrize(
    ("ones", "set_seed"),
    [(ONES, np.random.seed), (torch.tensor(ONES), torch.manual_seed)],
    ids=["numpy", "torch"],
)
def test_the_seed_is_drawn_when_dropout_is_called(ones, set_seed):
    set_seed(0)
    first, second = ef.edge(ones).dropout(0.5), ef.edge(ones).dropout(0.5)
    set_seed(0)
    again = ef.edge(ones).dropout(0.5)
    mask, other, difference = ef.fold("none", GRAPH, (first, second, first - first))
    assert 0.4 < (np.asarray(mask) != np.asarray(other)).mean() < 0.6
    assert not difference.any()
    for message in (first, again):
        assert_equal(ef.fold("none", GRAPH, message), mask)


def test_the_gradient_has_the_mask_of_the_result():
    out, pullback = ef.vjp(
        lambda x: ef.fold("none", GRAPH, ef.edge(x).dropout(0.5)), ONES
    )
    assert 0.4 < (out == 0).mean() < 0.6
    assert_equal(pullback(ONES)[0], out)


def test_rates():
    assert_equal(ef.fold("none", GRAPH, ef.edge(ONES).dropout(0)), ONES)
    for rate in (1, -0.1, 1.5, np.nan):
        with raises(ValueError):
            ef.edge(ONES).dropout(rate)
    with raises(TypeError, "seed"):
        ef.edge(ONES).dropout(0.5, seed=1.5)
