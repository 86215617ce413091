"""A fold with its graph and its data, and the comparison with fold_reference.py."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

import edgefold as ef
import padded
from checking import epsilon
from fold_reference import Reference

REDUCERS = ("sum", "mean", "max", "min", "prod", "var", "std", "none")
HALVES = ("float16", "bfloat16")
TABLE = 4  # The kind, and the rows, of an array that is read through a map.


def edge_list(src, dst, counts):
    """Edges with no padding."""
    src, dst = np.asarray(src, np.int64), np.asarray(dst, np.int64)
    return padded.Padded(src, dst, counts, np.ones(len(src), bool))


def with_degrees(degrees, num_src, is_sorted=False):
    rng = np.random.default_rng(0)
    dst = rng.permutation(np.repeat(np.arange(len(degrees)), degrees))
    src = rng.integers(num_src, size=len(dst))
    order = np.lexsort((src, dst)) if is_sorted else slice(None)
    return edge_list(src[order], dst[order], (num_src, len(degrees)))


GRAPHS = {
    "bipartite": with_degrees([0, 7, 1, 0, 6, 3, 0], 9),
    "sorted": with_degrees([4, 0, 5, 2, 1, 9], 6, is_sorted=True),
    "shuffled": with_degrees([33, 3, 0, 17, 64, 1, 8, 70, 5, 0, 16], 11),
    "padded": padded.scattered(),
    "trailing": padded.trailing(),
    # Destination 1 and source 3 each have more than 2,048 edges.
    "hub": edge_list(
        np.where(np.arange(2200) % 20 == 0, np.arange(2200) % 7, 3),
        np.random.default_rng(0).permutation(np.repeat([0, 1, 3], [5, 2100, 95])),
        (8, 4),
    ),
    "padded hub": padded.with_hub(),
}


def build(edges):
    return edges.plain if edges.mask.all() else edges.build()


class Operand(NamedTuple):
    kind: str | int  # "src", "dst", "edge", "shared" or TABLE.
    features: tuple
    scale: float = 1.0

    def draw(self, rng, edges, dtype):
        """Of either sign, and 0.5 to 1.5 times the scale. Padding's rows are NaN."""
        size = np.asarray(edges.random(rng, self.kind, self.features)) * self.scale
        return np.asarray(size * rng.choice([-1, 1], np.shape(size))).astype(dtype)


def draw_map(rng, edges, kind):
    rows = rng.integers(TABLE, size=edges.count(kind))
    return edges.spoil(rows) if kind == "edge" else rows


@dataclasses.dataclass
class Layer:
    """`function(lib, g, *arrays, *maps)`, where `lib` is edgefold or a `Reference`."""

    name: str
    function: Callable
    operands: list
    map_kinds: tuple = ()

    def on(self, edges, dtype="float64", seed=0):
        edges = GRAPHS.get(edges, edges)
        rng = np.random.default_rng(seed)
        arrays = [Operand(*x).draw(rng, edges, dtype) for x in self.operands]
        maps = [draw_map(rng, edges, kind) for kind in self.map_kinds]
        return Problem(self, edges, arrays, maps)


def layer(*operands, maps=()):
    """A decorator that makes a `Layer`."""
    return lambda function: Layer(function.__name__, function, operands, maps)


def to_tensor(array, dtype=None):
    dtype = getattr(torch, dtype or array.dtype.name)
    return torch.tensor(np.asarray(array, np.float64)).to(dtype)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def pull_back(outputs, inputs, heads):
    """The gradients, which can be differentiated again. One that is absent is 0."""
    pairs = [
        (y, head) for y, head in zip(outputs, heads, strict=True) if y.requires_grad
    ]
    found = [None] * len(inputs)
    if pairs:
        outputs, heads = zip(*pairs)
        found = torch.autograd.grad(
            outputs, inputs, heads, create_graph=True, allow_unused=True
        )
    return [torch.zeros_like(x) if d is None else d for x, d in zip(inputs, found)]


