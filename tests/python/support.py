"""Inputs, comparisons and subprocesses that the tests share."""

import numpy as np
import torch

import processes
from checking import epsilon, raises, random_features  # noqa: F401 (for the tests)

REDUCERS = ("sum", "mean", "max", "min", "prod", "none")
BINARY_OPS = ("add", "sub", "mul", "div", "dot")
OPS = ("copy", *BINARY_OPS)
TARGETS = ("src", "dst", "edge")
HALVES = ("float16", "bfloat16")
DTYPES = (*HALVES, "float32", "float64")


def to_torch(array, requires_grad=False):
    dtype = getattr(torch, array.dtype.name)
    tensor = torch.from_numpy(array.astype(np.float64)).to(dtype)
    return tensor.requires_grad_(requires_grad)


def to_numpy(x):
    if not isinstance(x, torch.Tensor):
        return x
    return x.detach().double().numpy().astype(str(x.dtype).removeprefix("torch."))


def assert_equal(actual, expected, note=""):
    """The same shape and values, with NaN equal to NaN."""
    actual, expected = (
        np.asarray(to_numpy(x)).astype(np.float64) for x in (actual, expected)
    )
    np.testing.assert_array_equal(actual, expected, err_msg=str(note), strict=True)


def assert_close(actual, expected, terms, note="", roundings=0):
    """`actual` is `expected`, accumulated from `terms` terms and rounded once.

    `roundings` counts the intermediate results that may be stored in its own type.
    """
    actual, expected = to_numpy(actual), to_numpy(expected)
    assert actual.shape == expected.shape, note
    stored = epsilon(actual.dtype)
    accumulated = min(stored, epsilon("float32"))
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1.0)
    rtol, atol = stored / 2, scale * (8 * terms * accumulated + roundings * stored)
    actual = actual.astype(np.float64)
    if not np.allclose(actual, expected, rtol, atol):  # Far quicker than the report.
        np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=str(note))


def assert_same_bits(actual, expected, note=""):
    assert len(actual) == len(expected), note
    for a, b in zip(map(to_numpy, actual), map(to_numpy, expected)):
        assert (a.shape, a.dtype) == (b.shape, b.dtype), note
        same = a.tobytes() == b.tobytes()  # Apart, or pytest would diff the bytes.
        assert same, note


def run_python(source, *args):
    """Runs `source` in a new interpreter, and returns what it printed."""
    return processes.python(source, *args, timeout=600).stdout
