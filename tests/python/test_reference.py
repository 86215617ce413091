"""The references agree with worked examples, each other and finite differences."""

import numpy as np
import pytest
import torch

import graphs
from problems import Problem
from support import OPS, REDUCERS, assert_close, assert_equal


@pytest.mark.parametrize(
    ("reducer", "expected"),
    [
        ("sum", [0, -8, 20]),
        ("mean", [0, -4, 20]),
        ("max", [0, -2, 20]),
        ("min", [0, -6, 20]),
        ("prod", [1, 12, 20]),
        ("none", [-6, 20, -2]),
    ],
)
def test_worked_example(reducer, expected):
    edges = graphs.Edges([1, 0, 0], [1, 2, 1], 2, 3)
    problem = Problem(edges, reducer, "mul", ("src", "edge"), [(), ()])
    problem.operands = [np.array([2.0, 3.0]), np.array([-2.0, 10.0, -1.0])]
    assert_equal(problem.expected(), expected)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_dense_composition_matches_the_loops_and_finite_differences(reducer):
    for op in OPS:
        targets = ("src",) if op == "copy" else ("src", "edge")
        problem = Problem(graphs.small(), reducer, op, targets, [(2, 2), (1, 2)])
        tensors = problem.tensors()
        assert_close(problem.dense(*tensors), problem.expected(), problem.terms)
        assert torch.autograd.gradcheck(problem.dense, tensors, fast_mode=True)
