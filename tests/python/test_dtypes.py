"""The four float types, alone and mixed."""

import itertools

import numpy as np
import pytest

import edgefold as ef
import graphs
from problems import KERNELS, Problem
from support import DTYPES, HALVES, assert_equal, epsilon


@pytest.mark.parametrize(
    "dtypes", list(itertools.product(DTYPES, DTYPES)), ids="-".join
)
def test_promoted_output_and_gradients_of_the_inputs_types(dtypes, framework):
    for kernel in KERNELS:
        Problem(graphs.small(), *kernel, [(5,), (5,)], dtypes).check(framework)


@pytest.mark.parametrize(
    "dtypes", list(itertools.permutations(DTYPES, 2)), ids="-".join
)
def test_promotion_loses_no_bits(dtypes):
    lhs, rhs = (np.array([1 + epsilon(dtype)], dtype) for dtype in dtypes)
    out = ef.binary_reduce("sum", "sub", graphs.star(1).graph, "u", "e", lhs, rhs)
    assert_equal(out, [epsilon(dtypes[0]) - epsilon(dtypes[1])])


@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_value_is_copied_intact(simd_target, dtype):
    data = np.arange(2**16, dtype=np.uint16).view(dtype).reshape(1, -1)
    for reducer in ("sum", "max", "none"):
        out = ef.copy_reduce(reducer, graphs.star(1).graph, "src", data)
        with np.errstate(invalid="ignore"):
            assert_equal(out, data, reducer)


@pytest.mark.parametrize("dtype", HALVES)
def test_halves_round_to_nearest_even(simd_target, dtype):
    step = epsilon(dtype)
    lhs = np.tile([1, 1 + step, 1, 1, -1], (1, 7)).astype(dtype)
    rhs = (step * np.tile([0.5, 0.5, 0.75, 0.25, -0.75], (1, 7))).astype(dtype)
    expected = np.tile([1, 1 + 2 * step, 1 + step, 1, -1 - step], (1, 7))
    for reducer in ("sum", "max", "none"):
        out = ef.binary_reduce(reducer, "add", graphs.star(1).graph, "u", "e", lhs, rhs)
        assert_equal(out, expected, reducer)


@pytest.mark.parametrize("width", [1, 19])
@pytest.mark.parametrize("dtype", HALVES)
def test_halves_accumulate_in_float32(simd_target, dtype, width):
    star, ones = graphs.star(4096).graph, np.ones((4096, width), dtype)
    total = np.full((1, width), 4096)
    assert_equal(ef.copy_reduce("sum", star, "src", ones), total)
    assert_equal(ef.copy_reduce("mean", star, "src", ones), ones[:1])
    assert_equal(ef.binary_reduce("sum", "mul", star, "u", "e", ones, ones), total)

    _, pullback = ef.vjp(ef.copy_reduce, "sum", star.reverse(), "src", ones[:1])
    assert_equal(pullback(ones)[0], total)

    one_edge, wide = graphs.star(1).graph, np.ones((width, 4096), dtype)[None]
    out = ef.binary_reduce("none", "dot", one_edge, "u", "v", wide, wide)
    assert_equal(out, total[..., None])
    weight = np.ones((1, width, 1), dtype)
    _, pullback = ef.vjp(
        ef.binary_reduce, "sum", "mul", one_edge, "u", "e", wide, weight
    )
    assert_equal(pullback(wide)[1], total[..., None])


@pytest.mark.parametrize("dtype", HALVES)
def test_pieces_of_a_hub_are_not_rounded(dtype):
    data = np.repeat([1, -1], 2 * graphs.SPLIT).astype(dtype)
    data[0] = 1 + epsilon(dtype)
    out = ef.copy_reduce("sum", graphs.star(len(data)).graph, "src", data)
    assert_equal(out, [epsilon(dtype)])


@pytest.mark.parametrize(
    ("reducer", "op", "lhs", "rhs", "expected"),
    [
        ("mean", "mul", [60000, 60000], [1, 1], 60000),
        ("sum", "mul", [512, 512], [512, -512], 0),
        ("sum", "add", [60000, -60000], [60000, -60000], 0),
        ("sum", "div", [2**-10, 2**-10], [2**-20, 2**-20], 2048),
        ("prod", "mul", [1024, 1024, 2**-10], [1, 1, 1], 1024),
        ("sum", "mul", [60000, 60000], [1, 1], np.inf),
    ],
)
def test_only_the_result_can_overflow_float16(reducer, op, lhs, rhs, expected):
    graph = graphs.star(len(lhs)).graph
    lhs, rhs = np.array(lhs, np.float16), np.array(rhs, np.float16)
    assert_equal(ef.binary_reduce(reducer, op, graph, "u", "e", lhs, rhs), [expected])


def test_mean_by_a_degree_beyond_float16(framework):
    problem = Problem(graphs.star(2**16), "mean", "copy", ("src",), [()], ["float16"])
    problem.operands[0][:], problem.upstream[:] = 3, 1024
    out, gradient = problem.results(framework)
    assert_equal(out, [3])
    assert_equal(gradient, np.full(2**16, 2.0**-6))


@pytest.mark.parametrize("dtype", HALVES)
def test_winners_are_chosen_before_rounding(dtype):
    problem = Problem(graphs.star(2), "max", "add", ("src", "edge"))
    problem.operands = [np.ones(2, dtype), np.array([0, epsilon(dtype) / 4], dtype)]
    problem.upstream = np.ones(1, dtype)
    out, dx, _ = problem.results()
    assert_equal(out, [1])
    assert_equal(dx, [0, 1])


def test_float32_keeps_its_whole_mantissa(simd_target):
    rng = np.random.default_rng(6)
    for kernel in KERNELS:
        problem = Problem(graphs.small(), *kernel, [(19,)] * 2, ["float32"] * 2)
        for x in (*problem.operands, problem.upstream):
            x *= rng.uniform(0.9, 1.1, x.shape)
        problem.check()
