"""One call of an attention, and a dense masked reference for it."""

import numpy as np
import torch

import edgefold as ef
from dropout_mask import dropout_factors
from support import random_features, to_numpy, to_torch

KINDS = ("dot", "gat", "gatv2")
SLOPE, SEED = 0.25, 12345


def dense_softmax(edges, scores):
    """Weights of shape (destinations, edges, ...), masked to each one's own edges."""
    own = torch.from_numpy(edges.dst == np.arange(edges.num_dst)[:, None])
    own = own.reshape(own.shape + (1,) * (scores.ndim - 1)) & (scores != -np.inf)
    alive = own.any(1, keepdim=True)
    masked = torch.where(own, scores, torch.where(alive, -np.inf, 0.0))
    return masked.softmax(1) * alive


class Attention:
    """`inputs` are the source's, the destination's, v, the bias and perhaps a weight."""

    def __init__(
        self, edges, kind, heads=2, key=3, value=4, dtype="float64", dropout=0.0
    ):
        self.edges, self.kind, self.dropout = edges, kind, dropout
        ends = (heads,) if kind == "gat" else (heads, key)
        shapes = [
            (edges.num_src, *ends),
            (edges.num_dst, *ends),
            (edges.num_src, heads, value),
        ]
        shapes += [(len(edges.src), heads)] + [ends] * (kind == "gatv2")
        rng = np.random.default_rng(0)
        self.inputs = [random_features(rng, shape, dtype) for shape in shapes]
        self.upstream = random_features(rng, (edges.num_dst, heads, value), dtype)

    def __repr__(self):
        return f"{self.kind} of {[(x.shape, x.dtype.name) for x in self.inputs]}"

    def __call__(self, src, dst, v, bias, weight=None, *, graph=None, seed=SEED):
        graph = self.edges.graph if graph is None else graph
        options = {"bias": bias, "dropout": self.dropout, "seed": seed}
        if self.kind == "dot":
            return ef.dot_attention(graph, dst, src, v, **options)
        if self.kind == "gat":
            return ef.gat_attention(graph, src, dst, v, negative_slope=SLOPE, **options)
        return ef.gatv2_attention(
            graph, src, dst, weight, v, negative_slope=SLOPE, **options
        )

    def dense(self, src, dst, v, bias, weight=None):
        u, d = (torch.from_numpy(ids) for ids in (self.edges.src, self.edges.dst))
        if self.kind == "dot":
            scores = (src[u] * dst[d]).sum(-1) / max(src.shape[-1], 1) ** 0.5
        else:
            scores = torch.nn.functional.leaky_relu(src[u] + dst[d], SLOPE)
            scores = scores if weight is None else (scores * weight).sum(-1)
        factors = dropout_factors(SEED, self.dropout, *scores.shape)
        weights = dense_softmax(self.edges, scores + bias) * torch.from_numpy(factors)
        return torch.einsum("neh,ehf->nhf", weights, v[u])

    def tensors(self, requires_grad=False):
        return tuple(to_torch(x, requires_grad) for x in self.inputs)

    def results(self):
        out, pullback = ef.vjp(self, *self.inputs)
        return [out, *pullback(self.upstream.astype(out.dtype))]

    def expected(self):
        tensors = [to_torch(x.astype(np.float64), True) for x in self.inputs]
        out = self.dense(*tensors)
        return [
            out,
            *torch.autograd.grad(out, tensors, to_torch(self.upstream).double()),
        ]

    def check(self, results=None, tolerance=1e-11):
        """`tolerance` is relative to the largest element of each array."""
        results = self.results() if results is None else results
        for i, (got, wanted) in enumerate(zip(results, self.expected(), strict=True)):
            got, wanted = np.asarray(to_numpy(got)), to_numpy(wanted)
            assert i == 0 or got.dtype == self.inputs[i - 1].dtype.name, self
            bound = tolerance * np.abs(wanted).max(initial=1)
            assert got.shape == wanted.shape, self
            np.testing.assert_allclose(
                got.astype(float), wanted, 0, bound, False, f"{i}: {self}"
            )
