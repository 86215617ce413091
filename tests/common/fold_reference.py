"""Messages and `fold` in plain PyTorch, with every edge's value in one tensor.

A `Reference` stands in for the module `edgefold`, so one function serves both:

    def layer(lib, g, x):
        return lib.fold("sum", g, lib.src(x).relu())

    layer(ef, edges.build(), x), layer(Reference(edges), None, x)
"""

import math
import operator

import numpy as np
import torch

from dropout_mask import dropout_factors


def _binary(function):
    def forward(self, other):
        return self.new(function(*self.lib.aligned(self, other)))

    def reflected(self, other):
        return self.new(function(*self.lib.aligned(other, self)))

    return forward, reflected


def _with_kink(function):
    def method(self, other):
        x, y = self.lib.aligned(self, other)
        self.lib.note_gaps(x - y)
        return self.new(function(x, y))

    return method


def _unary(function):
    return lambda self: self.new(function(self.values))


class Dense:
    """A Message. `values` has a row for each edge that is not padding."""

    def __init__(self, lib, values):
        self.lib, self.values, self.shape = lib, values, tuple(values.shape[1:])

    def new(self, values):
        return Dense(self.lib, values)

    __add__, __radd__ = _binary(operator.add)
    __sub__, __rsub__ = _binary(operator.sub)
    __mul__, __rmul__ = _binary(operator.mul)
    __truediv__, __rtruediv__ = _binary(operator.truediv)
    __and__, __or__ = _binary(operator.and_)[0], _binary(operator.or_)[0]
    __eq__, __ne__ = _with_kink(operator.eq), _with_kink(operator.ne)
    __lt__, __le__ = _with_kink(operator.lt), _with_kink(operator.le)
    __gt__, __ge__ = _with_kink(operator.gt), _with_kink(operator.ge)
    maximum, minimum = _with_kink(torch.maximum), _with_kink(torch.minimum)
    __neg__, __invert__ = _unary(operator.neg), _unary(operator.invert)
    exp, log, sqrt = _unary(torch.exp), _unary(torch.log), _unary(torch.sqrt)
    sin, cos, tanh = _unary(torch.sin), _unary(torch.cos), _unary(torch.tanh)
    sigmoid = _unary(torch.sigmoid)
    silu = _unary(lambda x: x * x.sigmoid())
    softplus = _unary(lambda x: x.exp().log1p())
    gelu = _unary(lambda x: x * torch.erfc(-x / math.sqrt(2)) / 2)
    stop_gradient = _unary(torch.detach)

    def __pow__(self, exponent):
        return self.new(self.values**exponent)

    def __abs__(self):
        self.lib.note_gaps(self.values)
        return self.new(self.values * self.values.detach().sign())

    def relu(self):
        return self.lib.where(self > 0, self, 0)

    def leaky_relu(self, negative_slope=0.01):
        return self.lib.where(self > 0, self, self * negative_slope)

    def elu(self, alpha=1.0):
        return self.lib.where(self > 0, self, self.new(self.values.expm1()) * alpha)

    def clip(self, min=None, max=None):
        result = self if min is None else self.lib.where(self < min, min, self)
        return result if max is None else self.lib.where(self > max, max, result)

    def _axes(self, axis):
        axes = range(len(self.shape)) if axis is None else np.atleast_1d(axis)
        return [1 + int(a) % len(self.shape) for a in axes]

    def sum(self, axis=None, keepdims=False):
        axes = self._axes(axis)
        return self.new(self.values.sum(axes, keepdims)) if axes else self

    def mean(self, axis=None, keepdims=False):
        axes = self._axes(axis)
        return self.new(self.values.mean(axes, keepdims)) if axes else self

    def softmax(self, axis=-1):
        return self.new(self.values.softmax(*self._axes(axis)))

    def reshape(self, *shape):
        shape = np.empty(self.shape).reshape(*shape).shape
        return self.new(self.values.reshape(len(self.values), *shape))

    def __getitem__(self, index):
        size = math.prod(self.shape)
        places = np.array(np.arange(size).reshape(self.shape)[index])
        chosen = self.reshape(size).values[:, torch.tensor(places.ravel())]
        return self.new(chosen).reshape(places.shape)

    def __matmul__(self, w):
        if not isinstance(w, Dense):
            return self.new(self.values @ w)
        rows = self.reshape(math.prod(self.shape[:-1]), self.shape[-1])
        return self.new(rows.values @ w.values).reshape(*self.shape[:-1], w.shape[1])

    def edge_softmax(self):
        lib = self.lib
        top = lib.table(self.values.detach(), -math.inf).amax(1)
        powers = (
            self.values - torch.where(top == -math.inf, 0, top)[lib.dst_ids]
        ).exp()
        sums = lib.table(powers, 0).sum(1)
        return self.new(powers / torch.where(sums == 0, 1, sums)[lib.dst_ids])

    def dropout(self, p, seed):
        count = self.lib.num_edges
        factors = dropout_factors(int(seed), p, count, math.prod(self.shape))
        factors = torch.tensor(factors.reshape(count, *self.shape))
        return self * self.lib.edge(factors)


