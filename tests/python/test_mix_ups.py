"""A call that is written as another library or function wants it says what to change."""

import numpy as np
import pytest

import edgefold as ef
from support import raises

EDGE_INDEX = np.array([[0, 1, 2, 2], [2, 2, 0, 1]])
G = ef.Graph.from_edge_index(EDGE_INDEX, 3)
X, ROWS = np.ones((3, 2)), np.ones((4, 2))


def test_two_arrays_for_from_edge_index():
    with raises(TypeError, "edge_index, num_nodes", "from_edges"):
        ef.Graph.from_edge_index(*EDGE_INDEX, 3)


def test_an_edge_index_for_from_edges():
    for args, options in [((3,), {}), ((), {"num_nodes": 3}), ((), {})]:
        with raises(TypeError, "src, dst, num_nodes", "from_edge_index"):
            ef.Graph.from_edges(EDGE_INDEX, *args, **options)
    assert (
        ef.Graph.from_edges(num_nodes=3, dst=[1], src=[0], mask=[True]).num_edges == 1
    )


@pytest.mark.parametrize("function", [ef.ops.segment_reduce, ef.ops.segment_softmax])
def test_ids_or_offsets_for_lengths(function):
    with raises(ValueError, "seglen must add up to 4", "segment ids", "bincount"):
        function([0, 0, 1, 1], ROWS)
    with raises(ValueError, "seglen must add up to 4", "offsets", "differences"):
        function([0, 1, 4], ROWS)
    with pytest.raises(ValueError, match="adds up to 3$"):
        function([1, 2], ROWS)


def test_ids_and_lengths_of_the_products():
    matrices = np.ones((2, 2, 5))
    with raises(ValueError, "seglen_a", "an id for each row", "gather_mm"):
        ef.ops.segment_mm(ROWS, matrices, [0, 0, 1, 1])
    with raises(ValueError, "idx_b", "length", "segment_mm"):
        ef.ops.gather_mm(ROWS, matrices, idx_b=[2, 2])


CALLS = {
    "binary_reduce": lambda name: ef.binary_reduce(name, "dot", G, "u", "v", X, X),
    "copy_reduce": lambda name: ef.copy_reduce(name, G, "src", X),
    "fold": lambda name: ef.fold(name, G, ef.src(X)),
    "fold of a tuple": lambda name: ef.fold(("sum", name), G, ef.src(X)),
    "gspmm": lambda name: ef.ops.gspmm(G, "copy_lhs", name, X, None),
    "segment_reduce": lambda name: ef.ops.segment_reduce([3], X, name),
}


@pytest.mark.parametrize("call", CALLS)
def test_other_names_of_reducers(call):
    names = {"add": "sum", "amax": "max", "amin": "min", "avg": "mean", "SUM": "sum"}
    if call not in ("gspmm", "segment_reduce"):
        names["mul"] = "prod"
    for given, meant in names.items():
        with raises(ValueError, f"but is '{given}'; did you mean '{meant}'?"):
            CALLS[call](given)
    with pytest.raises(ValueError, match="but is 'median'$"):
        CALLS[call]("median")


def test_other_names_of_ops_and_targets():
    with raises(ValueError, "op must be", "did you mean 'add'?"):
        ef.binary_reduce("sum", "sum", G, "u", "v", X, X)
    with raises(ValueError, "rhs_target must be", "did you mean 'dst'?"):
        ef.binary_reduce("sum", "add", G, "src", "target", X, X)
    with raises(ValueError, "norm_by must be", "did you mean 'src'?"):
        ef.ops.edge_softmax(G, ROWS, norm_by="source")


def test_a_reducer_and_an_op_in_each_others_place():
    with raises(ValueError, "swapped", "reducer, op"):
        ef.binary_reduce("mul", "sum", G, "src", "edge", X, ROWS)
    with raises(ValueError, "swapped", "op, reduce_op"):
        ef.ops.gspmm(G, "sum", "mul", X, ROWS)
