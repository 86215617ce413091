"""The GPU check carries on past failures, and makes a record of a GPU alone.

The bundles here have stand-ins for the tests and the benchmark, which act out each way
of ending.
"""

import functools
import json
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest
import torch
from gpu_check import benchmark, goals, jobs, runs
from gpu_check.journal import Entry, Journal

import edgefold as ef
from edgefold_bench import _cli, _graphs, _peers
from edgefold_bench._gpu.contest import BrokenDeviceError
from edgefold_bench._kernels import limit
from edgefold_bench._peers import torch_csr

TOOLS = Path(__file__).parents[2] / "tools/gpu"
RECORD, ARCHIVE = "benchmarks/results/gpu.json", "dist/gpu-check-logs.tar.gz"

OPTIONS = """
def pytest_addoption(parser):
    parser.addoption("--device")
    parser.addoption("--frameworks")
"""
GOOD_TEST = "def test_sum(): assert 1 + 1 == 2\n"
BAD_TESTS = """
import os, signal, pytest, edgefold

def test_wrong(): assert 1 + 1 == 3
def test_crash(): os.kill(os.getpid(), signal.SIGKILL)
def test_skip(): pytest.skip("needs two GPUs")
def test_lasting_error(): edgefold.synchronize = lambda: 1 / 0
def test_after_all_that(): assert edgefold.synchronize() is None
"""
BENCHMARK = """
import json, pathlib, sys, time
from . import runs
from .journal import Journal

journal = Journal(pathlib.Path(sys.argv[-1].partition("=")[2]))
journal.write("machine", "passed", data={"hardware": {"gpu": GPU}})
times = {"edgefold": {"seconds": 1.0}, "peers": {"cusparse": {"seconds": 1.5}}}
for op in ("copy_u_max", "copy_u_sum"):
    journal.write(op, "started")
    cells = []
    for name in ("forward", "forward+backward"):
        time.sleep(600 if HANGS and cells and op == "copy_u_sum" else 0)
        cells.append({"graph": "acted", "op": op, "pass": name, **times})
        path = runs.results_path(journal.path.parent, op)
        path.write_text(json.dumps({"cells": cells}))
    journal.write(op, "passed")
"""
WORKER = f"""
import pathlib, sys, time
sys.path.insert(0, {str(TOOLS)!r})
from gpu_check.journal import Journal

journal = Journal(pathlib.Path(sys.argv[-1].partition("=")[2]))
for name in sorted(journal.plan(["a hang", "b"])):
    journal.write(name, "started")
    time.sleep(600 if name == "a hang" else 0)
    journal.write(name, "passed")
"""


def check(folder, *flags, tests=GOOD_TEST, gpu="An actor", hangs=False):
    bundle = folder / "bundle"
    shutil.copytree(TOOLS, bundle)
    shutil.copytree(Path(_cli.__file__).parent, bundle / "edgefold_bench")
    manifest = {"commit": "c0ffee", "python": sys.version_info[:2]}
    for name, text in {
        "bundle.json": json.dumps(manifest),
        "edgefold.py": "def synchronize(): pass",
        "gpu_check/benchmark.py": f"GPU, HANGS = {gpu!r}, {hangs}" + BENCHMARK,
        "tests/gpu/pytest.ini": "",
        "tests/gpu/conftest.py": OPTIONS,
        "tests/gpu/test_acted.py": tests,
    }.items():
        (bundle / name).parent.mkdir(parents=True, exist_ok=True)
        (bundle / name).write_text(text)
    # On one core each framework is one shard, so the counts are known.
    one_core = "import os, sys; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    launcher = f"{one_core}; os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
    command = [sys.executable, "-c", launcher, bundle / "check.py", *flags]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False
    )


