"""The calls that go to cuSPARSE, with that route on and off."""

import ctypes

import numpy as np
import pytest
from gpu_support import edges
from gpu_support.framework import EAGER
from gpu_support.kernel import Kernel
from gpu_support.values import assert_same_bits, quick_among

import graphs
import layouts
from edgefold import _core

SUM, DOT = "sum mul src edge", "none dot src dst"
pytestmark = pytest.mark.parametrize("kernel", [SUM, DOT])
counted = pytest.mark.cuda("it counts the calls of cuSPARSE")


@pytest.fixture(params=["1", "0"], ids=["on", "off"])
def route(request, monkeypatch):
    monkeypatch.setenv("EDGEFOLD_CUSPARSE", request.param)
    return request.param == "1"


def make(fw, kernel, width=16, dtype="float32", graph=None):
    shapes = [(width,), () if kernel == SUM else (width,)]
    return Kernel(fw, graph or edges.simple(), kernel, shapes, dtype)


def is_routed(fw, kernel):
    """Before version 12.7, cuSPARSE's sums do not repeat their bits."""
    version = [ctypes.c_int(), ctypes.c_int()]
    for part, number in enumerate(version):
        ctypes.CDLL("libcusparse.so.12").cusparseGetProperty(part, ctypes.byref(number))
    is_recent = [number.value for number in version] >= [12, 7]
    return fw.name != "jax" and (kernel == DOT or is_recent)


def uses_cusparse(problem):
    before = _core.cusparse_calls()
    problem.output()
    return _core.cusparse_calls() > before


@pytest.mark.parametrize("dtype", quick_among(["float32", "float64"], "float32"))
def test_values(fw, kernel, dtype, route):
    """One graph meets each width in turn, and then the first with other values."""
    for seed, width in enumerate([4, 3, 4]):
        problem = make(fw, kernel, width, dtype)
        problem.draw(seed)
        problem.check()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [1, 16, 47, 128, 260])
def test_widths_repeat_their_bits(fw, kernel, width, dtype, route):
    problem = make(fw, kernel, width, dtype)
    problem.inputs[0] /= 3  # So that sums are rounded, and show their order.
    first = problem.results()
    problem.compare(first)
    for _ in range(3):
        assert_same_bits(problem.results(), first)


@pytest.mark.frameworks(*EAGER)
@pytest.mark.parametrize("layout", [np.array, *layouts.STRIDED])
def test_layouts_and_a_poisoned_out(fw, kernel, layout, route):
    problem = make(fw, kernel)
    problem.inputs = [layout(x) if x.ndim > 1 else x for x in problem.inputs]
    out = fw.from_numpy(layout(np.full(problem.out_shape, np.nan, np.float32)))
    problem(*fw.arrays(problem.inputs), out=out)
    problem.compare([fw.to_numpy(out), *problem.results()[1:]])


def test_nan_and_infinity_reach_only_their_own_edges(fw, kernel, route):
    problem = make(fw, kernel)
    x = problem.inputs[0]
    x[0], x[problem.edges.src[0], 1], x[problem.edges.src[-1], 2] = (
        np.nan,
        np.nan,
        np.inf,
    )
    problem.check()


@counted
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_route_follows_its_switch(fw, kernel, dtype, route):
    for graph in (edges.simple(), edges.derived(fw.device, edges.simple(), "sorted")):
        problem = make(fw, kernel, dtype=dtype, graph=graph)
        assert uses_cusparse(problem) == (route and is_routed(fw, kernel))


@counted
def test_what_cusparse_is_not_given(fw, kernel, monkeypatch):
    monkeypatch.delenv("EDGEFOLD_CUSPARSE", raising=False)
    assert not uses_cusparse(make(fw, kernel))
    monkeypatch.setenv("EDGEFOLD_CUSPARSE", "1")
    assert uses_cusparse(make(fw, kernel)) == is_routed(fw, kernel)
    simple = edges.simple()
    unsorted = graphs.Edges(simple.src[::-1], simple.dst[::-1], 3000, simple.num_dst)
    for problem in (
        make(fw, kernel, dtype="float16"),
        make(fw, kernel, graph=unsorted),
        make(fw, kernel, graph=edges.derived(fw.device, graphs.small(), "sorted")),
    ):
        assert not uses_cusparse(problem), problem
        problem.check()
