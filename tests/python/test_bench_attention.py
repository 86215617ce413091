"""edgefold-bench attention on a tiny graph, with stand-ins for its peers."""

import json
import statistics

import pytest

from edgefold_bench import _graphs, _peers
from edgefold_bench._cli import main
from edgefold_bench._contest import Form
from edgefold_bench._edgefold import Edgefold

torch = pytest.importorskip("torch")

ONE_CELL = ["--kinds", "gat", "--shapes", "2x3"]


class StandIn(Edgefold):
    def forms(self, problem):
        return {"right": Form(lambda: self.call(problem, "torch"))}


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    monkeypatch.delenv("EDGEFOLD_DATA", raising=False)
    monkeypatch.setitem(_graphs._POWER_LAW_SIZES, "powerlaw-small", (60, 300))
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(*flags, **peers):
        if peers:
            monkeypatch.setattr(_peers, "find", lambda *_: (peers, {}))
        path = tmp_path / "results.json"
        assert main(["attention", "--quick", *flags, "--json", str(path)]) == 0
        return json.loads(path.read_text())

    return run


def test_every_cell_is_rated_against_the_faster_peer(run, capsys):
    report = run(dgl=StandIn, pyg=StandIn)
    assert (report["benchmark"], report["format_version"]) == ("attention", 1)
    cells = report["cells"]
    assert [(c["kind"], c["heads"], c["width"]) for c in cells] == [
        (kind, *shape)
        for kind in ("dot", "gat", "gatv2")
        for shape in ((8, 8), (4, 32))
    ]
    for cell in cells:
        faster = min(cell["peers"][name]["seconds"] for name in ("dgl", "pyg"))
        assert cell["ratio"] == faster / cell["edgefold"]["seconds"]
        assert cell["rounds"] >= 3
    ratios = [cell["ratio"] for cell in cells]
    mean = report["geometric_means"]["overall"]
    assert mean == pytest.approx(statistics.geometric_mean(ratios))
    assert report["worst_cell"]["ratio"] == min(ratios)
    assert f"6 of 6 cells: {mean:.2f}x" in capsys.readouterr().out


def test_a_wrong_form_of_a_peer_is_named_and_the_next_is_timed(run, capsys):
    class Cheat(StandIn):
        def forms(self, problem):
            operands, upstream = problem.arrays("torch")
            shortcut = Form(lambda: lambda: (upstream, *operands))
            return {"shortcut": shortcut} | super().forms(problem)

    peer = run(*ONE_CELL, dgl=Cheat)["cells"][0]["peers"]["dgl"]
    assert list(peer["failed_forms"]) == ["shortcut"]
    assert list(peer["seconds_by_form"]) == ["right"]
    assert "Not timed: dgl as shortcut" in capsys.readouterr().out


def test_a_peer_that_would_not_fit_is_named_and_never_called(run, capsys):
    class Hungry(StandIn):
        def forms(self, problem):
            return {"greedy": Form(lambda: pytest.fail("it was called"), 1 << 60)}

    (cell,) = run(*ONE_CELL, dgl=StandIn, pyg=Hungry)["cells"]
    assert cell["peers"]["pyg"]["seconds"] is None
    assert (
        cell["ratio"] == cell["peers"]["dgl"]["seconds"] / cell["edgefold"]["seconds"]
    )
    assert "Not run: pyg on powerlaw-small gat 2x3: it needs" in capsys.readouterr().out


def test_an_absent_peer_is_named(run, monkeypatch, capsys):
    monkeypatch.setitem(_peers.PACKAGES, "dgl", "absent_package")
    report = run(*ONE_CELL, "--peers", "dgl")
    assert report["missing_peers"] == {"dgl": "absent_package is not installed"}
    assert report["cells"][0]["ratio"] is report["geometric_means"] is None
    assert "Not run: dgl" in capsys.readouterr().out
