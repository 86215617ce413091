"""A call of an attention, and its gradients by the chain rule."""

import numpy as np

import edgefold as ef
from checking import epsilon
from dropout_mask import dropout_factors

from .problem import Problem, sum_rows
from .softmax import softmax, softmax_gradient

KINDS = ("dot", "gat", "gatv2")
SLOPE, SEED = 0.25, 12345


class Attention(Problem):
    """`inputs` are the source's, the destination's, v, and any weight and bias.

    `sizes` are the number of heads, and the widths of a key and of a value.
    """

    def __init__(
        self, fw, edges, kind, sizes=(2, 4, 4), dtype="float32", dropout=0.0, bias=True
    ):
        self.kind, self.dropout, self.has_bias, self.seed = kind, dropout, bias, SEED
        heads, key, value = sizes
        ends = (heads,) if kind == "gat" else (heads, key)
        shapes = [(edges.num_src, *ends), (edges.num_dst, *ends)]
        shapes += [(edges.num_src, heads, value)] + [ends] * (kind == "gatv2")
        shapes += [(edges.count("edge"), heads)] * bias
        out_shape = (edges.num_dst, heads, value)
        super().__init__(fw, edges, shapes, [dtype] * len(shapes), out_shape)

    def __repr__(self):
        inputs = [(x.shape, x.dtype.name) for x in self.inputs]
        return f"{self.kind} attention of {inputs}, dropout {self.dropout}"

    def call(self, graph, src, dst, v, *rest, **options):
        bias = rest[-1] if self.has_bias else None
        options = {"bias": bias, "dropout": self.dropout, "seed": self.seed} | options
        if self.kind == "dot":
            return ef.dot_attention(graph, dst, src, v, **options)
        options["negative_slope"] = SLOPE
        if self.kind == "gat":
            return ef.gat_attention(graph, src, dst, v, **options)
        return ef.gatv2_attention(graph, src, dst, rest[0], v, **options)

    def tolerance(self, dtype, is_gradient):
        """Accumulated in float32 at least, and rounded once."""
        return 0, epsilon(dtype) / 2 + 100 * min(epsilon(dtype), epsilon("float32"))

    def reference(self, inputs, upstream):
        src, dst, v, *rest = inputs
        u, d, num_src, num_dst = self.edges.src, self.edges.dst, len(src), len(dst)
        scores, pullback = self._scores(src[u], dst[d], rest)
        weights = softmax(scores + (rest[-1] if self.has_bias else 0), d, num_dst)
        factors = dropout_factors(self.seed, self.dropout, *scores.shape)
        kept = (weights * factors)[..., None]
        by_weight = factors * (upstream[d] * v[u]).sum(-1)
        by_score = softmax_gradient(weights, by_weight, d, num_dst)
        by_src, by_dst, *by_parameter = pullback(by_score)
        return [
            sum_rows(kept * v[u], d, num_dst),
            sum_rows(by_src, u, num_src),
            sum_rows(by_dst, d, num_dst),
            sum_rows(kept * upstream[d], u, num_src),
            *by_parameter,
            *[by_score] * self.has_bias,
        ]

    def _scores(self, src, dst, rest):
        """Each edge's scores, and a function from their gradient to their inputs'."""
        if self.kind == "dot":
            scale = 1 / np.sqrt(max(src.shape[-1], 1))
            return scale * (src * dst).sum(-1), lambda g: [
                scale * g[..., None] * other for other in (dst, src)
            ]
        slopes = np.where(src + dst > 0, 1, SLOPE)
        active = slopes * (src + dst)
        if self.kind == "gat":
            return active, lambda g: [g * slopes] * 2
        return (active * rest[0]).sum(-1), lambda g: [
            *[g[..., None] * rest[0] * slopes] * 2,
            (g[..., None] * active).sum(0),
        ]
