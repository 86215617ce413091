"""Maps from node and edge ids to the rows that are read and written."""

import itertools

import numpy as np
import pytest
import torch

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name, target_choices
from support import OPS, REDUCERS, assert_equal, assert_same_bits, raises


def mapped(edges, reducer, op, targets, which=(True, True, True), **keywords):
    """A problem with those of lhs_map, rhs_map and out_map that `which` selects."""
    rng = np.random.default_rng(3)
    maps = [
        rng.integers(edges.count(t) // 2 + 3, size=edges.count(t)) if wanted else None
        for t, wanted in zip(targets, which)
    ]
    if which[2] and reducer == "none":
        count = edges.count("edge")
        out_map = rng.permutation(count + 3)[:count]
        out_map[::4] = -1
        keywords.update(out_map=out_map, out_size=count + 3)
    elif which[2]:
        # In small(), row 2 has two destinations, row 0 an empty one and row 1 none.
        out_map = np.resize([0, 2, 3, 3, -1, 2, -1], edges.num_dst)
        keywords.update(out_map=out_map, out_size=5)
    return Problem(edges, reducer, op, targets, maps=maps, **keywords)


@pytest.mark.parametrize(
    "which", list(itertools.product([False, True], repeat=3))[1:], ids=str
)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_whole_table(reducer, which):
    for op in OPS:
        for targets in target_choices(op):
            mapped(graphs.small(), reducer, op, targets, which).check()


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_with_broadcasting_and_derived_graphs(kernel, framework):
    shapes = [(2, 5), (1, 5)] if kernel[1] == "dot" else [(2, 5), (2, 1)]
    small = graphs.small()
    for edges in (small, small.reversed(), small.sorted()):
        mapped(edges, *kernel, shapes=shapes).check(framework)


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_rows_that_become_hubs(kernel, set_threads):
    edges = graphs.with_degrees([60] * 140, num_src=30)
    problem = mapped(edges, *kernel, shapes=[(9,), (9,)]).tamed()
    set_threads(1)
    expected = problem.results()
    set_threads(5)
    problem.check()
    assert_same_bits(problem.results(), expected)


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_second_derivatives(kernel):
    problem = mapped(graphs.small(), *kernel)
    tensors = problem.tensors()
    assert torch.autograd.gradcheck(
        problem, tensors, check_forward_ad=True, fast_mode=True
    )
    assert torch.autograd.gradgradcheck(problem, tensors, fast_mode=True)


@pytest.mark.parametrize("reducer", REDUCERS)
@pytest.mark.parametrize("out_size", [0, 4])
def test_everything_dropped(reducer, out_size, framework):
    out_map = [-1] * (17 if reducer == "none" else 7)
    args = (graphs.small(), reducer, "div", ("src", "edge"))
    Problem(*args, out_map=out_map, out_size=out_size).check(framework)


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
@pytest.mark.parametrize("poison", [0.0, np.nan])
def test_rows_that_no_live_edge_reads_have_no_effect(kernel, poison):
    problem = mapped(graphs.small(), *kernel)
    for x, rows in zip(problem.operands, problem.wiring.reads):
        x[np.setdiff1d(np.arange(len(x)), rows)] = poison
    problem.check()


def test_mean_of_a_shared_row_weighs_edges_equally():
    graph = ef.Graph.from_edges([0, 0, 0, 0], [0, 0, 0, 1], (1, 2))
    w = np.array([1.0, 1.0, 1.0, 5.0])
    assert_equal(ef.copy_reduce("mean", graph, "edge", w, 1, None, [0, 0]), [2])


@pytest.mark.parametrize("reducer", ["max", "min"])
def test_a_tie_in_a_shared_row_has_one_fixed_winner(reducer):
    args = (graphs.small(), reducer, "copy", ("edge",))
    problem = Problem(*args, out_map=[0] * 7, out_size=1)
    problem.operands, problem.upstream = [np.ones((17, 3))], np.ones((1, 3))
    out, gradient = problem.results()
    assert_equal(np.sort(gradient, axis=0), [[0] * 3] * 16 + [[1] * 3])
    assert_same_bits(problem.results("torch"), [out, gradient])


def test_out_size_defaults_to_the_natural_count():
    args = (graphs.small(), "sum", "copy", ("src",))
    Problem(*args, out_map=[1, 0, 0, 0, 1, 0, 0]).check()
    Problem(*args, out_size=7).check()
    Problem(*args, out_size=np.int64(7)).check()
    args = (graphs.small(), "none", "copy", ("src",))
    Problem(*args, out_map=np.arange(17)[::-1]).check()
    Problem(*args, out_size=17).check()


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows: rows.tolist(),
        lambda rows: rows.astype(np.int8),
        lambda rows: rows.astype(">i4"),
        lambda rows: np.repeat(rows, 2)[::2],
        lambda rows: torch.tensor(rows),
        lambda rows: torch.tensor(rows, dtype=torch.int32),
    ],
    ids=["list", "int8", "swapped", "strided", "torch int64", "torch int32"],
)
def test_maps_of_any_integer_type_and_framework(convert, framework):
    problem = mapped(graphs.small(), "sum", "mul", ("src", "edge"))
    problem.maps = [convert(rows) for rows in problem.maps]
    problem.out_map = convert(problem.out_map)
    problem.check(framework)


