"""A call of `edge_softmax`, and the softmax's definition."""

import numpy as np

import edgefold as ef
from checking import epsilon

from .problem import Problem, sum_rows


def softmax(scores, rows, count):
    peaks = np.full((count, *scores.shape[1:]), -np.inf)
    np.maximum.at(peaks, rows, scores)
    powers = np.exp(scores - np.where(peaks == -np.inf, 0, peaks)[rows])
    totals = sum_rows(powers, rows, count)
    return powers / np.where(totals == 0, 1, totals)[rows]


def softmax_gradient(weights, upstream, rows, count):
    return weights * (upstream - sum_rows(weights * upstream, rows, count)[rows])


class Softmax(Problem):
    def __init__(self, fw, edges, shape=(4,), dtype="float32", norm_by="dst"):
        self.norm_by = norm_by
        full = (edges.count("edge"), *shape)
        super().__init__(fw, edges, [full], [dtype], full)

    def __repr__(self):
        return f"softmax by {self.norm_by} of {self.shapes[0]}, {self.dtypes[0]}"

    def call(self, graph, logits):
        return ef.ops.edge_softmax(graph, logits, norm_by=self.norm_by)

    def tolerance(self, dtype, is_gradient):
        stored = epsilon(dtype)
        accumulated = 100 * min(stored, epsilon("float32"))
        if is_gradient:  # It reads the rounded result.
            return 0, 2 * stored + accumulated
        # Relative, as a hub's weights are tiny; in float16, below the normal numbers.
        return stored / 2 + accumulated, 2.0**-24 if dtype == "float16" else 0

    def reference(self, inputs, upstream):
        rows = self.edges.ids(self.norm_by), self.edges.count(self.norm_by)
        weights = softmax(inputs[0], *rows)
        return [weights, softmax_gradient(weights, upstream, *rows)]
