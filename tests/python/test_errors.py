"""A bad call raises, naming the argument, what was wanted and what came."""

import re

import numpy as np
import pytest
import torch

import edgefold as ef
import graphs
from support import BINARY_OPS, REDUCERS, TARGETS, assert_equal, raises

HOW_TO_CONVERT = re.compile(
    r"astype|asarray|as_tensor|from_numpy|\.to\(|\.float\(|\.numpy\(|[Cc]onvert"
)
OPERANDS = [("lhs", "lhs_target"), ("rhs", "rhs_target"), ("data", "target")]


def call(ones=np.ones, **changes):
    """A valid call of whichever kernel takes `changes`, with those applied."""
    arguments = {"reducer": "sum", "graph": graphs.small().graph}
    if changes.keys() & {"data", "target"}:
        arguments |= {"target": "src", "data": ones((9, 2))}
        return ef.copy_reduce(**arguments | changes)
    arguments |= {"op": "mul", "lhs_target": "src", "rhs_target": "src"}
    arguments |= {"lhs": ones((9, 2)), "rhs": ones((9, 2))}
    return ef.binary_reduce(**arguments | changes)


@pytest.fixture
def ones(framework):
    return {"numpy": np.ones, "torch": torch.ones}[framework]


@pytest.mark.parametrize(
    ("name", "value", "choices"),
    [
        ("reducer", "median", REDUCERS),
        ("reducer", "SUM", REDUCERS),
        ("op", "pow", BINARY_OPS),
        ("op", "copy", BINARY_OPS),
        ("lhs_target", "node", TARGETS),
        ("rhs_target", "source", TARGETS),
        ("target", "w", TARGETS),
    ],
)
def test_unknown_names(name, value, choices, ones):
    with raises(ValueError, name, value, *choices):
        call(ones, **{name: value})


@pytest.mark.parametrize("name", ["reducer", "op", "lhs_target", "target"])
@pytest.mark.parametrize("value", [None, 0, ["sum"]], ids=str)
def test_names_that_are_not_strings(name, value):
    with pytest.raises((TypeError, ValueError)):
        call(**{name: value})


@pytest.mark.parametrize("graph", [None, ([0], [0]), np.eye(9)])
def test_not_a_graph(graph):
    with raises(TypeError, "graph"):
        call(graph=graph)
    with raises(TypeError, "graph"):
        call(graph=graph, target="src")


@pytest.mark.parametrize(("name", "target_name"), OPERANDS)
@pytest.mark.parametrize("target", TARGETS)
def test_wrong_number_of_rows(name, target_name, target, ones):
    count = graphs.small().count(target)
    assert call(ones, **{target_name: target, name: ones((count, 2))}).shape == (7, 2)
    # Axis 0 does not stretch.
    for rows in (0, 1, count - 1, count + 1):
        with raises(ValueError, name, count, rows):
            call(ones, **{target_name: target, name: ones((rows, 2))})


def test_rows_are_checked_when_there_is_nothing_to_compute():
    with raises(ValueError, "data", 9, 8):
        call(data=np.ones((8, 0)))
    with raises(ValueError, "data", 9, 8):
        call(graph=ef.Graph.from_edges([], [], 9), data=np.ones((8, 2)))


@pytest.mark.parametrize("name", ["lhs", "rhs", "data"])
class TestOperand:
    def test_without_axes(self, name, ones):
        with raises(ValueError, name):
            call(ones, **{name: ones(())})

    @pytest.mark.parametrize("dtype", ["int32", "int64", "uint8", "bool", "complex64"])
    def test_not_floating(self, name, dtype, ones, framework):
        native = dtype if framework == "numpy" else getattr(torch, dtype)
        with raises(TypeError, name, dtype) as caught:
            call(ones, **{name: ones((9, 2), dtype=native)})
        assert HOW_TO_CONVERT.search(str(caught.value))

    @pytest.mark.parametrize("dtype", [np.longdouble, object, "U1", "V2", "m8[s]"])
    def test_of_a_type_that_only_numpy_has(self, name, dtype):
        with raises(TypeError, name):
            call(**{name: np.zeros((9, 2), dtype)})

    @pytest.mark.parametrize("value", [[[1.0, 2.0]] * 9, 1.0, None, "x"])
    def test_not_an_array(self, name, value, ones):
        with raises(TypeError, name):
            call(ones, **{name: value})

    def test_on_another_device(self, name):
        operand = {name: torch.ones(9, 2, device="meta")}
        if name == "data":  # It is the only operand, so the call gives a shape.
            assert call(torch.ones, **operand).is_meta
            return
        with raises(ValueError, name, "meta", "cpu"):
            call(torch.ones, **operand)

    def test_sparse(self, name):
        with raises((TypeError, ValueError), name):
            call(torch.ones, **{name: torch.ones(9, 2).to_sparse()})


@pytest.mark.parametrize("name", ["lhs", "rhs"])
def test_mixed_frameworks(name):
    with raises(TypeError, "lhs", "rhs") as caught:
        call(**{name: torch.ones(9, 2, dtype=torch.float64)})
    assert HOW_TO_CONVERT.search(str(caught.value))


def test_errors_are_the_same_while_recording():
    graph = graphs.small().graph
    with raises(ValueError, "data", 9, 8):
        ef.vjp(ef.copy_reduce, "max", graph, "src", np.ones((8, 2)))
    with raises(ValueError, "data", 9, 8):
        ef.copy_reduce("max", graph, "src", torch.ones(8, 2, requires_grad=True))
    assert_equal(call(data=np.ones(9)), graph.in_degrees())


def test_out_is_keyword_only():
    args = ("sum", graphs.small().graph, "src", np.ones(9), None, None, None)
    with raises(TypeError):
        ef.copy_reduce(*args, np.ones(7))