class Reference:
    """`edges` is a `padded.Padded`."""

    def __init__(self, edges):
        ids = np.flatnonzero(edges.mask)
        src, dst = edges.src[ids], edges.dst[ids]
        self.num_edges = len(edges.mask)
        self.edge_ids, self.src_ids, self.dst_ids = map(torch.tensor, (ids, src, dst))
        # Each destination's edges, in the order that settles ties. The rest of its row
        # is len(ids), the place where `table` puts the filler.
        degrees = np.bincount(dst, minlength=edges.counts[1])
        slots = np.full((len(degrees), degrees.max(initial=1)), len(ids))
        slots[np.arange(slots.shape[1]) < degrees[:, None]] = np.lexsort((src, dst))
        self.slots, self.degrees = torch.tensor(slots), torch.tensor(degrees)
        self.result_kinds = []  # "dst" or "edge", for each result of the last fold.
        self.gaps = None  # If a list, it collects the distances from kinks and ties.

    def note_gaps(self, distances):
        if self.gaps is not None:
            self.gaps.append(distances.detach().abs().ravel())

    def _read(self, x, ids, map):
        return Dense(self, x[ids if map is None else torch.as_tensor(map)[ids]])

    def src(self, x, map=None):
        return self._read(x, self.src_ids, map)

    def dst(self, x, map=None):
        return self._read(x, self.dst_ids, map)

    def edge(self, x, map=None):
        return self._read(x, self.edge_ids, map)

    def aligned(self, *operands):
        """Tensors that PyTorch broadcasts as the operands should be."""
        tensors = [
            x.values
            if isinstance(x, Dense)
            else (x if torch.is_tensor(x) else torch.tensor(x, dtype=torch.float64))[
                None
            ]
            for x in operands
        ]
        rank = max(x.ndim for x in tensors)
        return [x[(slice(None), *[None] * (rank - x.ndim))] for x in tensors]

    def where(self, mask, a, b):
        return Dense(self, torch.where(*self.aligned(mask, a, b)))

    def concat(self, messages, axis=-1):
        values = [m.values for m in messages]
        return Dense(self, torch.cat(values, *messages[0]._axes(axis)))

    def table(self, values, filler):
        """The values by destination, as (num_dst, the largest degree, ...)."""
        extra = torch.full((1, *values.shape[1:]), filler, dtype=values.dtype)
        return torch.cat([values, extra])[self.slots]

    def fold(self, reducer, graph, message):
        given = [x if isinstance(x, tuple) else (x,) for x in (reducer, message)]
        count = max(map(len, given))
        reducers, messages = (x * (count // len(x)) for x in given)
        self.result_kinds = ["edge" if r == "none" else "dst" for r in reducers]
        results = tuple(self._reduce(r, m.values) for r, m in zip(reducers, messages))
        is_tuple = isinstance(reducer, tuple) or isinstance(message, tuple)
        return results if is_tuple else results[0]

    def _reduce(self, reducer, x):
        degrees = self.degrees.reshape(-1, *[1] * (x.ndim - 1))
        if reducer == "none":
            zeros = torch.zeros((self.num_edges, *x.shape[1:]), dtype=x.dtype)
            return zeros.index_add(0, self.edge_ids, x)
        if reducer == "sum":
            return self.table(x, 0).sum(1)
        if reducer == "mean":
            return self._reduce("sum", x) / degrees.clamp(min=1)
        if reducer == "prod":
            table = self.table(x, 1)
            while table.shape[1] > 1:  # By halves, which is exact at zeros.
                half = table.shape[1] // 2
                pairs = table[:, :half] * table[:, half : 2 * half]
                table = torch.cat([pairs, table[:, 2 * half :]], 1)
            return table[:, 0]
        if reducer == "min":
            return -self._reduce("max", -x)
        if reducer == "max":
            table = self.table(x, -math.inf)
            winners = table.argmax(1, keepdim=True)
            top = table.gather(1, winners)
            self.note_gaps((table - top).scatter(1, winners, math.inf))
            return torch.where(degrees > 0, top[:, 0], 0)
        # Measured from one of the row's own values, a constant row is exactly 0.
        x = x - self.table(x.detach(), 0)[:, 0][self.dst_ids]
        var = self._reduce("mean", (x - self._reduce("mean", x)[self.dst_ids]) ** 2)
        if reducer == "var":
            return var
        assert reducer == "std"
        std = torch.where(var == 0, 0, torch.where(var == 0, 1, var).sqrt())
        # Its second derivative grows as 1 / std, so it needs a wider berth than a kink.
        self.note_gaps(torch.where(degrees > 1, std**2, math.inf))
        return std
