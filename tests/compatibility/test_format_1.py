"""Files that the first release wrote. They are never written again."""

import csv
import json
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import edgefold as ef
from edgefold_bench._cli import main

FOLDER = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("protocol", [2, 5])
def test_graphs(protocol):
    graphs = pickle.loads((FOLDER / f"graphs_{protocol}.pickle").read_bytes())
    assert {
        name: (g.num_src, g.num_dst, [ids.tolist() for ids in g.edges()])
        for name, g in graphs.items()
    } == {
        "parallel edges": (4, 3, [[3, 0, 3, 1], [1, 2, 1, 1]]),
        "reversed": (3, 4, [[1, 2, 1, 1], [3, 0, 3, 1]]),
        "empty": (0, 0, [[], []]),
        "wide ids": (2**32, 2, [[2**32 - 1, 5], [1, 0]]),
    }
    x = np.array([1.0, 2.0, 4.0, 8.0])
    assert ef.ops.copy_u_sum(graphs["parallel edges"], x).tolist() == [0, 18, 1]


@pytest.mark.parametrize("protocol", [2, 5])
def test_arrays(protocol):
    arrays = pickle.loads((FOLDER / f"arrays_{protocol}.pickle").read_bytes())
    expected = {
        "transposed": np.array([[0, 3], [1, 4], [2, 5]], np.float32),
        "bfloat16": np.array([1.5, -2], ml_dtypes.bfloat16),
        "scalar": np.array(-7, np.int64),
        "empty": np.empty((0, 3), np.complex64),
    }
    assert arrays.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(np.asarray(arrays[name]), values, strict=True)


@pytest.mark.parametrize("name", ["kernels", "attention"])
def test_benchmark_results(name, tmp_path, capsys):
    path, table = FOLDER / f"{name}.json", tmp_path / "cells.csv"
    cells = json.loads(path.read_text())["cells"]
    assert main(["report", str(path), "--csv", str(table)]) == 0
    with table.open() as file:
        ratios = [float(row["ratio"]) for row in csv.DictReader(file)]
    assert ratios == pytest.approx([cell["ratio"] for cell in cells])
    assert main(["compare", str(path), str(path)]) == 0
    assert f"Geometric mean of {len(cells)} cells: 1.00x" in capsys.readouterr().out