def test_every_kind_of_failure_is_reported_and_the_rest_runs(tmp_path):
    done = check(tmp_path, "--only", "array", "benchmark", tests=BAD_TESTS)
    assert done.returncode == 1, done.stderr
    for words in [
        "array: 1 passed, 3 failed, 1 skipped",
        "benchmark: 3 passed",
        "test_wrong",
        "test_crash",
        "signal 9",
        "test_lasting_error",
        "skipped 1: needs two GPUs",
    ]:
        assert words in done.stdout
    assert not (tmp_path / RECORD).exists()  # The run was partial.
    with tarfile.open(tmp_path / ARCHIVE) as logs:
        assert b"test_wrong" in logs.extractfile("gpu-check-logs/failures.txt").read()


def test_a_gpu_gets_a_record_and_a_verdict_on_each_goal(tmp_path):
    done = check(tmp_path, "--out", "elsewhere")
    assert done.returncode == 0, done.stdout + done.stderr
    out = tmp_path / "elsewhere"
    assert {x for x in out.rglob("*") if x.is_file()} == {out / RECORD, out / ARCHIVE}
    assert _cli.main(["report", str(out / RECORD)]) == 0
    record = json.loads((out / RECORD).read_text())
    assert (record["format_version"], record["passed"]) == (1, True)
    assert (record["gpu"], record["commit"]) == ("An actor", "c0ffee")
    assert [goal["met"] for goal in record["goals"]] == [True, False, False, False]
    assert "Goal met: sums" in done.stdout
    assert "Goal MISSED: max" in done.stdout


def test_the_cells_finished_before_the_time_ran_out_are_kept(tmp_path):
    done = check(tmp_path, "--seconds", "6", hangs=True)
    assert done.returncode == 0, done.stderr
    assert "1 not reached" in done.stdout.splitlines()[-1]
    record = json.loads((tmp_path / RECORD).read_text())
    assert (record["failures"], record["not_reached"]) == ([], ["copy_u_sum"])
    assert len(record["cells"]) == 3
    sums = record["goals"][0]
    assert (sums["met"], sums["cells_measured"], sums["cells"]) == (False, 1, 2)


@pytest.mark.parametrize(("device", "gpu"), [("cpu", "An actor"), ("cuda:0", None)])
def test_without_a_gpu_there_is_no_record(tmp_path, device, gpu):
    done = check(tmp_path, "--device", device, gpu=gpu)
    assert "No record was written" in done.stdout, done.stderr
    assert not list(tmp_path.rglob("gpu.json"))
    assert device != "cpu" or "Goal" not in done.stdout


def run_job(folder, source, seconds=60, patience=60):
    job = jobs.Job("job", [sys.executable, "-c", source])
    entries = jobs.run(job, folder, time.monotonic() + seconds, patience)
    return [(entry.outcome, entry.detail) for entry in entries]


def test_a_hang_is_killed_and_the_rest_runs(tmp_path):
    (outcome, detail), rest = run_job(tmp_path, WORKER, patience=3)
    assert (outcome, rest) == ("failed", ("passed", ""))
    assert "a hang of 3 s" in detail


def test_what_the_time_budget_cuts_off_was_not_reached(tmp_path):
    entries = run_job(tmp_path, WORKER.replace('"b"]', '"a", "b"]'), seconds=3)
    assert [outcome for outcome, _ in entries] == [
        "not reached",
        "passed",
        "not reached",
    ]


def test_a_job_that_finishes_nothing_in_its_time_has_failed(tmp_path):
    entries = run_job(tmp_path, WORKER, seconds=3)
    assert [outcome for outcome, _ in entries] == ["failed", "not reached"]


@pytest.mark.parametrize("source", ["pass", "import a_missing_framework"])
def test_a_job_that_does_nothing_has_failed(tmp_path, source):
    assert [outcome for outcome, _ in run_job(tmp_path, source)] == ["failed"]