class Problem:
    def __init__(self, layer, edges, arrays, maps):
        self.layer, self.edges, self.arrays, self.maps = layer, edges, arrays, maps
        self.graph, self.reference = build(edges), Reference(edges)
        self.dtype = arrays[0].dtype.name
        self.kinds = [operand[0] for operand in layer.operands]

    def __repr__(self):
        return self.layer.name

    def __call__(self, *arrays):
        return as_tuple(self.layer.function(ef, self.graph, *arrays, *self.maps))

    def dense(self, *tensors):
        return as_tuple(self.layer.function(self.reference, None, *tensors, *self.maps))

    def tensors(self, dtype=None):
        return [to_tensor(x, dtype).requires_grad_() for x in self.arrays]

    def _draw_like(self, kinds, arrays, seed):
        rng = np.random.default_rng(seed)
        return [
            Operand(kind, x.shape[kind != "shared" :]).draw(rng, self.edges, self.dtype)
            for kind, x in zip(kinds, arrays, strict=True)
        ]

    @functools.cached_property
    def heads(self):
        """A gradient for each result."""
        with torch.no_grad():
            results = self.dense(*self.tensors("float64"))
        return self._draw_like(self.reference.result_kinds, results, 1)

    @functools.cached_property
    def tangents(self):
        """A direction for each array."""
        return self._draw_like(self.kinds, self.arrays, 2)

    def derivatives(self, function=None, dtype=None, order=2):
        """By PyTorch's reverse mode: "values", "gradients", and at order 2 the
        "hessian" products and "tangents" of the results. Order 3 adds "third"."""
        inputs = self.tensors(dtype)
        heads = [to_tensor(x, dtype).requires_grad_() for x in self.heads]
        tangents = [to_tensor(x, dtype) for x in self.tangents]
        found = {"values": (function or self)(*inputs)}
        found["gradients"] = pull_back(found["values"], inputs, heads)
        if order >= 2:
            second = pull_back(found["gradients"], [*inputs, *heads], tangents)
            found["hessian"] = second[: len(inputs)]
            found["tangents"] = second[len(inputs) :]
        if order >= 3:
            found["third"] = pull_back(found["hessian"], inputs, tangents)
        return {name: [x.detach() for x in xs] for name, xs in found.items()}

    @functools.cached_property
    def expected(self):
        return self.derivatives(self.dense, "float64")

    def forward_mode(self):
        inputs, tangents = (
            (*map(to_tensor, xs),) for xs in (self.arrays, self.tangents)
        )
        return dict(zip(("values", "tangents"), torch.func.jvp(self, inputs, tangents)))

    def check(self, found=None, expected=None, note=""):
        """Compares what `derivatives` returns, or a part of it in any framework."""
        found = self.derivatives() if found is None else found
        for name, arrays in found.items():
            wanted = (expected or self.expected)[name]
            for i, (x, y) in enumerate(zip(arrays, wanted, strict=True)):
                self._compare(x, y, name != "values", f"{name}[{i}] {note} of {self}")

    def _compare(self, actual, expected, is_derivative, note):
        assert str(actual.dtype).removeprefix("torch.") == self.dtype, note
        actual, expected = (
            x.detach().double().numpy() if torch.is_tensor(x) else np.asarray(x, float)
            for x in (actual, expected)
        )
        assert actual.shape == expected.shape, note
        assert np.isfinite(expected).all(), note
        # A value is computed in float32 or better, and rounded once. A derivative may
        # read a rounded result, and the framework may add its parts in the same type.
        stored = epsilon(self.dtype)
        error = (
            min(stored, epsilon("float32")) * 32 * (6 + math.sqrt(len(self.edges.mask)))
        )
        error += 4 * stored * is_derivative
        rtol, atol = stored / 2, error * np.abs(expected).max(initial=1.0)
        if not np.allclose(
            actual, expected, rtol, atol
        ):  # Far quicker than the report.
            np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=note)
