"""edgefold-bench's path for a GPU, on the CPU with stand-ins for CUDA and cuSPARSE.

PyTorch takes the device "cpu:0" for the CPU, while the benchmark takes any device but
"cpu" for a GPU. These tests say nothing about a real one.
"""

import ctypes
import functools
import gc
import importlib.util
import itertools
import json
import os
import time
from types import SimpleNamespace

import pytest
import torch

import edgefold as ef
from edgefold_bench import (
    _flag_values,
    _flags,
    _graphs,
    _reference,
    _suite,
    _torch_reference,
)
from edgefold_bench._cli import main
from edgefold_bench._gpu import clock, contest
from edgefold_bench._kernels import limit
from edgefold_bench._peers import cusparse_library, torch_csr
from stand_in_cusparse import Cusparse

ONE_CELL = ["--ops", "copy_u_sum", "--widths", "3", "--passes", "forward"]
HAS_PYG = importlib.util.find_spec("torch_geometric") is not None


class Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        self.at = time.perf_counter()

    def synchronize(self):
        self.is_done = True

    def elapsed_time(self, end):
        assert end.is_done
        return 1e3 * (end.at - self.at)


@pytest.fixture(autouse=True)
def cusparse(monkeypatch):
    gpu = SimpleNamespace(name="A stand-in", major=9, minor=0, total_memory=1)
    for name, stand_in in {
        "Event": Event,
        "synchronize": lambda device=None: None,
        "_sleep": lambda cycles: None,
        "set_device": lambda device: None,
        "current_device": lambda: 0,
        "current_stream": lambda: SimpleNamespace(cuda_stream=0),
        "get_device_properties": lambda device: gpu,
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    # The real compiler takes seconds for each cell.
    monkeypatch.setattr(
        torch, "compile", functools.partial(torch.compile, backend="eager")
    )
    monkeypatch.setattr(_flag_values, "device", lambda text: "cpu:0")
    monkeypatch.setattr(_flags, "require_framework", lambda *_: None)
    monkeypatch.setattr(clock, "_EVICTION_BYTES", 16)
    monkeypatch.setattr(contest, "_MOST_ROUNDS", 2)
    monkeypatch.setattr(contest, "_LARGEST_BATCH", 2)
    monkeypatch.setattr(limit, "_ELEMENTS", 1 << 16)
    monkeypatch.setattr(_torch_reference, "_ELEMENTS_PER_PIECE", 400)
    monkeypatch.setitem(_graphs._POWER_LAW_SIZES, "powerlaw-small", (100, 400))
    library = Cusparse()
    loader = SimpleNamespace(**vars(ctypes) | {"CDLL": lambda name: library})
    monkeypatch.setattr(cusparse_library, "ctypes", loader)
    load = functools.cache(cusparse_library._library.__wrapped__)
    monkeypatch.setattr(cusparse_library, "_library", load)
    yield library
    gc.collect()  # The plans must destroy their descriptors while the stand-in is there.
    cusparse_library.handle.cache_clear()


@pytest.fixture
def run(tmp_path):
    def run(*flags, status=0):
        path = tmp_path / "results.json"
        assert main([*flags, "--quick", "--device=cuda", f"--json={path}"]) == status
        return json.loads(path.read_text())["cells"] if path.exists() else None

    return run


def assert_every_form_is_right_and_each_peer_is_timed(cells):
    for cell in cells:
        for peer in cell["peers"].values():
            assert peer["failed_forms"] == {}
        timed = [x for x in cell["peers"].values() if x["form"]]
        for found in (cell["edgefold"], *timed):
            assert found["seconds"] > 0 and found["device_seconds"] > 0
            assert found["error"] < 1e-5


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_every_op(run, order):
    cells = run("--widths", "3", "--shapes", "2x3", "--edge-order", order)
    assert_every_form_is_right_and_each_peer_is_timed(cells)

    def forms(peer):
        return {
            x["op"]: x["peers"][peer]["form"] for x in cells if x["peers"][peer]["form"]
        }

    assert set(_suite.OPS) - set(forms("cusparse")) == {"copy_u_max", "edge_softmax"}
    if HAS_PYG:
        assert set(forms("pyg-compiled")) == {"copy_u_max"}
    assert forms("torch-csr")["copy_u_max"].startswith("embedding_bag")


def test_attention_has_both_passes_and_the_sparse_peers(run):
    cells = run("attention", "--shapes", "2x3")
    assert_every_form_is_right_and_each_peer_is_timed(cells)
    assert [cell["pass"] for cell in cells] == [*_suite.PASSES] * 3
    assert all(
        x["peers"][p]["form"]
        for x in cells
        for p in ["cusparse", "torch-csr", *["pyg-compiled"] * HAS_PYG]
    )


def test_each_variant_is_timed_with_its_choice_reversed(run, monkeypatch):
    right, state, seen = ef.ops.copy_u_sum, {}, set()

    def note(*arguments):
        seen.add((os.environ.get("EDGEFOLD_CUSPARSE"), *state.get("choices", ())))
        return right(*arguments)

    monkeypatch.delenv("EDGEFOLD_CUSPARSE", raising=False)
    monkeypatch.setattr(
        ef._core, "set_gpu_variants", lambda **x: state.update(choices=x)
    )
    monkeypatch.setattr(ef.ops, "copy_u_sum", note)
    (cell,) = run(*ONE_CELL, "--peers", "none")
    assert seen == {(None,), ("1",), (None, "orders_rows"), (None, "merges_scratch")}
    for name in ("with_cusparse", "unordered_rows", "separate_scratch"):
        assert cell["edgefold"][name]["seconds"] > 0


def test_cusparse_prepares_once_for_each_algorithm(run, cusparse):
    (cell,) = run(*ONE_CELL, "--peers", "cusparse", "--thorough")
    peer = cell["peers"]["cusparse"]
    assert len(peer["seconds_by_form"]) == 4
    assert peer["seconds"] == min(peer["seconds_by_form"].values())
    assert cusparse.calls["CreateCsr"] == cusparse.calls["SpMM_preprocess"] == 4
    assert cusparse.calls["SpMM"] > 20


@pytest.mark.parametrize(
    "is_wrong",
    [
        lambda calls: True,
        lambda calls: calls == 2,
        lambda calls: os.environ["EDGEFOLD_CUSPARSE"] == "0",
    ],
    ids=["always", "on the second call", "without cuSPARSE"],
)
def test_a_fault_outside_the_sample_is_found(run, monkeypatch, capsys, is_wrong):
    right, calls = ef.ops.copy_u_sum, itertools.count(1)
    monkeypatch.setenv("EDGEFOLD_CUSPARSE", "1")
    monkeypatch.setattr(_reference.Reference, "check", lambda *_: None)
    monkeypatch.setattr(
        ef.ops, "copy_u_sum", lambda *x: right(*x) * (1 + 2e-4 * is_wrong(next(calls)))
    )
    assert run(*ONE_CELL, status=1) is None
    assert "result has a relative error of 0.0002" in capsys.readouterr().err
    assert os.environ["EDGEFOLD_CUSPARSE"] == "1"


def test_a_form_that_raises_is_named_unless_it_breaks_the_device(run, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("an illegal memory access")

    def break_the_device(a, x):
        monkeypatch.setattr(torch.cuda, "synchronize", fail)

    monkeypatch.setitem(torch_csr._ON_GPU.spmm, "mm", fail)
    peer = run(*ONE_CELL)[0]["peers"]["torch-csr"]
    assert peer["seconds"] and set(peer["failed_forms"]) == {"mm, int32", "mm, int64"}
    monkeypatch.setitem(torch_csr._ON_GPU.spmm, "mm", break_the_device)
    with pytest.raises(contest.BrokenDeviceError, match="torch-csr ran as mm, int32"):
        run(*ONE_CELL)


def test_the_clock_gives_seconds_and_leaves_its_sleep_out(monkeypatch):
    now, sleeps = [0.0], []

    def work():
        now[0] += 0.003

    def sleep(cycles):
        sleeps.append(cycles / clock._CYCLES_PER_SECOND)
        now[0] += sleeps[-1]

    monkeypatch.setattr(Event, "record", lambda self: setattr(self, "at", now[0]))
    monkeypatch.setattr(torch.cuda, "_sleep", sleep)
    timer = clock.Clock("cpu")
    assert timer.call_seconds(work, repeats=4) == pytest.approx(0.003)
    assert timer.device_seconds(work, 0.003) == pytest.approx(0.003)
    assert sleeps[0] > 0.003  # The host has queued the whole call before the GPU wakes.
