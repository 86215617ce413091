"""Narrow and broadcast messages, which are formed a block of edges at a time."""

import numpy as np
import pytest
import torch

import edgefold as ef
import graphs
from problems import Problem
from support import DTYPES, REDUCERS, assert_equal, assert_same_bits, run_python

SHAPES = [
    [(), ()],
    [(2,), (2,)],
    [(3,), (1,)],
    [(1,), (8,)],
    [(1,), (37,)],
    [(16, 3), (16, 1)],
    [(16, 3), (1, 3)],
    [(3, 1), (1, 7)],
    [(3, 20), (1, 20)],
    [(3, 1, 9), (3, 4, 9)],
    [(2, 1, 5), (1, 3, 1)],
]


def long_and_empty_rows():
    """Rows start and end anywhere in a block, and the longest spans several."""
    degrees = [0, 1, 2100, 0, 0, 17, 64, 65, 1, 300, 3, 0]
    rng = np.random.default_rng(0)
    dst = rng.permutation(np.arange(len(degrees)).repeat(degrees))
    return graphs.Edges(rng.integers(40, size=len(dst)), dst, 40, len(degrees))


@pytest.mark.parametrize("reducer", REDUCERS)
def test_every_broadcast(reducer, simd_target):
    for i, shapes in enumerate(SHAPES):
        op = ("div", "mul", "sub")[i % 3]
        targets = (("src", "edge"), ("edge", "dst"))[i % 2]
        dtypes = [DTYPES[2 + (i + len(reducer)) % 2]] * 2
        Problem(
            long_and_empty_rows(), reducer, op, targets, shapes, dtypes
        ).tamed().check()


@pytest.mark.parametrize("dtypes", [["float16"] * 2, ["bfloat16", "float32"]], ids=str)
def test_half_types(dtypes, simd_target):
    for shapes in SHAPES:
        for reducer in ("mean", "none"):
            Problem(
                graphs.small(), reducer, "div", ("src", "edge"), shapes, dtypes
            ).check()


@pytest.mark.parametrize("op", ["add", "div", "dot"])
@pytest.mark.parametrize("width", [1, 3, 16, 40])
def test_walking_by_edge_id_changes_no_bit(op, width):
    """A graph lists its ids in that order for its second output on the edges."""
    rng = np.random.default_rng(0)
    src, dst = rng.integers(50, size=(2, 3000))
    x, y = rng.random((2, 3000, width), np.float32) + 1
    for reverse in (False, True):
        graph = ef.Graph.from_edges(src, dst, 50)
        graph, ends = (graph.reverse(), src) if reverse else (graph, dst)
        first, second = (
            ef.binary_reduce("none", op, graph, "e", "v", x, y[:50]) for _ in "12"
        )
        assert_same_bits([second], [first])
        if op != "dot":
            assert_equal(second, x + y[ends] if op == "add" else x / y[ends])


@pytest.mark.parametrize("reducer", ["sum", "mean"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_gradient_on_a_block_whose_sources_have_few_edges(
    reducer, dtype, simd_target
):
    rng = np.random.default_rng(0)
    edges = graphs.Edges(
        rng.integers(90, size=200), rng.integers(1, 30, size=200), 90, 31
    )
    for width in (1, 5, 16, 17, 47, 64, 65, 130):
        Problem(edges, reducer, "copy", ("src",), [(width,)], [dtype]).check()


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_gradient_of_max_however_its_columns_are_shared(
    threads, dtype, set_threads
):
    set_threads(threads)
    rng = np.random.default_rng(0)
    src, dst = rng.integers(5000, size=(2, 20_000))
    graph = ef.Graph.from_edges(src, dst, 5000)
    for width in (1, 20, 47, 100, 128):
        x = torch.from_numpy(rng.integers(1, 999, (5000, width)).astype(dtype))
        out = ef.ops.copy_u_max(graph, x.requires_grad_())
        # Of tied edges, the one from the lowest source wins.
        index, sources = (
            torch.from_numpy(a)[:, None].expand(-1, width) for a in (dst, src)
        )
        tied = sources.where(x[src] == out[dst], 5000)
        winners = torch.full(out.shape, 5000).scatter_reduce(0, index, tied, "amin")
        expected = torch.zeros(5001, width).scatter_add(
            0, winners, torch.ones(out.shape)
        )
        assert_equal(torch.autograd.grad(out.sum(), x)[0], expected[:-1])


def test_the_gradient_of_a_hub_on_a_small_graph_is_summed_in_segments():
    edges = 1 << 15
    graph = ef.Graph.from_edges(np.zeros(edges, int), np.arange(edges), edges)
    x = torch.zeros(edges, 4, requires_grad=True)
    ef.ops.copy_u_sum(graph, x).backward(torch.full((edges, 4), 0.1))
    assert x.grad[0].tolist() == pytest.approx([edges / 10] * 4, rel=3e-5)


def test_the_second_derivative_of_a_long_product():
    x = (1 + torch.randn(2500, 3, dtype=torch.float64) / 100).requires_grad_()
    graph, direction = (
        ef.Graph.from_edges([0] * 2500, [0] * 2500, 1),
        torch.randn_like(x),
    )

    def derivatives(out):
        (first,) = torch.autograd.grad(out.sum(), x, create_graph=True)
        return first, *torch.autograd.grad(first, x, direction)

    torch.testing.assert_close(
        derivatives(ef.copy_reduce("prod", graph, "edge", x)), derivatives(x.prod(0))
    )


@pytest.mark.parametrize(
    ("reducer", "dtype", "dst"),
    [("prod", "float32", "src * 0"), ("max", "float16", "src")],
)
def test_scalars_take_a_few_numbers_for_each_edge(reducer, dtype, dst):
    printed = run_python(f"""
import numpy as np, edgefold as ef
from edgefold_bench._peak_memory import added_peak
src = np.arange(2_000_000)
graph, x = ef.Graph.from_edges(src, {dst}, len(src)), np.ones((len(src), 1), "{dtype}")
def step():
    out, pull = ef.vjp(ef.copy_reduce, "{reducer}", graph, "src", x)
    return pull(x)
step()
print(added_peak(step)[1] / len(src))
""")
    assert float(printed) < 32
