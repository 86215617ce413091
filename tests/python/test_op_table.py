"""Every reducer, op and choice of targets, forward and backward."""

import numpy as np
import pytest

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name, target_choices
from support import DTYPES, OPS, REDUCERS, assert_equal, assert_same_bits


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_whole_table(simd_target, reducer, dtype):
    for op in OPS:
        # A product of longer dots would overflow float16.
        shape = (7, 2) if (reducer, op) == ("prod", "dot") else (19,)
        for targets in target_choices(op):
            args = (reducer, op, targets, [shape] * 2, [dtype] * 2)
            Problem(graphs.small(), *args).check()


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_whole_table_in_pytorch(reducer, op):
    for targets in target_choices(op):
        Problem(graphs.small(), reducer, op, targets).check("torch")


@pytest.mark.parametrize(
    "steps",
    [
        "reversed",
        "sorted",
        "reversed reversed",
        "reversed sorted",
        "sorted reversed",
    ],
)
def test_whole_table_on_derived_graphs(steps):
    edges = graphs.small()
    for step in steps.split():
        edges = getattr(edges, step)()
    for reducer in REDUCERS:
        for op in OPS:
            for targets in target_choices(op):
                Problem(edges, reducer, op, targets).check()


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_as_many_edges_as_nodes(kernel):
    """No shape can tell the targets apart here. Two of the edges are self-loops."""
    edges = graphs.Edges([3, 1, 0, 3, 2], [0, 1, 4, 3, 0], 5, 5)
    Problem(edges, *kernel, [(5,), (5,)]).check()


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_short_target_names(kernel):
    problem = Problem(graphs.small(), *kernel)
    expected = problem.results()
    short = {"src": "u", "dst": "v", "edge": "e"}
    problem.targets = [short[target] for target in problem.targets]
    assert_same_bits(problem.results(), expected)


def test_every_argument_can_be_a_keyword():
    graph = ef.Graph.from_edges([0, 1], [1, 0], 2)
    x, w = np.array([2.0, 3.0, 5.0]), np.array([10.0, 100.0])
    shared = {"reducer": "sum", "graph": graph, "out_size": 3, "out_map": [2, 0]}
    out = ef.copy_reduce(target="src", data=x, in_map=[2, 1], out=None, **shared)
    assert_equal(out, [5, 0, 3])
    out = ef.binary_reduce(
        op="mul",
        lhs_target="src",
        rhs_target="edge",
        lhs=x,
        rhs=w,
        lhs_map=[2, 1],
        rhs_map=[1, 0],
        out=None,
        **shared,
    )
    assert_equal(out, [500, 0, 30])


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_inputs_are_left_alone_and_results_are_fresh(kernel):
    problem = Problem(graphs.small(), *kernel)
    inputs = [*problem.operands, problem.upstream]
    before = [x.copy() for x in inputs]
    results = problem.results() + problem.results()
    assert_same_bits(inputs, before)
    for i, result in enumerate(results):
        assert result.flags.writeable
        assert not any(np.shares_memory(result, x) for x in inputs + results[:i])
