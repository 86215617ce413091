"""What the suites for the CPU and for a GPU both check with. It needs no framework."""

import contextlib
import functools
import re

import ml_dtypes
import numpy as np
import pytest


def random_features(rng, shape, dtype="float64"):
    """Values of either sign, between 0.5 and 1.5 in size.

    Below float64 they have 8 bits, so that float32 forms their sums and products
    exactly and picks the same winners as the reference.
    """
    size = rng.uniform(0.5, 1.5, shape)
    if dtype != "float64":
        size = np.round(size * 128) / 128
    return (size * rng.choice([-1.0, 1.0], shape)).astype(dtype)


@functools.cache
def epsilon(dtype):
    return float(ml_dtypes.finfo(np.dtype(dtype)).eps)


@contextlib.contextmanager
def raises(error, *words):
    """Expects `error`, with each of `words` whole in its message."""
    with pytest.raises(error) as caught:
        yield caught
    message = str(caught.value)
    for word in map(str, words):
        assert re.search(rf"(?<!\w){re.escape(word)}(?!\w)", message), (word, message)
