"""Graphs whose JAX leaf was replaced, as format version 3 first stored them.

They are never rewritten.
"""

import pickle
from pathlib import Path

import jax
import pytest

import edgefold as ef

FOLDER = Path(__file__).with_name("format_3")


@pytest.mark.parametrize("protocol", [2, 5])
def test_graphs(protocol):
    graphs = pickle.loads((FOLDER / f"graphs_{protocol}.pickle").read_bytes())
    graph = ef.Graph.from_edges([3, 0], [1, 2], (4, 3))
    expected = {
        "none": jax.tree.map(lambda leaf: None, graph),
        "reversed": jax.tree.map(lambda leaf: False, graph.reverse()),
        "subtree": jax.tree.map(lambda leaf: {"mean": 0.5, "steps": 2}, graph),
    }
    assert jax.tree.flatten(graphs) == jax.tree.flatten(expected)
    assert jax.tree.leaves(graphs) == [False, 0.5, 2]
    assert (graphs["reversed"].num_src, graphs["reversed"].num_dst) == (3, 4)