def test_a_goal_is_not_met_while_one_of_its_runs_has_failed():
    peers = {"pyg": {"seconds": 9}, "torch-csr": {"seconds": 3}}
    times = {"edgefold": {"seconds": 1}, "peers": peers}
    data = {"cells": [{"graph": name, **times} for name in "ab"]}
    verdict = goals.judge(goals.GOALS[1], [Entry("copy_u_max", "passed", data=data)])
    assert (verdict["met"], verdict["geometric_mean"]) == (True, pytest.approx(3))
    failed = Entry("copy_u_max", "failed", "a peer is missing", data)
    assert not goals.judge(goals.GOALS[1], [failed])["met"]


@pytest.fixture
def rehearse(monkeypatch, tmp_path):
    """Makes runs of the real benchmark, and returns their entries by name."""
    monkeypatch.setitem(_graphs._POWER_LAW_SIZES, "powerlaw-small", (60, 300))
    monkeypatch.setitem(_peers.PACKAGES, "pyg", "absent_package")
    monkeypatch.setattr(
        torch, "compile", functools.partial(torch.compile, backend="eager")
    )
    monkeypatch.setattr(limit, "_ELEMENTS", 1 << 16)

    def rehearse(*cells):
        planned = [runs.Run(op, "powerlaw-small", shape) for op, shape in cells]
        monkeypatch.setattr(runs, "planned", lambda device: planned)
        journal = Journal(tmp_path / "benchmark.jsonl")
        benchmark.main(["--device=cpu", f"--journal={journal.path}"])
        entries = runs.with_results(journal.read().values(), tmp_path)
        return {e.name.replace(" powerlaw-small", ""): e for e in entries}

    return rehearse


def test_the_benchmark_goes_on_after_a_wrong_result_or_peer(rehearse, monkeypatch):
    monkeypatch.setattr(ef.ops, "u_dot_v", lambda graph, u, v: u)
    monkeypatch.setattr(torch_csr, "sparse_mm", lambda a, x, reduce: x)
    found = rehearse(("u_dot_v", "3"), ("copy_u_max", "3"), ("gat", "2x3"))
    assert "edgefold is wrong on" in found["u_dot_v 3"].detail
    assert "torch-csr has no form that works" in found["copy_u_max 3"].detail
    assert found["the peer cusparse"].outcome == "skipped"
    assert found["gat 2x3"].outcome == "passed"
    assert goals.ratio(found["gat 2x3"].data["cells"][0], ["torch-csr"]) > 0


def test_folds_a_model_and_a_minibatch_meet_both_forms_of_pyg(rehearse):
    found = rehearse(("fold", "gated"), ("model", "gat"), ("minibatch", "mean"))
    for name in ("fold gated", "model gat", "minibatch mean"):
        assert found[name].outcome == "passed", found[name].detail
        (cell,) = found[name].data["cells"]
        assert all(goals.ratio(cell, [peer]) > 0 for peer in ("pyg", "pyg-compiled"))


def test_a_wrong_fold_fails_its_run(rehearse, monkeypatch):
    monkeypatch.setattr(ef, "fold", lambda *x, fold=ef.fold: 1.01 * fold(*x))
    assert "WrongResultError" in rehearse(("fold", "gated"))["fold gated"].detail


def test_every_op_is_run_once_before_any_is_run_again():
    planned = runs.planned("cuda:0")
    ops = {run.op for run in planned}
    assert {run.op for run in planned[: len(ops)]} == ops
    assert {op for goal in goals.GOALS for op in goal.ops} <= ops


def test_a_peer_that_broke_the_device_is_left_out_of_that_op(rehearse, monkeypatch):
    def breaks(arguments, main=_cli.main):
        if "dot" in arguments and "torch-csr" in " ".join(arguments):
            raise BrokenDeviceError("torch-csr", "mm")
        return main(arguments)

    monkeypatch.setattr(_cli, "main", breaks)
    found = rehearse(("dot", "2x3"), ("dot", "2x4"), ("gat", "2x3"))
    assert "unusable after torch-csr ran as mm" in found["dot 2x3"].detail
    assert found["dot 2x4"].outcome == "failed" and found["dot 2x4"].data["cells"]
    assert found["gat 2x3"].outcome == "passed"
