"""The reference of edgefold-bench, on a whole graph and on a sample of its rows."""

import numpy as np
import pytest

from edgefold_bench import _graphs, _reference, _suite
from edgefold_bench._edgefold import Edgefold
from edgefold_bench._kernels.reference import solve
from edgefold_bench._problem import Inputs, Problem
from edgefold_bench._reference import Reference, Regions, WrongResultError

torch = pytest.importorskip("torch")

from edgefold_bench import _torch_reference
from edgefold_bench._attention.reference import solve as solve_attention


def problem_of(op, edges):
    features = {"edge_softmax": (2, 1), "u_mul_e_sum_heads": (2, 3)}.get(op, (3,))
    if op in _suite.ATTENTIONS:
        features = (2, 3)
    return Problem(op, Inputs(edges, features), backward=True)


@pytest.mark.parametrize("op", _suite.OPS)
def test_the_references_in_numpy_and_pytorch_agree(op):
    edges = _graphs.power_law_graph(60, 200)
    problem = problem_of(op, edges)
    specs = (*problem.operands, problem.upstream)
    arrays = [problem.inputs.values(spec).astype(np.float64) for spec in specs]
    wanted = _torch_reference.outputs(problem, edges, [*map(torch.tensor, arrays)])
    for got, right in zip(solve(problem, edges, arrays), wanted, strict=True):
        np.testing.assert_allclose(got.values, right.numpy(), atol=1e-12)


@pytest.mark.parametrize("op", [*_suite.OPS, *_suite.ATTENTIONS])
def test_a_sample_of_rows_passes_what_is_right_and_fails_each_wrong_output(
    monkeypatch, op
):
    monkeypatch.setattr(_reference, "_ELEMENTS", 3000)
    edges = _graphs.power_law_graph(1000, 6000).shuffled()
    problem, regions = problem_of(op, edges), Regions(edges)
    assert regions.suited_to(problem).edges.num_edges < edges.num_edges / 2
    solver = solve_attention if op in _suite.ATTENTIONS else solve
    reference = Reference(problem, regions, solver)
    outputs = Edgefold(edges).call(problem, "torch")()
    reference.check(outputs)
    for index, name in enumerate(problem.outputs):
        spoilt = [x * 1.01 if i == index else x for i, x in enumerate(outputs)]
        with pytest.raises(WrongResultError, match=name):
            reference.check(spoilt)


def test_a_sample_holds_the_hub(monkeypatch):
    monkeypatch.setattr(_reference, "_ELEMENTS", 3000)
    edges = _graphs.power_law_graph(1000, 6000)
    region = Regions(edges).suited_to(problem_of("copy_u_sum", edges))
    assert edges.in_degrees.argmax() in region.rows["dst"][region.whole["dst"]]
    assert edges.out_degrees.argmax() in region.rows["src"][region.whole["src"]]
