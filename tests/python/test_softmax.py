"""The softmax kernel, which `ef.ops` names."""

import numpy as np
import pytest
import torch
from torch.func import hessian, jacfwd, jacrev, vmap

import edgefold as ef
import graphs
from attention_problems import dense_softmax
from edgefold._ops.softmax import softmax
from support import (
    DTYPES,
    assert_equal,
    assert_same_bits,
    epsilon,
    random_features,
    to_torch,
)

INF = np.inf


def dense(edges, logits):
    return dense_softmax(edges, logits).sum(0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(), (1,), (2, 1), (3,), (8,), (31,), (3, 16), (0,)], ids=str
)
def test_values_and_gradients(simd_target, dtype, shape):
    for edges in (
        graphs.small(),
        graphs.small().sorted(),
        graphs.small().reversed(),
        graphs.hubs(),
    ):
        rng = np.random.default_rng(0)
        logits, upstream = (
            random_features(rng, (len(edges.src), *shape), dtype) for _ in "ab"
        )
        out, pullback = ef.vjp(softmax, edges.graph, logits)
        wide = [to_torch(x.astype(np.float64)) for x in (logits, upstream)]
        expected, dense_pullback = torch.func.vjp(
            lambda x, e=edges: dense(e, x), wide[0]
        )
        # Sums of up to 2,048 terms, and then one rounding.
        error = epsilon(dtype) + 64 * min(epsilon(dtype), epsilon("float32"))
        tiny = 2.0**-24 * (dtype == "float16")
        assert (out.shape, out.dtype) == (logits.shape, logits.dtype)
        np.testing.assert_allclose(out.astype(float), expected, error, tiny)
        difference = (
            pullback(upstream)[0].astype(float) - dense_pullback(wide[1])[0].numpy()
        )
        assert (np.abs(difference) <= 6 * error * expected.numpy() + 4 * tiny).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("logits", "weights"),
    [
        ([1000, 1000], [0.5, 0.5]),
        ([-1000, -1000], [0.5, 0.5]),
        ([-60000] * 4, [0.25] * 4),
        ([-INF, 0, 0], [0, 0.5, 0.5]),
        ([-INF, -INF], [0, 0]),
        ([-INF] * 5000, [0] * 5000),
        ([-INF] * 4100 + [-900] * 2, [0] * 4100 + [0.5] * 2),
        ([900] + [0] * 4100 + [900], [0.5] + [0] * 4100 + [0.5]),
    ],
    ids=range(8),
)
def test_large_and_masked_rows_are_exact(simd_target, dtype, logits, weights):
    x, weights = np.array(logits, float).astype(dtype), np.array(weights)
    out, pullback = ef.vjp(softmax, graphs.star(len(x)).graph, x)
    assert_equal(out, weights)
    first = (np.arange(len(x)) == 0) * 1.0
    assert_equal(pullback(first)[0], weights * (first - weights[0]))


@pytest.mark.parametrize("degree", [2, 5000])
@pytest.mark.parametrize("bad", [np.nan, INF])
@pytest.mark.parametrize("rest", [0, -INF])
def test_nan_and_infinity_spoil_only_their_own_row(simd_target, degree, bad, rest):
    graph = ef.Graph.from_edges([0] * (degree + 1), [0] * degree + [1], 2)
    for place in (0, degree - 1):
        logits = np.array([rest] * degree + [0], np.float32)
        logits[place] = bad
        assert_equal(softmax(graph, logits), [np.nan] * degree + [1])


def test_a_long_bfloat16_row_sums_to_one():
    logits = random_features(np.random.default_rng(0), 5000, "bfloat16")
    total = softmax(graphs.star(5000).graph, logits).astype(float).sum()
    assert total == pytest.approx(1, abs=epsilon("bfloat16") / 2)


@pytest.mark.parametrize(
    "transform",
    [jacfwd, hessian, lambda f: jacrev(jacrev(f)), lambda f: jacrev(jacrev(jacfwd(f)))],
)
def test_higher_derivatives_through_dot(transform):
    edges = graphs.with_degrees([3, 0, 2], num_src=3)
    x = torch.from_numpy(random_features(np.random.default_rng(0), (3, 2)))

    def ours(x):
        return softmax(
            edges.graph, ef.binary_reduce("none", "dot", edges.graph, "u", "v", x, x)
        )

    def reference(x):
        return dense(edges, (x[edges.src] * x[edges.dst]).sum(1, keepdim=True))

    torch.testing.assert_close(transform(ours)(x), transform(reference)(x))


def test_vmap():
    edges, logits = graphs.small(), torch.randn(17, 3, 5)
    out = vmap(lambda x: softmax(edges.graph, x), 2, 2)(logits)
    torch.testing.assert_close(out, dense(edges, logits))


def test_the_same_bits_on_any_number_of_threads(set_threads):
    logits = np.random.default_rng(0).normal(size=(40_000, 3)).astype(np.float32)
    runs = []
    for threads in (1, 2, 7):
        set_threads(threads)
        out, pullback = ef.vjp(softmax, graphs.large().graph, logits)
        runs.append([out, *pullback(logits)])
        assert_same_bits(runs[-1], runs[0])
