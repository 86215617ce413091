"""Graphs with padding, as format version 2 first stored them. They are never rewritten."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import edgefold as ef

FOLDER = Path(__file__).with_name("format_2")


@pytest.mark.parametrize("protocol", [2, 5])
def test_graphs(protocol):
    graphs = pickle.loads((FOLDER / f"graphs_{protocol}.pickle").read_bytes())
    assert {
        name: (g.num_src, g.num_dst, [ids.tolist() for ids in g.edges()])
        for name, g in graphs.items()
    } == {
        "padded": (4, 3, [[3, -1, 3, 1, -1], [1, -1, 1, 2, -1]]),
        "reversed": (3, 4, [[1, -1, 1, 2, -1], [3, -1, 3, 1, -1]]),
        "only padding": (0, 0, [[-1], [-1]]),
        "wide ids": (2**32, 2, [[2**32 - 1, -1], [1, -1]]),
    }
    w = np.array([1.0, np.nan, 2.0, 4.0, np.nan])
    assert ef.ops.copy_e_sum(graphs["padded"], w).tolist() == [0, 3, 4]
