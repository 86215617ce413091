"""edgefold-bench messages on a tiny graph."""

import json
import statistics

import pytest
import torch

from edgefold_bench import _graphs
from edgefold_bench._cli import main
from edgefold_bench._messages import command, fused, layers, peers

SPEED = ["--parts", "speed", "--peers", "eager"]


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    monkeypatch.delenv("EDGEFOLD_DATA", raising=False)
    monkeypatch.setitem(_graphs._POWER_LAW_SIZES, "powerlaw-small", (60, 300))
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.json"


@pytest.fixture
def run(path):
    def run(*flags, status=0):
        common = ["--quick", "--widths", "8", "--threads", "1", "--json", str(path)]
        assert main(["messages", *common, *flags]) == status
        return json.loads(path.read_text()) if path.exists() else None

    return run


def test_every_message_is_checked_and_held_against_the_goals(run, path, capsys):
    report = run(*SPEED)
    assert (report["benchmark"], report["format_version"]) == ("messages", 1)
    cells = report["cells"]
    assert [(c["op"], c["pass"]) for c in cells] == [
        (name, which)
        for name in layers.NAMES
        for which in ("forward", "forward+backward")
    ]
    assert not any(c["peers"]["eager"]["failed_forms"] for c in cells)
    mean = statistics.geometric_mean(c["ratio"] for c in cells[::2])
    lines = capsys.readouterr().out.splitlines()
    (line,) = (x for x in lines if x.startswith("Messages, forward  "))
    assert f"at least 4x {mean:.2f}x 10" in " ".join(line.split())
    assert main(["compare", str(path), str(path)]) == 0
    assert "Geometric mean of 20 cells: 1.00x" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("peer", "flags"),
    [
        ("jax", ["--messages", "pna,gen,rgcn", "--passes", "forward+backward"]),
        ("compile", ["--messages", "gated", "--passes", "forward"]),
    ],
)
def test_the_compiled_peers_agree_with_edgefold(run, peer, flags):
    if peer == "jax":
        pytest.importorskip("jax")
    for cell in run("--parts", "speed", "--peers", peer, *flags)["cells"]:
        assert cell["peers"][peer]["failed_forms"] == {}
        assert cell["fastest_peer"] == peer


def test_attention_and_memory_stay_out_of_the_means(run, path, monkeypatch, capsys):
    monkeypatch.setattr(command, "_QUICK_MEMORY_EDGES", 1_000)
    report = run("--parts", "attention,memory", "--messages", "force_field")
    assert (report["cells"], report["geometric_means"]) == ([], None)
    assert [c["peers"]["named"]["form"] for c in report["attention_cells"]] == [
        f"{kind}_attention" for kind in ("dot", "gat", "gatv2") for _ in range(2)
    ]
    (case,) = report["memory_cases"]
    assert case["gradient_bytes"] == 4 * (5_000 * (3 + 128) + (20 + 1) * 128)
    assert case["added_bytes"] > 0
    printed = capsys.readouterr().out
    worst = 1 / min(c["ratio"] for c in report["attention_cells"])
    assert f"worst cell at most 1.1x {worst:.2f}x" in " ".join(printed.split())
    assert f"double backward: adds {case['extra_bytes'] / 1e6:,.1f} MB" in printed
    assert main(["report", str(path)]) == 0
    assert "| force_field |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda x: 1.01 * x, "forward: result 0"),
        (lambda x: x + 0.1 * (x - x.detach()), "backward: the gradient of x"),
    ],
)
def test_a_wrong_message_stops_the_run(run, monkeypatch, capsys, spoil, complaint):
    gine = fused.gine
    monkeypatch.setattr(fused, "gine", lambda *arguments: spoil(gine(*arguments)))
    run(*SPEED, "--messages", "gine", status=1)
    assert complaint in capsys.readouterr().err


def test_a_message_that_no_peer_agrees_with_stops_the_run(run, monkeypatch, capsys):
    def wrong_past_the_miniature(g, x, e):
        return gine(g, x, e) * (2 if len(e) > 5_000 else 1)

    gine = fused.gine
    monkeypatch.setattr(fused, "gine", wrong_past_the_miniature)
    monkeypatch.setitem(_graphs._POWER_LAW_SIZES, "powerlaw-small", (500, 6_000))
    run(*SPEED, "--messages", "gine", status=1)
    assert "no peer agrees with it" in capsys.readouterr().err


def test_a_peer_that_would_not_fit_is_named(run, monkeypatch, capsys):
    monkeypatch.setitem(peers._ARRAYS_OF_MESSAGES, "gine", {"eager": (1 << 40,) * 2})
    assert run(*SPEED, "--messages", "gine")["geometric_means"] is None
    printed = capsys.readouterr().out
    assert "Not run: eager on powerlaw-small gine" in printed
    assert "GB of memory" in printed


def test_an_interrupted_run_keeps_its_cells(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fused, "gated", interrupt)
    report = run(*SPEED, status=130)
    assert [cell["op"] for cell in report["cells"]] == ["gine", "gine"]
    assert report["complete"] is False