def test_a_map_edited_between_calls_is_read_again():
    graph, x, rows = graphs.star(2).graph, np.array([1.0, 10.0]), np.array([0, 0])
    out, pullback = ef.vjp(ef.copy_reduce, "sum", graph, "src", x, in_map=rows)
    rows[:] = 1
    assert_equal(out, [2])
    assert_equal(ef.copy_reduce("sum", graph, "src", x, in_map=rows), [20])
    assert_equal(pullback(np.ones(1))[0], [2, 0])


def call_with(name, rows, reducer="sum", **keywords):
    """Passes `rows` as the named map. Every map needs 3 entries, each below 5."""
    graph = ef.Graph.from_edges([0, 0, 1], [1, 0, 0], 3)
    natural, table = np.ones((3, 2)), np.ones((5, 2))
    keywords[name] = rows
    if name == "out_map":
        keywords.setdefault("out_size", 5)
        return ef.copy_reduce(reducer, graph, "src", natural, **keywords)
    if name == "in_map":
        return ef.copy_reduce(reducer, graph, "dst", table, **keywords)
    operands = (table, natural) if name == "lhs_map" else (natural, table)
    return ef.binary_reduce(reducer, "mul", graph, "src", "edge", *operands, **keywords)


@pytest.mark.parametrize("name", ["lhs_map", "rhs_map", "in_map", "out_map"])
@pytest.mark.parametrize("reducer", ["sum", "none"])
def test_bad_maps(name, reducer):
    assert call_with(name, [4, 0, 1], reducer).shape[1] == 2
    # Node 2 has no edges, and its entry is checked all the same.
    for bad in [5, -2, 2**32 + 2] + ([] if name == "out_map" else [-1]):
        for rows in ([bad, 0, 1], [0, 1, bad]):
            with raises(ValueError, name, bad):
                call_with(name, rows, reducer)
    for rows in ([], [0, 1], [0, 1, 2, 3]):
        with raises(ValueError, name, 3, len(rows)):
            call_with(name, rows, reducer)
    with raises(ValueError, name):
        call_with(name, np.array([[0], [1], [2]]), reducer)
    with raises(ValueError, name):
        call_with(name, np.array([0, 1, 2**64 - 1], np.uint64), reducer)
    for rows in ([0.0, 1.0, 2.0], np.zeros(3), np.zeros(3, bool), torch.zeros(3)):
        with raises(TypeError, name):
            call_with(name, rows, reducer)


def test_edges_cannot_share_a_row_without_a_reducer():
    with raises(ValueError, "out_map"):
        call_with("out_map", [4, 0, 4], "none")
    assert_equal(call_with("out_map", [-1, 4, -1], "none")[:, 0], [0, 0, 0, 0, 1])


def test_bad_out_size():
    graph, x = graphs.small().graph, np.ones((9, 2))
    for reducer, natural in [("sum", 7), ("none", 17)]:
        for size in (0, natural - 1, natural + 1):
            with raises(ValueError, "out_size", natural, size):
                ef.copy_reduce(reducer, graph, "src", x, size)
    with raises(ValueError, "out_size"):
        call_with("out_map", [-1, -1, -1], out_size=-1)
    with raises(ValueError, "out_map"):
        call_with("out_map", [0, 1, 3], out_size=None)
    with pytest.raises(TypeError):
        call_with("out_map", [0, 1, 2], out_size=3.5)
    with pytest.raises((ValueError, MemoryError)):
        call_with("out_map", [0, 1, 2], out_size=2**62)
