"""Indices are checked when a graph is built."""

import numpy as np
import pytest
import torch

import edgefold as ef
from support import raises


def from_edges(**changes):
    arguments = {"src": [0, 4, 1], "dst": [6, 0, 1], "num_nodes": (5, 7)}
    return ef.Graph.from_edges(**arguments | changes)


def from_csr(**changes):
    arguments = {"indptr": [0, 1, 2], "indices": [1, 0], "num_nodes": 2, "rows": "dst"}
    return ef.Graph.from_csr(**arguments | changes)


@pytest.mark.parametrize(("name", "count"), [("src", 5), ("dst", 7)])
def test_ids_out_of_range(name, count):
    # Cut to 32 bits, the last two would be valid.
    for bad in (count, -1, 2**31, 2**32 + 1, -(2**32)):
        for ids in ([bad, 0, 0], np.array([0, 0, bad]), torch.tensor([0, bad, 0])):
            with raises(ValueError, name, bad):
                from_edges(**{name: ids})
    for dtype in (np.uint8, np.uint32, np.uint64):
        with raises(ValueError, name):
            from_edges(**{name: np.array([0, 0, np.iinfo(dtype).max], dtype)})


def test_an_edge_needs_nodes():
    with raises(ValueError):
        ef.Graph.from_edges([0], [0], 0)


def test_ends_of_unequal_length():
    with raises(ValueError, "src", "dst", 3, 2):
        from_edges(dst=[0, 0])


@pytest.mark.parametrize(
    ("build", "name", "ids"),
    [
        (from_edges, "src", [0, 1, 1]),
        (from_edges, "dst", [0, 1, 1]),
        (from_csr, "indptr", [0, 1, 2]),
        (from_csr, "indices", [0, 1]),
        (from_csr, "edge_ids", [0, 1]),
    ],
)
def test_indices_are_1d_integers(build, name, ids):
    assert build(**{name: ids}).num_edges > 0
    for wrong in (
        [float(i) for i in ids],
        [str(i) for i in ids],
        np.array(ids, np.float64),
        np.array(ids, bool),
        torch.tensor(ids, dtype=torch.float32),
        torch.tensor(ids, dtype=torch.bool),
    ):
        with raises(TypeError, name):
            build(**{name: wrong})
    for wrong in (np.array([ids]), np.array(ids)[:, None], np.array(0)):
        with raises(ValueError, name):
            build(**{name: wrong})


@pytest.mark.parametrize("num_nodes", [-1, (3, -1), (-1, 3), (3,), (3, 3, 3)], ids=str)
def test_bad_node_counts(num_nodes):
    with raises(ValueError, "num_nodes"):
        ef.Graph.from_edges([], [], num_nodes)


@pytest.mark.parametrize("num_nodes", [None, 7.5, (7, 7.5)], ids=str)
def test_node_counts_are_integers(num_nodes):
    with raises(TypeError, "num_nodes"):
        from_edges(num_nodes=num_nodes)


def test_more_nodes_than_memory():
    with pytest.raises((ValueError, MemoryError)):
        from_edges(num_nodes=2**62)


def test_nothing_is_guessed():
    with raises(TypeError, "num_nodes"):
        ef.Graph.from_edges([0], [1])
    with raises(TypeError, "rows"):
        ef.Graph.from_csr([0, 1], [0], 1)


@pytest.mark.parametrize("rows", ["src", "dst"])
def test_bad_csr(rows):
    for name, values in {
        "indptr": [
            [0, 2, 1],
            [0, 1, 3],
            [0, 1, 1],
            [0, 3, 2],
            [0, -1, 2],
            [0, 2**32 + 1, 2],
            [1, 1, 2],
            [-1, 1, 2],
            [0, 2],
            [0, 1, 2, 2],
            [],
        ],
        "indices": [[0, 2], [-1, 0], [0, 2**32]],
        "edge_ids": [[0, 0], [0, 2], [-1, 0], [0, 2**32 + 1], [0], [0, 1, 2], []],
    }.items():
        for value in values:
            with raises(ValueError, name):
                from_csr(rows=rows, **{name: value})


def test_csr_is_checked_against_the_right_side():
    assert from_csr(indices=[2, 0], num_nodes=(3, 2)).num_src == 3
    with raises(ValueError, "indptr"):
        from_csr(num_nodes=(3, 2), rows="src")
    with raises(ValueError, "indices"):
        from_csr(indices=[1, 0], num_nodes=(1, 2))


@pytest.mark.parametrize("rows", ["edge", "columns"])
def test_unknown_rows(rows):
    with raises(ValueError, "rows", rows, "src", "dst"):
        from_csr(rows=rows)


def test_from_scipy_needs_a_sparse_matrix():
    with raises(TypeError):
        ef.Graph.from_scipy(np.eye(2))
