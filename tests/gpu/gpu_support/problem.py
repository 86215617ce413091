"""One call with its inputs, and its comparison with a float64 reference."""

import numpy as np

from checking import random_features

from .edges import on
from .values import assert_close, assert_same_bits, promoted


class Problem:
    """Tests may replace `inputs`, and `upstream`, which is the result's gradient.

    A subclass has `call(graph, *arrays)`; `reference(inputs, upstream)`, which gives
    the result and then the gradients; and `tolerance(dtype, is_gradient)`, which gives
    the `rtol` and `share` of `assert_close`.
    """

    def __init__(self, fw, edges, shapes, dtypes, out_shape):
        self.fw, self.edges = fw, on(fw.device, edges)
        self.shapes, self.dtypes, self.out_shape = shapes, dtypes, out_shape
        self.draw(seed=0)

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        self.inputs = [random_features(rng, *x) for x in zip(self.shapes, self.dtypes)]
        self.upstream = random_features(rng, self.out_shape, promoted(self.dtypes))

    def __call__(self, *arrays, **options):
        return self.call(self.edges.graph, *arrays, **options)

    def arrays(self):
        """The inputs and then the upstream gradient, on the device."""
        return self.fw.arrays([*self.inputs, self.upstream])

    def launch(self, arrays, function=None):
        return self.fw.differentiate(function or self, arrays[:-1], arrays[-1])

    def results(self, function=None):
        return [*map(self.fw.to_numpy, self.launch(self.arrays(), function))]

    def output(self):
        """With no gradient recorded, which may take another kernel."""
        return self.fw.to_numpy(self(*self.fw.arrays(self.inputs)))

    def expected(self):
        *inputs, upstream = (x.astype(float) for x in (*self.inputs, self.upstream))
        with np.errstate(all="ignore"):
            return self.reference(inputs, upstream)

    def compare(self, results):
        likes = [self.upstream, *self.inputs]
        rows = zip(results, self.expected(), likes, strict=True)
        for i, (actual, expected, like) in enumerate(rows):
            note = f"{f'gradient {i - 1}' if i else 'result'} of {self}"
            assert actual.dtype == like.dtype, note
            assert_close(actual, expected, *self.tolerance(like.dtype, i > 0), note)

    def compare_arrays(self, arrays):
        self.compare([*map(self.fw.to_numpy, arrays)])

    def check(self):
        results = self.results()
        self.compare(results)
        assert_same_bits([self.output()], results[:1], self)

    def slopes(self, directions):
        """How the result and the gradients change as the inputs move, by differences."""
        step = 1e-6
        ahead, behind = (
            self.reference(
                [x + sign * step * d for x, d in zip(self.inputs, directions)],
                self.upstream,
            )
            for sign in (1, -1)
        )
        return [(a - b) / (2 * step) for a, b in zip(ahead, behind)]

    def check_second_order(self):
        """Differentiates each float64 gradient, by the upstream one and the inputs."""
        fw, rng = self.fw, np.random.default_rng(9)
        for i, x in enumerate(self.inputs):
            directions = [np.zeros_like(y) for y in self.inputs]
            directions[i] = random_features(rng, x.shape, "float64")
            shares = fw.gradients(
                lambda upstream, *xs, i=i: fw.gradients(self, xs, upstream)[i],
                fw.arrays([self.upstream, *self.inputs]),
                fw.from_numpy(directions[i]),
            )
            for share, slope in zip(shares, self.slopes(directions), strict=True):
                actual = np.zeros_like(slope) if share is None else fw.to_numpy(share)
                assert_close(actual, slope, 0, 1e-7, f"second order {i} of {self}")


def sum_rows(values, rows, count):
    total = np.zeros((count, *values.shape[1:]))
    np.add.at(total, rows, values)
    return total
