"""Each function of a Message: its accuracy, its extremes and its kinks.

The true values are computed in long double, which has 11 bits more than float64.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import edgefold as ef
from support import assert_equal

LONG = np.longdouble
PI = 4 * np.arctan(LONG(1))
each_type = pytest.mark.parametrize("dtype", ["float32", "float64"])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def normal_density(x):
    return np.exp(-x * x / 2) / np.sqrt(2 * PI)


def normal_cdf(x):
    """`math.erfc`, corrected for the rounding of its argument to float64."""
    z = -x / np.sqrt(LONG(2))
    rounded = z.astype(np.float64)
    correction = np.nan_to_num((z - rounded) * np.exp(-z * z)) / np.sqrt(PI)
    return np.array([*map(math.erfc, rounded)], LONG) / 2 - correction


class Function(NamedTuple):
    build: Callable
    value: Callable
    slope: Callable
    # The usual formula of its derivative subtracts, as in 1 - tanh(x)^2, so the error is
    # measured against 1 and not against the derivative.
    slope_cancels: bool = False
    # It tends to 0 on the left, where a factor underflows before the result does.
    has_tail: bool = False


def power(p):
    return Function(lambda m: m**p, lambda x: x**p, lambda x: p * x ** (p - 1))


SMOOTH = {
    "exp": Function(lambda m: m.exp(), np.exp, np.exp),
    "log": Function(lambda m: m.log(), np.log, np.reciprocal),
    "sqrt": Function(lambda m: m.sqrt(), np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "sin": Function(lambda m: m.sin(), np.sin, np.cos),
    "cos": Function(lambda m: m.cos(), np.cos, lambda x: -np.sin(x)),
    "tanh": Function(lambda m: m.tanh(), np.tanh, lambda x: np.cosh(x) ** -2, True),
    "sigmoid": Function(
        lambda m: m.sigmoid(), sigmoid, lambda x: sigmoid(x) * sigmoid(-x), True, True
    ),
    "silu": Function(
        lambda m: m.silu(),
        lambda x: x * sigmoid(x),
        lambda x: sigmoid(x) * (1 + x * sigmoid(-x)),
        True,
        True,
    ),
    "softplus": Function(
        lambda m: m.softplus(), lambda x: np.logaddexp(x, 0), sigmoid, has_tail=True
    ),
    "gelu": Function(
        lambda m: m.gelu(),
        lambda x: x * normal_cdf(x),
        lambda x: normal_cdf(x) + x * normal_density(x),
        True,
        True,
    ),
    "reciprocal": Function(lambda m: 1 / m, np.reciprocal, lambda x: -1 / (x * x)),
    **{f"power {p}": power(p) for p in (2, 3, -1, -2, 7, 1.5, -0.75)},
}
PIECEWISE = {
    "abs": Function(abs, np.abs, np.sign),
    "relu": Function(lambda m: m.relu(), lambda x: np.maximum(x, 0), lambda x: x > 0),
    "leaky_relu": Function(
        lambda m: m.leaky_relu(0.25),
        lambda x: np.where(x > 0, x, x / 4),
        lambda x: np.where(x > 0, 1, 0.25),
    ),
    "elu": Function(
        lambda m: m.elu(1.5),
        lambda x: np.where(x > 0, x, 1.5 * np.expm1(x)),
        lambda x: np.where(x > 0, 1, 1.5 * np.exp(x)),
        True,
    ),
    "clip": Function(
        lambda m: m.clip(-2, 3),
        lambda x: np.clip(x, -2, 3),
        lambda x: (x >= -2) & (x <= 3),
    ),
}
FUNCTIONS = SMOOTH | PIECEWISE


def on_each_edge(build, *arrays, width=1):
    """The Message's values, and then its derivative by each array."""
    rows = [x.reshape(-1, width) for x in arrays]
    ids = np.arange(len(rows[0]))
    graph = ef.Graph.from_edges(ids, ids // 5, len(ids))
    out, pullback = ef.vjp(
        lambda *xs: ef.fold("none", graph, build(*map(ef.edge, xs))), *rows
    )
    return [x.ravel() for x in (out, *pullback(np.ones_like(out)))]


def sweep(dtype):
    """Every range of exponents, and closely where the functions bend or overflow."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    limit = np.log(info.max)
    sizes = np.concatenate(
        [
            2.0 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 0.01, 1000),
            2.0 ** rng.uniform(-30, 30, 1000),
            rng.uniform(0, 2, 1000),
            rng.uniform(0, 40, 1000),
            rng.uniform(0.9 * limit, 1.2 * limit, 500),
            np.arange(1, 201) * np.pi / 2,
            1 + np.arange(-50, 50) * info.eps,
        ]
    )
    return np.concatenate([sizes, -sizes]).astype(dtype)


def extremes(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny / 8, info.tiny, 1e-20, 1, 1e20]
    sizes = np.array([*sizes, info.max / 2, info.max, np.inf, np.nan], dtype)
    return np.concatenate([sizes, -sizes])


@functools.cache
def truth(name, points, dtype):
    x = points(dtype).astype(LONG)
    with np.errstate(all="ignore"):
        return [
            f(x).astype(LONG) for f in (FUNCTIONS[name].value, FUNCTIONS[name].slope)
        ]


def assert_within(ulps, actual, expected, x, floor, note):
    """Units in the last place are those of `expected`, or of `floor` if that is larger."""
    with np.errstate(all="ignore"):
        rounded, info = expected.astype(actual.dtype), np.finfo(actual.dtype)
        size = np.maximum(np.abs(rounded), floor).astype(actual.dtype)
        errors = np.abs(actual - expected) / np.spacing(np.minimum(size, info.max / 2))
    same = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
    wrong = np.flatnonzero(~same & ~(errors <= ulps))
    report = [(x[i], actual[i], rounded[i], float(errors[i])) for i in wrong[:6]]
    assert not report, f"{note}, {len(wrong)} times (x, actual, expected, ulps)"


def check(name, points, dtype, width):
    function, x, info = FUNCTIONS[name], points(dtype), np.finfo(dtype)
    values, slopes = on_each_edge(function.build, x, width=width)
    true_values, true_slopes = truth(name, points, dtype)
    size = np.clip(np.nan_to_num(-x), 0, 1000)
    floor = (function.has_tail & (size > 1)) * size * (info.tiny / info.eps)
    # These two are products of several rounded factors. Left of 0, rounding x / sqrt(2)
    # alone moves gelu by x^2 units.
    ulps = 6 if name in ("gelu", "power 7") else 4
    ulps += (name == "gelu") * np.minimum(size, 40) ** 2
    # The contract leaves open the places where a formula is 0 times infinity, and the
    # derivative where the function has no value.
    is_open = np.isinf(x) & np.isnan(true_values) & (name in ("silu", "gelu"))
    keep = ~is_open
    assert_within(
        ulps[keep], values[keep], true_values[keep], x[keep], floor[keep], "value"
    )
    keep = ~np.isnan(true_values) & ~np.isnan(true_slopes)
    keep |= np.isnan(x) & (name in SMOOTH)
    if name == "power -0.75":  # As in PyTorch, x^-1.75 overflows before it is scaled.
        keep &= ~(
            (np.abs(true_slopes) > 0.75 * info.max) & (np.abs(true_slopes) <= info.max)
        )
    # A derivative's own factor, such as x^6, may round in the subnormal range.
    floor = np.maximum(floor, 1 if function.slope_cancels else 8 * info.tiny)
    if name == "silu":  # Its derivative multiplies the cancelled 1 - sigmoid(x) by x.
        floor = np.clip(np.nan_to_num(x), 1, 16)
    assert_within(
        8, slopes[keep], true_slopes[keep], x[keep], floor[keep], "derivative"
    )


@each_type
@pytest.mark.parametrize("name", FUNCTIONS)
def test_accuracy(name, dtype, simd_target):
    for width in (1, 48):
        check(name, sweep, dtype, width)


@each_type
@pytest.mark.parametrize("name", FUNCTIONS)
def test_extremes(name, dtype, simd_target):
    for width in (1, 11):
        check(name, extremes, dtype, width)


@each_type
def test_the_sign_of_zero(dtype, simd_target):
    zeros = np.array([0.0, -0.0], dtype)
    for name in ("sin", "tanh", "sqrt", "abs", "power 2", "power 3"):
        values, _ = on_each_edge(FUNCTIONS[name].build, zeros)
        assert_equal(np.signbit(values), np.signbit(FUNCTIONS[name].value(zeros)), name)
    assert np.signbit(on_each_edge(lambda m: -m, zeros)[0]).tolist() == [True, False]


@each_type
@pytest.mark.parametrize(
    ("build", "x", "value", "slope"),
    [
        (lambda m: m.relu(), 0, 0, 0),
        (abs, 0, 0, 0),
        (lambda m: m.leaky_relu(), 0, 0, 0.01),
        (lambda m: m.leaky_relu(negative_slope=3), 0, 0, 3),
        (lambda m: m.leaky_relu(3), -1, -3, 3),
        (lambda m: m.leaky_relu(-2), -1, 2, -2),
        (lambda m: m.elu(), 0, 0, 1),
        (lambda m: m.elu(alpha=0.5), 0, 0, 0.5),
        (lambda m: m.clip(-1, 2), -1, -1, 1),
        (lambda m: m.clip(-1, 2), 2, 2, 1),
        (lambda m: m.clip(min=0), 0, 0, 1),
        (lambda m: m.clip(max=0), 0, 0, 1),
        (lambda m: m.clip(2, 2), 2, 2, 1),
        (lambda m: m.maximum(2), 2, 2, 0.5),
        (lambda m: m.minimum(2), 2, 2, 0.5),
        (lambda m: m.maximum(m), 2, 2, 1),
        (lambda m: m**0, 0, 1, 0),
        (lambda m: m**1, 0, 0, 1),
        (lambda m: m**2.0, -3, 9, -6),
        (lambda m: m**0.5, 4, 2, 0.25),
        (lambda m: m * m.stop_gradient(), 3, 9, 3),
    ],
)
def test_kinks(build, x, value, slope, dtype, simd_target):
    found = on_each_edge(build, np.array([x], dtype))
    assert_equal(found, np.array([[value], [slope]], dtype))


@each_type
def test_maximum_and_minimum_split_a_tie_and_keep_nan(dtype, simd_target):
    a = np.array([1, 2, 3, 0.0, np.inf, np.nan, 1], dtype)
    b = np.array([2, 2, 2, -0.0, np.inf, 1, np.nan], dtype)
    for name, shares in ("maximum", [0, 0.5, 1]), ("minimum", [1, 0.5, 0]):
        values, da, db = on_each_edge(lambda x, y, f=name: getattr(x, f)(y), a, b)
        assert_equal(values, getattr(np, name)(a, b))
        assert_equal(da[:5], [*shares, 0.5, 0.5])
        assert_equal(db[:5], 1 - da[:5])


@each_type
@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons_of_extremes(name, dtype, simd_target):
    a, b = (x.ravel() for x in np.meshgrid(extremes(dtype), extremes(dtype)))
    expected = getattr(a, f"__{name}__")(b)
    for build, wanted in (lambda m: m * 1, expected), (lambda m: 1 * ~m, ~expected):
        values, da, db = on_each_edge(
            lambda x, y, f=build: f(getattr(x, f"__{name}__")(y)), a, b
        )
        assert_equal(values, wanted)
        assert not da.any() and not db.any()


@each_type
def test_softmax_of_features_far_from_zero(dtype, simd_target):
    x = np.array([[1e30, 1e30, 0], [-1e30, -np.inf, -1e30], [-800, 800, 0]], dtype)
    values, slopes = on_each_edge(lambda m: m.softmax(), x, width=3)
    assert_equal(values, [0.5, 0.5, 0, 0.5, 0, 0.5, 0, 1, 0])
    assert not slopes.any()
