"""edgefold-bench against its real peers. A broken form would flatter edgefold."""

import json

import pytest

from edgefold_bench import _graphs, _timing
from edgefold_bench._cli import main


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Returns the cells, once every form of every peer has proved right."""
    monkeypatch.setitem(_graphs._POWER_LAW_SIZES, "powerlaw-small", (500, 3000))
    monkeypatch.setattr(_timing, "_MAX_ROUNDS", 1)

    def run(*arguments):
        path = tmp_path / "results.json"
        assert main([*arguments, "--quick", "--thorough", "--json", str(path)]) == 0
        report = json.loads(path.read_text())
        assert report["missing_peers"] == {}
        for cell in report["cells"]:
            for peer in cell["peers"].values():
                assert peer["failed_forms"] == {}
        return report["cells"]

    return run


def forms(cell):
    return {name: len(peer["seconds_by_form"]) for name, peer in cell["peers"].items()}


def test_attention(run):
    cells = run("attention", "--shapes", "2x3")
    assert [forms(cell) for cell in cells] == [{"dgl": 2, "pyg": 3}] * 3


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_ops(run, order):
    flags = ["--widths", "5", "--shapes", "2x3", "--edge-order", order]
    cells = run(*flags, "--peers", "dgl,torch-csr,pyg,jax,scipy")
    assert len(cells) == 16
    assert all(forms(cell)[name] for cell in cells for name in ("dgl", "pyg", "jax"))


def test_training(run):
    cells = run("training")
    assert [forms(cell) for cell in cells] == [{"dgl": 1, "pyg": n} for n in (3, 3, 1)]
    assert all("peak_bytes" in cell["peers"][cell["fastest_peer"]] for cell in cells)


def test_minibatch(run):
    (cell,) = run("minibatch", "--widths", "5", "--batch-size", "50")
    assert forms(cell) == {"dgl": 2, "pyg": 4}


def test_sampling(run):
    cells = run("sampling", "--batch-size", "50")
    assert [forms(cell) for cell in cells] == [{"dgl": 4}, {"dgl": 3}]
