"""Graph.from_edge_index, num_nodes and add_self_loops."""

import numpy as np
import pytest
import torch

import edgefold as ef
import padded
from checking import raises

EDGE_INDEX = [[2, 0, 1, 1], [0, 2, 1, 0]]


def ends(graph):
    return [ids.tolist() for ids in graph.edges()]


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        np.array,
        np.asfortranarray,
        lambda rows: np.array(rows[::-1], np.uint8)[::-1],
        lambda rows: np.array(rows, ">i4"),
        lambda rows: ef.asarray(np.array(rows)),
        torch.tensor,
        lambda rows: torch.tensor([*zip(*rows)], dtype=torch.int32).t(),
        lambda rows: [torch.tensor(row) for row in rows],
    ],
)
def test_forms_of_an_edge_index(form):
    graph = ef.Graph.from_edge_index(form(EDGE_INDEX), (4, 3))
    assert (graph.num_src, graph.num_dst, ends(graph)) == (4, 3, EDGE_INDEX)
    masked = ef.Graph.from_edge_index(form(EDGE_INDEX), 2, mask=np.arange(4) > 1)
    assert ends(masked) == [[-1, -1, 1, 1], [-1, -1, 1, 0]]


@pytest.mark.parametrize("empty", [[[], []], torch.empty(2, 0, dtype=torch.int64)])
def test_no_edges(empty):
    graph = ef.Graph.from_edge_index(empty, 2)
    assert ends(graph) == [[], []]
    assert ends(graph.add_self_loops()) == [[0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("edge_index", "error", "words"),
    [
        (np.zeros((3, 2), int), ValueError, ["edge_index", "(2, edges)", "(3, 2)"]),
        (np.zeros(2, int), ValueError, ["edge_index", "(2, edges)", "(2,)"]),
        (np.zeros((2, 1, 1), int), ValueError, ["edge_index", "(2, 1, 1)"]),
        ([[0, 1]] * 3, ValueError, ["edge_index", "(2, edges)", "3 rows"]),
        ([[0, 1], [0]], ValueError, ["src", "dst", 2, 1]),
        (np.zeros((2, 3)), TypeError, ["edge_index", "integers", "float64"]),
        (np.array([[0, 1], [1, 5]]), ValueError, ["dst[1]", 5]),
    ],
)
def test_bad_edge_index(edge_index, error, words):
    with raises(error, *words):
        ef.Graph.from_edge_index(edge_index, 2)


def test_self_loops_come_last_even_beside_existing_ones():
    graph = ef.Graph.from_edge_index(EDGE_INDEX, 4)
    looped = graph.add_self_loops()
    assert (looped.num_nodes, looped.num_edges, graph.num_edges) == (4, 8, 4)
    assert ends(looped) == [row + [0, 1, 2, 3] for row in EDGE_INDEX]
    assert ef.ops.copy_e_sum(looped, 2.0 ** np.arange(8)).tolist() == [25, 36, 66, 128]
    assert ends(ef.Graph.from_edges([], [], 0).add_self_loops()) == [[], []]


def test_a_bipartite_graph_has_no_node_count_and_no_loops():
    graph = padded.scattered().build()
    with raises(ValueError, "num_nodes", 6, 5):
        _ = graph.num_nodes
    with raises(ValueError, "bipartite", "self-loops", 6, 5):
        graph.add_self_loops()
