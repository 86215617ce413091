"""Types, and comparisons of NumPy arrays."""

import numpy as np
import pytest

DTYPES = ("float16", "bfloat16", "float32", "float64")


def promoted(dtypes):
    names = set(dtypes)
    if len(names) == 1:
        return names.pop()
    return "float64" if "float64" in names else "float32"


def assert_close(actual, expected, rtol, share, note):
    """Within `rtol` of each element, plus `share` of the largest finite one or of 1."""
    assert actual.shape == expected.shape, note
    atol = share * np.abs(expected[np.isfinite(expected)]).max(initial=1.0)
    actual = actual.astype(np.float64)
    if not np.allclose(actual, expected, rtol, atol):  # Far quicker than the report.
        np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=str(note))


def assert_equal(actual, expected, note=""):
    """The same shape and values, with NaN equal to NaN."""
    actual, expected = (np.asarray(x).astype(np.float64) for x in (actual, expected))
    np.testing.assert_array_equal(actual, expected, err_msg=str(note), strict=True)


def assert_same_bits(actual, expected, note=""):
    for a, b in zip(actual, expected, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype), note
        same = a.tobytes() == b.tobytes()  # Apart, or pytest would diff the bytes.
        assert same, note


def quick_among(values, *chosen):
    """Parameters, of which the `chosen` ones belong to the quick selection."""
    assert set(chosen) <= set(values)
    marks = {value: [pytest.mark.quick] for value in chosen}
    return [pytest.param(v, marks=marks.get(v, []), id=str(v)) for v in values]
