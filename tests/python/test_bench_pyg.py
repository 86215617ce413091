"""edgefold-bench pyg on a tiny graph, without torch.compile."""

import json
import statistics
import weakref

import pytest
import torch

pytest.importorskip("torch_geometric")

from edgefold import pyg
from edgefold_bench import _graphs, _run
from edgefold_bench._cli import main
from edgefold_bench._pyg import agreement, batches, command, memory, models, peers
from edgefold_bench._pyg.training import Step, Task

NODES = 60
ON_A_GRAPH = ["--graphs", "powerlaw-small"]


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    monkeypatch.delenv("EDGEFOLD_DATA", raising=False)
    monkeypatch.setitem(_graphs._POWER_LAW_SIZES, "powerlaw-small", (NODES, 300))
    monkeypatch.setattr(_run, "_QUICK_SECONDS_PER_CELL", 0)
    monkeypatch.setattr(batches, "_BATCHES", 2)
    monkeypatch.setattr("gc.collect", lambda: 0)  # It would take most of the time.
    threads = torch.get_num_threads()
    yield
    pyg.disable()
    torch.set_num_threads(threads)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.json"


@pytest.fixture
def run(path):
    def run(*flags, status=0):
        common = ["--quick", "--width", "8", "--threads", "1", "--json", str(path)]
        assert main(["pyg", *common, *flags]) == status
        return json.loads(path.read_text()) if path.exists() else None

    return run


@pytest.fixture
def spoil(monkeypatch):
    """Applies a function to a model's logits, but only while edgefold is enabled."""
    enabled, forward = [], models.Network.forward
    monkeypatch.setattr(pyg, "enable", lambda **_: enabled.append(True))
    monkeypatch.setattr(pyg, "disable", enabled.clear)

    def spoil(change):
        def spoiled(*arguments):
            logits = forward(*arguments)
            return change(logits) if enabled else logits

        monkeypatch.setattr(models.Network, "forward", spoiled)

    return spoil


def test_every_model_agrees_with_every_form(run):
    cells = run(*ON_A_GRAPH)["cells"]
    assert tuple(cell["model"] for cell in cells) == command.MODELS
    assert not any(x["failed_forms"] for cell in cells for x in cell["peers"].values())
    assert all(cell["peers"]["sparse"]["seconds"] for cell in cells[:3])


def test_the_goals_count_graphs_and_molecules_apart(run, path, capsys):
    report = run("--models", "gcn,gine")
    assert (report["benchmark"], report["format_version"]) == ("pyg", 1)
    cells = report["cells"]
    assert [x["graph"] for x in cells] == 2 * ["powerlaw-small"] + 2 * ["molecules"]
    ratios, mean = [x["ratio"] for x in cells], statistics.geometric_mean
    memory = mean(
        max(x["edgefold"]["peak_bytes"], 1)
        / max(x["peers"][x["fastest_peer"]]["peak_bytes"], 1)
        for x in cells[:2]
    )
    printed = " ".join(capsys.readouterr().out.split())
    assert f"at least 4x {mean(ratios[:2]):.2f}x 2" in printed
    assert f"at most 0.333x {memory:.2f}x 2" in printed
    assert f"at least 1.4x {mean(ratios[2:]):.2f}x 2" in printed
    assert f"at least 0.95x {min(ratios):.2f}x 4" in printed
    assert main(["report", str(path)]) == main(["compare", str(path), str(path)]) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: 1.01 * x, "the logits"),
        (lambda x: x * torch.nan, "the logits"),
        (lambda x: x + 0.05 * (x - x.detach()), "the gradient of convs.0"),
    ],
)
def test_a_wrong_result_is_caught_without_a_peer(run, spoil, capsys, change, message):
    spoil(change)
    assert run(*ON_A_GRAPH, "--models", "sage", "--peers", "none", status=1) is None
    assert message in capsys.readouterr().err


def test_a_result_that_is_wrong_only_on_the_full_graph_is_caught(
    run, spoil, capsys, monkeypatch
):
    monkeypatch.setattr(agreement, "_MINIATURE_EDGES", 100)
    spoil(lambda x: 2 * x if len(x) == NODES else x)
    run(*ON_A_GRAPH, "--models", "sage", status=1)
    assert "no peer agrees" in capsys.readouterr().err


def test_a_peer_that_would_not_fit_is_left_out(run, capsys, monkeypatch):
    monkeypatch.setitem(memory._EDGE_ARRAYS, "gine", (5e4, 5e4))
    monkeypatch.setattr(pyg, "explain", lambda *_: [])
    (cell,) = run(*ON_A_GRAPH, "--models", "gine", "--memory", "1")["cells"]
    assert cell["ratio"] is None
    printed = capsys.readouterr().out
    assert "it needs about 1.9 GB" in printed
    assert printed.count("not measured") == 4


@pytest.mark.parametrize("model", ["gcn", "gat", "gatv2"])
def test_what_is_prepared_for_the_compiler_gives_the_same_result(model, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, dynamic: function)
    monkeypatch.setattr(peers, "_compiled_forward", peers._compiled_forward.__wrapped__)
    edges = _graphs.load_graph("powerlaw-small", None)
    assert (edges.src == edges.dst).any()
    task = Task(model, 8, batches.Dataset((edges,)))
    first = agreement.Agreement(task)
    for peer in ("eager", "compile"):
        first.check(peers.makers(peer, task)["edge_index"]().run())


def test_molecules_are_new_on_every_step_and_die_after_it():
    task = Task("gin", 8, batches.molecules())
    network, seen, sizes = task.network(), [], set()

    def note(_, arguments):
        seen.append(weakref.ref(arguments[1]))
        sizes.add((len(arguments[0]), arguments[1].shape[1]))

    network.register_forward_pre_hook(note)
    step = Step(network, task.batches, enable=pyg.enable)
    for _ in range(3):
        step.run()
        assert seen[-1]() is None
    assert len(sizes) == 2
    for nodes, edges in sizes:
        assert (nodes / 128, edges / 128) == pytest.approx((25, 54), rel=0.1)
