"""An edge whose score is -inf takes part in nothing, whatever NaN lies beside it."""

import numpy as np
import pytest
import torch
from torch.func import jvp, vjp

import edgefold as ef
import graphs
from masked_problems import LAYERS, Masked
from support import DTYPES, assert_equal, random_features, to_torch

HUB = graphs.SPLIT + 50
every_layer = pytest.mark.parametrize("layer", LAYERS)


def in_torch(derive):
    def converted(function, inputs, tangents, cotangent):
        inputs, tangents = (tuple(map(to_torch, xs)) for xs in (inputs, tangents))
        return derive(function, inputs, tangents, to_torch(cotangent))

    return converted


@in_torch
def first_order(function, inputs, tangents, cotangent):
    out, pullback = vjp(function, *inputs)
    return [out, *pullback(cotangent), jvp(function, inputs, tangents)[1]]


@in_torch
def second_order(function, inputs, tangents, cotangent):
    def gradients(cotangent, *inputs):
        return vjp(function, *inputs)[1](cotangent)

    def slope(*inputs):
        return jvp(function, inputs, tangents)[1]

    primals = cotangent, *inputs
    return [
        *vjp(gradients, *primals)[1](tangents),
        *jvp(gradients, primals, (cotangent, *tangents))[1],
        *vjp(slope, *inputs)[1](cotangent),
    ]


@every_layer
@pytest.mark.parametrize("dtype", DTYPES)
def test_first_derivatives(layer, dtype):
    for degree, dropout in [(3, 0.0), (9, 0.4), (HUB, 0.4)]:
        Masked(layer, dtype, degree, dropout=dropout).check(first_order)


@every_layer
def test_second_derivatives(layer):
    for degree, dropout in [(3, 0.0), (HUB, 0.4)]:
        Masked(layer, degree=degree, dropout=dropout).check(second_order)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_every_width_and_target(simd_target, dtype):
    for width in (1, 8, 21, 64):
        Masked("gat", dtype, 5, width).check(first_order)


@pytest.mark.parametrize("layer", ["dot", "gat", "gatv2"])
@pytest.mark.parametrize("width", [3, 40])
def test_what_is_masked_changes_no_bit(layer, width):
    problem = Masked(layer, "float32", 9, width)
    inputs, _, cotangent = problem.spoiled()

    def results(inputs, cotangent):
        out, *gradients, _ = first_order(
            problem.function(None), inputs, inputs, cotangent
        )
        return [out, *gradients]

    clean = results([*problem.inputs[:3], inputs[3]], problem.cotangent)
    for got, wanted in zip(results(inputs, cotangent), clean, strict=True):
        assert_equal(got, wanted)


@pytest.mark.parametrize("layer", ["dot", "gat", "gatv2", "matched fold", "fold"])
def test_the_sum_of_the_rows_norms(layer):
    """The norm of a row of zeros has the gradient NaN. Edges 2 and 3 are masked."""
    rng = np.random.default_rng(0)
    arrays = [random_features(rng, (3, 2, 3)) for _ in range(3)]

    def gradients(edges):
        graph = ef.Graph.from_edges([0, 1, 2, 2][:edges], [2, 2, 0, 1][:edges], 3)
        bias = torch.tensor([0, 0, -np.inf, -np.inf]).double()[:edges, None]
        inputs = [to_torch(x, True) for x in arrays]
        out = LAYERS[layer](graph, *inputs, bias.expand(-1, 2), 0.0)
        return torch.autograd.grad(out.square().sum(-1).sqrt().sum(), inputs)

    torch.testing.assert_close(gradients(4), gradients(2), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("heads", [1, 3])
@pytest.mark.parametrize("kind", ["gat", "dot"])
@pytest.mark.parametrize("masked", [0, 1])
def test_a_node_may_be_masked_by_its_own_score(kind, masked, heads):
    """Source 2 has the only edges into destination 0. Either is -inf, with no bias."""
    rng = np.random.default_rng(0)
    *ends, v, cotangent = (
        np.abs(random_features(rng, (3, heads, 2))) for _ in range(4)
    )
    ends[masked][[2, 0][masked]], v[2], cotangent[0] = -np.inf, np.inf, np.nan

    def results(edges):
        graph = ef.Graph.from_edges([0, 1, 2, 2][:edges], [2, 2, 0, 0][:edges], 3)
        if kind == "gat":
            scores = (end[..., 0] for end in ends)
            out, pullback = ef.vjp(lambda *x: ef.gat_attention(graph, *x), *scores, v)
        else:
            out, pullback = ef.vjp(
                lambda *x: ef.dot_attention(graph, *x), *ends[::-1], v
            )
        return [out, *pullback(cotangent)]

    for got, wanted in zip(results(4), results(2), strict=True):
        np.testing.assert_allclose(got, wanted, 1e-13, equal_nan=False)


def test_the_entropy_of_masked_segments():
    logits = torch.tensor([-np.inf, -np.inf, 0.0, -np.inf, 1.0], requires_grad=True)
    torch.special.entr(ef.ops.segment_softmax([2, 3], logits)).sum().backward()
    kept = torch.tensor([0.0, 1.0], requires_grad=True)
    torch.special.entr(kept.softmax(0)).sum().backward()
    torch.testing.assert_close(logits.grad[[2, 4]], kept.grad)
    assert_equal(logits.grad[[0, 1, 3]], [0, 0, 0])


@every_layer
def test_nan_on_an_edge_that_is_not_masked_still_shows(layer):
    problem = Masked(layer)
    inputs, tangents, cotangent = problem.spoiled()
    cotangent[problem.dst == 3 if cotangent.ndim == 2 else 3] = np.nan
    d_bias = first_order(problem.function(None), inputs, tangents, cotangent)[4]
    assert_equal(d_bias.isnan().all(1).double(), problem.dst == 3)
