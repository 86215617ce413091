"""A call of `binary_reduce` or `copy_reduce`, and its gradients by the chain rule."""

import itertools
import math

import numpy as np

import edgefold as ef
import reference
from checking import epsilon

from .problem import Problem, sum_rows

REDUCERS = ("sum", "mean", "max", "min", "prod", "none")
OPS = ("copy", "add", "sub", "mul", "div", "dot")
# One of each kind of loop: the reducer, the op and the targets.
KERNELS = (
    "sum copy src",
    "mean copy edge",
    "max copy src",
    "min copy edge",
    "prod copy edge",
    "none copy dst",
    "sum mul src edge",
    "sum sub dst src",
    "mean div edge src",
    "max mul src edge",
    "min add edge dst",
    "prod div src edge",
    "none add src dst",
    "none dot src dst",
    "sum dot src edge",
    "max dot dst src",
)

_PARTIALS = {
    "copy": lambda a: [1],
    "add": lambda a, b: [1, 1],
    "sub": lambda a, b: [1, -1],
    "mul": lambda a, b: [b, a],
    "div": lambda a, b: [1 / b, -a / b / b],
    "dot": lambda a, b: [b, a],
}


def with_every_target(reducer, op):
    choices = itertools.product(["src", "dst", "edge"], repeat=1 if op == "copy" else 2)
    return [" ".join([reducer, op, *targets]) for targets in choices]


class Kernel(Problem):
    """`shapes` leave out axis 0. `dtypes` is one name, or one for each operand."""

    def __init__(
        self,
        fw,
        edges,
        kernel,
        shapes=((4,), (4,)),
        dtypes="float32",
        maps=(None, None),
        out_map=None,
        out_size=None,
    ):
        self.reducer, self.op, *self.targets = kernel.split()
        self.maps, self.out_size = [*maps[: len(self.targets)], out_map], out_size
        self.wiring = reference.wire(
            edges, self.reducer, self.targets, maps, out_map, out_size
        )
        full = [
            # A mapped operand ends in a row that nothing reads.
            (edges.count(target) if rows is None else int(max(rows)) + 2, *shape)
            for target, shape, rows in zip(self.targets, shapes, maps)
        ]
        nothing = [rows[:0] for rows in self.wiring.reads]
        message = reference.messages(self.op, nothing, [*map(np.empty, full)]).shape[1:]
        dtypes = [dtypes] * 2 if isinstance(dtypes, str) else dtypes
        out_shape = (self.wiring.out_size, *message)
        super().__init__(fw, edges, full, dtypes[: len(full)], out_shape)

    def draw(self, seed):
        super().draw(seed)
        if self.reducer == "prod" and self.wiring.degrees().max(initial=0) > 16:
            # Factors near 1 and -1 keep a long product in range.
            self.inputs = [
                (np.sign(x) + (x - np.sign(x)) / 64).astype(x.dtype)
                for x in self.inputs
            ]

    def __repr__(self):
        operands = [
            (t, x.shape, x.dtype.name) for t, x in zip(self.targets, self.inputs)
        ]
        return f"{self.reducer} of {self.op} of {operands}"

    def call(self, graph, *arrays, maps=None, **options):
        rest = (graph, *self.targets, *arrays, self.out_size, *(maps or self.maps))
        if self.op == "copy":
            return ef.copy_reduce(self.reducer, *rest, **options)
        return ef.binary_reduce(self.reducer, self.op, *rest, **options)

    def tolerance(self, dtype, is_gradient):
        """Accumulated in float32 at least, and rounded once; a gradient, a few times.

        Errors of rounding grow as the root of the number of terms. A bound that grew
        as the number itself would hide an edge that a hub had lost.
        """
        ids = [*self.wiring.reads, self.wiring.writes]
        terms = max(np.bincount(rows).max(initial=1) for rows in ids)
        terms += max(math.prod(x.shape[1:]) for x in self.inputs)
        stored = epsilon(dtype)
        accumulated = 16 * math.sqrt(terms) * min(stored, epsilon("float32"))
        return stored / 2, accumulated + 4 * stored * is_gradient

    def reference(self, inputs, upstream):
        wiring, ndim = self.wiring, max(x.ndim for x in inputs)
        out = reference.evaluate(self.reducer, self.op, wiring, inputs)
        read = [
            x[rows].reshape(len(rows), *x.shape[1:], *[1] * (ndim - x.ndim))
            for x, rows in zip(inputs, wiring.reads)
        ]
        messages = reference.OPS[self.op](*read)
        by_message = upstream[wiring.writes] * self._shares(messages, out)
        results = [out]
        for x, own, rows, partial in zip(
            inputs, read, wiring.reads, _PARTIALS[self.op](*read)
        ):
            share = by_message * partial
            stretched = [i for i in range(1, ndim) if own.shape[i] != share.shape[i]]
            share = share.sum(tuple(stretched), keepdims=True)
            results.append(sum_rows(share, rows, len(x)).reshape(x.shape))
        return results

    def _shares(self, messages, out):
        """The derivative of each message's row of the result by that message."""
        writes = self.wiring.writes
        if self.reducer == "mean":
            return 1 / self.wiring.degrees(out.ndim)[writes]
        if self.reducer in ("max", "min"):
            place = np.arange(len(writes)).reshape(-1, *[1] * (out.ndim - 1))
            first = np.full(out.shape, len(writes))
            tied = np.where(messages == out[writes], place, len(writes))
            np.minimum.at(first, writes, tied)
            return place == first[writes]
        if self.reducer == "prod":
            is_zero = messages == 0
            factors, product = np.where(is_zero, 1, messages), np.ones(out.shape)
            np.multiply.at(product, writes, factors)
            other_zeros = sum_rows(is_zero, writes, len(out))[writes] - is_zero
            return np.where(other_zeros, 0, product[writes] / factors)
        return 1
