"""A toy framework that knows nothing of edgefold: an array, and a tape."""

import contextlib

import numpy as np

_tapes = [None]


class Tensor:
    def __init__(self, data):
        self.data = data

    @property
    def shape(self):
        return self.data.shape

    def astype(self, dtype):
        return _record_one(
            self.data.astype(dtype), [self], lambda g: [g.astype(self.data.dtype)]
        )

    def __add__(self, other):
        return _record_one(self.data + other.data, [self, other], lambda g: [g, g])

    def __mul__(self, other):
        return _record_one(
            self.data * other.data, [self, other], lambda g: [g * other, g * self]
        )

    def __truediv__(self, other):
        def pull(g):
            return [g / other, Tensor(-g.data * self.data / other.data**2)]

        return _record_one(self.data / other.data, [self, other], pull)


def is_recording():
    return _tapes[-1] is not None


@contextlib.contextmanager
def using(tape):
    """Records on `tape`, a list; with None, on nothing."""
    _tapes.append(tape)
    try:
        yield
    finally:
        _tapes.pop()


def record(inputs, results, pull):
    """`pull` takes a gradient or None for each result, and gives one for each input."""
    if is_recording():
        _tapes[-1].append((inputs, results, pull))


def grad(function, inputs, head):
    if is_recording():
        raise NotImplementedError("toygrad has no second derivatives")
    with using(tape := []):
        totals = {function(*inputs): head}
    for operands, results, pull in reversed(tape):
        heads = [totals.get(y) for y in results]
        if any(heads):
            for x, share in zip(operands, pull(*heads), strict=True):
                if share is not None:
                    totals[x] = totals[x] + share if x in totals else share
    return [totals.get(x) for x in inputs]


def _record_one(data, inputs, pull):
    result = Tensor(np.asarray(data))
    record(inputs, [result], pull)
    return result
