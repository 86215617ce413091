"""The mask of attention's dropout, in NumPy alone."""

import numpy as np


def dropout_factors(seed, rate, num_edges, heads):
    """The mask as docs/api.md defines it."""
    step = np.uint64(0x9E3779B97F4A7C15)

    def mix(x):
        x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        return x ^ x >> np.uint64(31)

    key = mix(np.array([seed % 2**64], np.uint64))
    by_edge = mix(key + np.arange(num_edges, dtype=np.uint64) * step)
    draws = mix(by_edge[:, None] + np.arange(1, heads + 1, dtype=np.uint64) * step)
    return (draws >= np.uint64(int(rate * 2**64))) / (1 - rate)
