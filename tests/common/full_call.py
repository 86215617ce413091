"""A Call that uses all of the interface at once, as no kernel does."""

import numpy as np

import edgefold as ef
from edgefold._base.registry import backend_of


class Split(ef.Call):
    """(count, x) to (exp(x), count * x), with residuals of both kinds."""

    num_results = 2

    def __init__(self, like):
        self.backend, self.wanted = backend_of(like, "like"), None

    def _values(self, array):
        return np.asarray(ef.asarray(array))

    def _array(self, values):
        return self.backend.adopt(ef.asarray(values))

    def evaluate(self, inputs):
        return self.forward(inputs)[:2]

    def forward(self, inputs):
        count, x = map(self._values, inputs)
        return [*map(self._array, [np.exp(x), count * x, count + 1, x * 0 + 1])]

    def saves(self, wanted):
        return [False, False, True, False, True, True]

    def backward(self, primals, gradients, wanted):
        self.wanted = list(wanted)
        power, successor, one = (self._values(primals[i]) for i in (2, 4, 5))
        first, second = (0 if g is None else self._values(g) for g in gradients)
        return [None, self._array(first * power + second * (successor - one))]


def check(suite):
    """Differentiates each result alone, with the hooks of a conformance suite."""
    counts, values = np.array([2, 3], "int32"), np.array([0.5, -1.0])
    head = np.array([10.0, 100.0])
    for result, slope in enumerate([np.exp(values), counts]):
        count, x = suite.from_numpy(counts), suite.from_numpy(values)
        call = Split(x)

        def function(x, call=call, count=count, result=result):
            results = call.backend.apply(call, [count, x])
            assert len(results) == 2
            return results[result]

        (share,) = suite.gradients(function, [x], suite.from_numpy(head))
        np.testing.assert_array_equal(suite.to_numpy(share), head * slope)
        assert call.wanted == [False, True]
