"""The commands of edgefold-bench beyond single ops, on tiny graphs."""

import json

import numpy as np
import pytest

import edgefold as ef
from edgefold_bench import _graphs, _timing
from edgefold_bench._cli import main
from edgefold_bench._kernels import limit
from edgefold_bench._sweep import command as sweep

pytest.importorskip("torch")

from edgefold_bench._minibatch.block import Block


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.setitem(_graphs._POWER_LAW_SIZES, "powerlaw-small", (60, 300))
    monkeypatch.setattr(_timing, "_MAX_ROUNDS", 1)
    monkeypatch.setattr(limit, "_ELEMENTS", 1 << 16)

    def run(*arguments):
        path = tmp_path / "results.json"
        assert main([*arguments, "--quick", "--json", str(path)]) == 0
        report = json.loads(path.read_text())
        assert report["complete"]
        return report["cells"]

    return run


def test_training_has_a_time_and_a_peak_for_each_model(run):
    cells = run("training", "--peers", "none")
    assert [cell["model"] for cell in cells] == ["gcn", "sage", "gat"]
    assert all(cell["edgefold"]["peak_bytes"] >= 0 for cell in cells)


@pytest.mark.parametrize(
    "command", [("training", "--models", "sage"), ("minibatch",), ("sampling",)]
)
def test_a_wrong_kernel_stops_a_workload(run, monkeypatch, capsys, command):
    monkeypatch.setattr(ef.ops, "copy_u_mean", ef.ops.copy_u_max)
    assert main([*command, "--quick"]) == 1
    assert "edgefold is wrong on powerlaw-small" in capsys.readouterr().err


def test_a_minibatch_builds_its_graph_in_every_step(run, monkeypatch):
    built, build = [], ef.Graph.from_edges
    monkeypatch.setattr(ef.Graph, "from_edges", lambda *x: built.append(x) or build(*x))
    (cell,) = run("minibatch", "--widths", "3", "--batch-size", "7", "--peers", "none")
    assert len(built) == 1 + cell["rounds"]
    assert built[0][2][1] == 7


def test_a_block_has_distinct_neighbours_up_to_the_fanout():
    block = Block.sample(_graphs.power_law_graph(200, 2000), batch_size=50, fanout=5)
    assert (block.num_dst, int(block.indptr.diff().max())) == (50, 5)
    assert np.array_equal(np.bincount(block.dst), block.indptr.diff())
    assert len(np.unique(block.dst * block.num_src + block.src)) == len(block.src)


def test_sampling_is_timed_alone_and_in_a_step(run, monkeypatch, capsys):
    assert [cell["op"] for cell in run("sampling", "--batch-size", "9")] == [
        "sample",
        "step",
    ]
    sample = ef.sample_neighbors
    monkeypatch.setattr(ef, "sample_neighbors", lambda g, x, _: sample(g, x, [1, 1]))
    assert main(["sampling", "--quick"]) == 1
    assert "the wanted number of edges" in capsys.readouterr().err


def test_the_sweep_agrees_with_pytorch_in_every_corner(run, monkeypatch):
    monkeypatch.setattr(sweep, "_QUICK_SIZE", (30, 150))
    cells = run("sweep", "--widths", "1,4", "--ops", "copy,sub,div,dot")
    assert all(cell["peers"]["torch"]["failed_forms"] == {} for cell in cells)
    names = {(cell["op"], cell["operands"]) for cell in cells}
    assert len(names) == len(cells)
    assert {("e_div_v", "1,1"), ("copy_e_prod", "1"), ("u_sub_e_mean", "1,1")} <= names


def test_a_sweep_of_no_corner_is_an_error(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["sweep", "--ops", "dot", "--widths", "1"])
    assert "dot needs a width" in capsys.readouterr().err


def test_a_wrong_kernel_stops_the_sweep(monkeypatch, capsys):
    reduce = ef.copy_reduce
    monkeypatch.setattr(ef, "copy_reduce", lambda *x: reduce(*x) * 1.1)
    assert main(["sweep", "--quick", "--ops", "copy"]) == 1
    assert "edgefold is wrong" in capsys.readouterr().err


def test_a_small_call_is_timed_singly(run):
    forward, _ = run("small-call")
    assert forward["fastest_peer"] == "torch-csr"
    assert forward["edgefold"]["seconds"] < forward["edgefold"]["first_call_seconds"]


def test_building_is_timed_against_scipy(run):
    pytest.importorskip("scipy")
    (cell,) = run("build")
    assert (cell["op"], cell["fastest_peer"]) == ("from_edges", "scipy")


def test_jax_is_timed_against_pytorch_and_as_a_peer(run):
    pytest.importorskip("jax")
    flags = ["--ops", "u_mul_e_sum", "--widths", "3"]
    assert {cell["fastest_peer"] for cell in run("jax", *flags)} == {"edgefold-torch"}
    assert {cell["fastest_peer"] for cell in run(*flags, "--peers", "jax")} == {"jax"}


def test_goals_runs_a_part_and_judges_it(tmp_path, capfd):
    assert main(["goals", "--quick", "--only", "scaling", "--out", str(tmp_path)]) == 0
    cells = json.loads((tmp_path / "scaling.json").read_text())["cells"]
    (smaller,) = cells[-1]["peers"].values()
    assert cells[-1]["edgefold"]["peak_bytes"] > 3 * smaller["peak_bytes"] > 0
    lines = capfd.readouterr().out.splitlines()
    (verdict,) = (
        line for line in lines if line.startswith("Ten times the edges: time")
    )
    assert f"{max(1 / cell['ratio'] for cell in cells):.2f}x" in verdict
