"""Attentions with masked edges, whose rows and values hold NaN and infinities.

For each head, the reference is a graph that leaves out the edges masked in that head.
"""

import numpy as np

import edgefold as ef
from checking import epsilon, random_features
from support import to_numpy

HEADS, NUM_SRC = 2, 7
HIDDEN = 5  # Only masked edges read the sources from here on.


def _scores(k, q, bias):
    return (ef.src(k) * ef.dst(q)).sum(-1, keepdims=True) + ef.edge(bias)[:, None]


def _weights(k, q, bias, p):
    return _scores(k, q, bias).edge_softmax().dropout(p, seed=3)


def _ones_like(v):
    """A square matrix of v's framework and width, which ties no head to another."""
    row = v[0, :1] * 0 + 1
    return row.T * row


# Each takes the graph, k, q, v, the bias, and the dropout rate.
LAYERS = {
    "dot": lambda g, k, q, v, bias, p: ef.dot_attention(
        g, q, k, v, bias=bias, dropout=p, seed=3
    ),
    "gat": lambda g, k, q, v, bias, p: ef.gat_attention(
        g, k[..., 0], q[..., 0], v, bias=bias, dropout=p, seed=3
    ),
    "gatv2": lambda g, k, q, v, bias, p: ef.gatv2_attention(
        g, k, q, k[0], v, bias=bias, dropout=p, seed=3
    ),
    "matched fold": lambda g, k, q, v, bias, p: ef.fold(
        "sum", g, _weights(k, q, bias, p) * ef.src(v)
    ),
    "fold": lambda g, k, q, v, bias, p: ef.fold(
        "sum", g, _weights(k, q, bias, p) * (ef.src(v) * ef.dst(q)[:, :1]).sin()
    ),
    "fold with a gate": lambda g, k, q, v, bias, p: ef.fold(
        "sum", g, (_weights(k, q, bias, p) * ef.src(v)).tanh() * ef.src(k)[:, :1]
    ),
    "fold with a matrix": lambda g, k, q, v, bias, p: ef.fold(
        "sum", g, (_weights(k, q, bias, p) * ef.src(v)) @ _ones_like(v)
    ),
    "fold with a root": lambda g, k, q, v, bias, p: ef.fold(
        "sum", g, _weights(k, q, bias, 0).sqrt() * ef.src(v)
    ),
    "weights": lambda g, k, q, v, bias, p: ef.fold(
        "none", g, _weights(k, q, bias, p)[:, 0]
    ),
    "edge_softmax": lambda g, k, q, v, bias, p: ef.ops.edge_softmax(g, bias),
    "softmax by source": lambda g, k, q, v, bias, p: ef.ops.edge_softmax(
        g.reverse(), bias, norm_by="src"
    ),
}


class Masked:
    """Destination 0 is masked in every head, 1 in the first, and 2 in some edges."""

    def __init__(self, layer, dtype="float64", degree=3, width=3, dropout=0.0):
        rng = np.random.default_rng(0)
        self.layer, self.dtype, self.dropout = LAYERS[layer], dtype, dropout
        self.dst = rng.permutation(np.repeat(np.arange(4), degree))
        self.src = rng.integers(HIDDEN, size=len(self.dst))
        self.is_masked = np.stack([self.dst <= 1, self.dst == 0], 1)
        some = np.flatnonzero(self.dst == 2)[: degree * 2 // 3]
        self.is_masked[some] = True
        hidden = np.flatnonzero(self.is_masked.all(1))[::2]
        self.src[hidden] = HIDDEN + np.arange(len(hidden)) % 2
        shapes = [(NUM_SRC, HEADS, 3), (5, HEADS, 3), (NUM_SRC, HEADS, width)]
        shapes.append(self.is_masked.shape)
        self.inputs = [random_features(rng, shape, dtype) for shape in shapes]
        self.tangents = [random_features(rng, shape, dtype) for shape in shapes]
        out = self.function(None)(*self.inputs)
        self.cotangent = random_features(rng, out.shape, dtype)

    def function(self, mask):
        graph = ef.Graph.from_edges(self.src, self.dst, (NUM_SRC, 5), mask=mask)
        return lambda *inputs: self.layer(graph, *inputs, self.dropout)

    def spoiled(self):
        """The inputs, tangents and cotangent, with NaN wherever it must do no harm."""
        inputs, tangents = (
            [x.copy() for x in xs] for xs in (self.inputs, self.tangents)
        )
        cotangent = self.cotangent.copy()
        inputs[3][self.is_masked], tangents[3][self.is_masked] = -np.inf, np.nan
        inputs[2][HIDDEN], inputs[2][HIDDEN + 1] = np.inf, np.nan
        tangents[2][HIDDEN:] = np.nan
        if cotangent.shape == self.is_masked.shape:
            cotangent[self.is_masked] = np.nan
        else:
            cotangent[0], cotangent[1, 0] = np.nan, np.inf
        return inputs, tangents, cotangent

    def check(self, derive):
        """`derive(function, inputs, tangents, cotangent)` gives arrays with heads."""
        actual = derive(self.function(None), *self.spoiled())
        for head in range(HEADS):
            without = self.function(~self.is_masked[:, head])
            expected = derive(without, self.inputs, self.tangents, self.cotangent)
            for i, pair in enumerate(zip(actual, expected, strict=True)):
                got, wanted = (
                    np.asarray(to_numpy(x))[:, head].astype(float) for x in pair
                )
                error = epsilon(self.dtype) + 200 * min(
                    epsilon(self.dtype), epsilon("float32")
                )
                bound = error * np.abs(wanted).max(initial=1)
                np.testing.assert_allclose(got, wanted, 0, bound, False, f"array {i}")
