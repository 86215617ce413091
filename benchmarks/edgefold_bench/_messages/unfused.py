"""The peers' side: each layer's message as PyG computes it, on arrays of edges.

PyTorch and JAX share these definitions. Each supplies its own `Ops`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from .._suite import NEGATIVE_SLOPE
from .layers import (
    CUTOFF,
    GEN_EPSILON,
    RADIAL_FUNCTIONS,
    RELATIONS,
    SMALLEST_STD,
    SOFTENING,
)

Array = Any
BY_RELATION = "a product for each relation"


class Ops(Protocol):
    """A graph's index arrays, and a framework's best way to do each step on them."""

    @property
    def xp(self) -> Any:
        """The framework's module of array functions."""

    @property
    def nn(self) -> Any:
        """The framework's module of activation functions."""

    @property
    def ids(self) -> dict[str, Array]:
        """The arrays of `problem.Topology.ids`."""

    @property
    def relation_ends(self) -> tuple[int, ...]: ...

    def gather(self, x: Array, index: str) -> Array: ...

    def sum(self, messages: Array, index: str = "dst", copies: int = 1) -> Array:
        """The result has `copies` rows for each node."""

    def extreme(self, reducer: str, messages: Array) -> Array:
        """`reducer` is "min" or "max". A node with no edges gets 0."""

    def linear(self, x: Array, w: Array, b: Array) -> Array: ...

    def split(self, x: Array, ends: Sequence[int]) -> Sequence[Array]: ...

    def stop_gradient(self, x: Array) -> Array: ...


def gine(g: Ops, x: Array, e: Array) -> Array:
    return g.sum(g.nn.relu(g.gather(x, "src") + e))


def gated(g: Ops, k: Array, q: Array, v: Array) -> Array:
    gate = g.nn.sigmoid(g.gather(k, "dst") + g.gather(q, "src"))
    return g.sum(gate * g.gather(v, "src"))


def gatv2_edge(g: Ops, a: Array, b: Array, e: Array, w: Array, att: Array) -> Array:
    source = g.gather(a, "src")
    hidden = source + g.gather(b, "dst") + (e @ w).reshape(source.shape)
    score = (g.nn.leaky_relu(hidden, NEGATIVE_SLOPE) * att).sum(-1)
    return g.sum(_softmax(g, score)[..., None] * source)


def transformer_edge(g: Ops, q: Array, k: Array, v: Array, e: Array, w: Array) -> Array:
    embedded = (e @ w).reshape(-1, *q.shape[1:])
    score = (g.gather(q, "dst") * (g.gather(k, "src") + embedded)).sum(-1)
    weight = _softmax(g, score / math.sqrt(q.shape[-1]))
    return g.sum(weight[..., None] * (g.gather(v, "src") + embedded))


def pna(g: Ops, x: Array, w: Array, b: Array) -> tuple[Array, ...]:
    ends = g.xp.concatenate([g.gather(x, "dst"), g.gather(x, "src")], -1)
    messages = g.linear(ends, w, b)
    count = g.xp.clip(g.ids["in_degrees"], 1)[:, None]
    mean = g.sum(messages) / count
    variance = g.sum(messages * messages) / count - mean * mean
    std = g.xp.sqrt(g.xp.clip(variance, SMALLEST_STD**2))
    std = g.xp.where(variance > SMALLEST_STD**2, std, 0.0)
    return mean, g.extreme("min", messages), g.extreme("max", messages), std


def rgcn_by_relation(g: Ops, x: Array, w: Array) -> Array:
    """Multiplies on the edges, which were sorted by relation in advance."""
    groups = g.split(g.gather(x, "src_by_relation"), g.relation_ends)
    products = [rows @ matrix for rows, matrix in zip(groups, w, strict=True)]
    return g.sum(g.xp.concatenate(products), "dst_by_relation")


def rgcn_sum_first(g: Ops, x: Array, w: Array) -> Array:
    """Does the work of PyG's loop over the relations in one sum and one product."""
    sums = g.sum(g.gather(x, "src"), "dst_and_relation", RELATIONS)
    return sums.reshape(x.shape[0], -1) @ w.reshape(-1, w.shape[-1])


def rgcn_product_first(g: Ops, x: Array, w: Array) -> Array:
    """Multiplies every node by every matrix, and lets each edge pick its row."""
    products = x @ w.swapaxes(0, 1).reshape(x.shape[1], -1)
    return g.sum(g.gather(products.reshape(-1, w.shape[-1]), "src_and_relation"))


def cgconv(
    g: Ops,
    x: Array,
    e: Array,
    w_gate: Array,
    b_gate: Array,
    w_core: Array,
    b_core: Array,
) -> Array:
    z = g.xp.concatenate([g.gather(x, "dst"), g.gather(x, "src"), e], -1)
    gate = g.nn.sigmoid(g.linear(z, w_gate, b_gate))
    return g.sum(gate * g.nn.softplus(g.linear(z, w_core, b_core)))


def gen(g: Ops, x: Array, e: Array) -> Array:
    messages = g.nn.relu(g.gather(x, "src") + e) + GEN_EPSILON
    return g.sum(_softmax(g, messages) * messages)


def edgeconv(g: Ops, x: Array, w1: Array, b1: Array, w2: Array, b2: Array) -> Array:
    centre = g.gather(x, "dst")
    z = g.xp.concatenate([centre, g.gather(x, "src") - centre], -1)
    return g.extreme("max", g.linear(g.nn.relu(g.linear(z, w1, b1)), w2, b2))


def force_field(g: Ops, position: Array, x: Array, w: Array, b: Array) -> Array:
    offset = g.gather(position, "src") - g.gather(position, "dst")
    distance = g.xp.sqrt((offset * offset).sum(-1) + SOFTENING)[:, None]
    angle = distance * (math.pi / CUTOFF)
    basis = g.xp.sin(angle * g.xp.arange(1, RADIAL_FUNCTIONS + 1)) / distance
    envelope = 0.5 * (g.xp.cos(angle) + 1)
    return g.sum(g.linear(basis, w, b) * envelope * g.gather(x, "src"))


def _softmax(g: Ops, scores: Array) -> Array:
    largest = g.extreme("max", g.stop_gradient(scores))
    weights = g.xp.exp(scores - g.gather(largest, "dst"))
    return weights / g.gather(g.sum(weights), "dst")


# Each layer's forms, by name. Which of RGCN's is fastest depends on the mean degree.
FORMS: dict[str, dict[str, Callable[..., Any]]] = {
    function.__name__: {"gather and scatter": function}
    for function in (
        *(gine, gated, gatv2_edge, transformer_edge, pna),
        *(cgconv, gen, edgeconv, force_field),
    )
}
FORMS["rgcn"] = {
    BY_RELATION: rgcn_by_relation,
    "sum, then product": rgcn_sum_first,
    "product, then sum": rgcn_product_first,
}
