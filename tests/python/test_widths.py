"""Widths and degrees on both sides of every vector and tile boundary."""

import numpy as np
import pytest

import graphs
from problems import KERNELS, Problem
from support import DTYPES, assert_equal

WIDTHS = [
    *range(1, 19),
    *(edge + step for edge in (24, 32, 48, 64, 128, 256) for step in (-1, 0, 1)),
]


@pytest.mark.parametrize("dtype", DTYPES)
def test_operands_of_one_shape(simd_target, dtype):
    for width in WIDTHS:
        for kernel in KERNELS:
            Problem(graphs.small(), *kernel, [(width,)] * 2, [dtype] * 2).check()


@pytest.mark.parametrize("dtype", DTYPES)
def test_weights_and_heads(simd_target, dtype):
    for width in WIDTHS:
        for *kernel, shapes in [
            ("sum", "mul", ("src", "edge"), [(width,), ()]),
            ("sum", "mul", ("src", "edge"), [(3, width), (3, 1)]),
            ("mean", "div", ("src", "dst"), [(2, width), (2, 1)]),
            ("max", "mul", ("edge", "src"), [(2, 1), (2, width)]),
            ("none", "dot", ("src", "dst"), [(3, width), (3, width)]),
            ("none", "dot", ("src", "dst"), [(width, 2), (width, 2)]),
        ]:
            Problem(graphs.small(), *kernel, shapes, [dtype] * 2).check()


@pytest.mark.parametrize("width", [1, 2, 16, 21])
def test_degrees(simd_target, width):
    edges = graphs.with_degrees([*range(19), 31, 32, 33, 63, 64, 65, 0], num_src=50)
    for kernel in KERNELS:
        Problem(edges, *kernel, [(width,)] * 2, ["float32"] * 2).tamed().check()


@pytest.mark.parametrize("dtype", DTYPES)
def test_partial_vectors_keep_to_their_rows(simd_target, dtype):
    """Each row lies between NaNs, which must be neither used nor overwritten."""

    def fenced(x):
        buffer = np.full((len(x) + 2, x.shape[1] + 3), np.nan, dtype)
        buffer[1:-1, 1:-2] = x
        return buffer, buffer[1:-1, 1:-2]

    for width in (1, 3, 7, 9, 15, 17, 33, 65):
        for kernel in KERNELS:
            problem = Problem(graphs.small(), *kernel, [(width,)] * 2, [dtype] * 2)
            buffer, out = fenced(np.full(problem.shape, np.nan))
            problem(*(fenced(x)[1] for x in problem.operands), out=out)
            problem.check_output(out)
            assert_equal(buffer, fenced(out)[0], problem)
