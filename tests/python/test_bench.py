"""edgefold-bench: its output, its refusals, and the check that precedes each timing."""

import gzip
import itertools
import json
import statistics
import subprocess
import sys

import numpy as np
import pytest

import edgefold as ef
from edgefold_bench import _graphs, _suite, _timing
from edgefold_bench._cli import main
from edgefold_bench._inputs import random_inputs
from edgefold_bench._reference import Reference

torch = pytest.importorskip("torch")

ONE_CELL = ["--quick", "--ops", "copy_u_sum", "--widths", "3", "--passes", "forward"]


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    monkeypatch.delenv("EDGEFOLD_DATA", raising=False)
    ours, theirs = ef.get_num_threads(), torch.get_num_threads()
    yield
    torch.set_num_threads(theirs)
    ef.set_num_threads(ours)


@pytest.fixture
def data(tmp_path):
    """A data folder with a tiny pubmed and a tiny github, and no squirrel."""
    files = {
        "pubmed.mtx.gz": "%%MatrixMarket matrix coordinate pattern symmetric\n"
        "% node 5 is isolated\n5 5 3\n2 1\n3 1\n4 3\n",
        "github.csv.gz": "id_1,id_2\n0,1\n1,0\n2,2\n3,1\n",
    }
    (tmp_path / "graphs").mkdir()
    for name, text in files.items():
        (tmp_path / "graphs" / name).write_bytes(gzip.compress(text.encode()))
    return tmp_path


def run_to_json(tmp_path, *flags):
    path = tmp_path / "results.json"
    assert main([*flags, "--json", str(path)]) == 0
    return json.loads(path.read_text())


def refusal(capsys, *flags):
    with pytest.raises(SystemExit) as stop:
        main(list(flags))
    assert stop.value.code == 2
    return capsys.readouterr().err.splitlines()[-1]


def test_every_op_and_pass_is_reported(tmp_path, capsys):
    report = run_to_json(tmp_path, "--quick", "--widths", "1,5", "--threads", "1")

    assert report["format_version"] == 1
    assert report["threads"] == ef.get_num_threads() == torch.get_num_threads() == 1
    assert report["simd"] == ef.build_info()["simd"]
    assert report["versions"]["edgefold"] == ef.__version__
    assert report["hardware"]["cpu"]
    preparation = report["graphs"]["powerlaw-small"]["preparation_seconds"]
    assert set(preparation) == {"edgefold", "torch-csr"}

    cells = report["cells"]
    assert sorted(
        (cell["op"], cell["width"], cell["pass"]) for cell in cells
    ) == sorted(itertools.product(_suite.OPS, (1, 5), _suite.PASSES))
    for cell in cells:
        peer = cell["peers"]["torch-csr"]
        times = peer["seconds_by_form"]
        assert peer["seconds"] == times[peer["form"]] == min(times.values())
        assert cell["ratio"] == peer["seconds"] / cell["edgefold"]["seconds"]
        if report["torch_has_mkl"]:  # a broken form would flatter edgefold
            assert peer["failed_forms"] == {}

    def mean_where(key, value):
        ratios = [cell["ratio"] for cell in cells if cell[key] == value]
        return pytest.approx(statistics.geometric_mean(ratios))

    means = report["geometric_means"]
    assert means["overall"] == mean_where("graph", "powerlaw-small")
    assert means["by_op"] == {op: mean_where("op", op) for op in _suite.OPS}
    assert means["by_pass"] == {
        name: mean_where("pass", name) for name in _suite.PASSES
    }
    assert report["worst_cell"]["ratio"] == min(cell["ratio"] for cell in cells)
    table = capsys.readouterr().out
    assert "16/16" in table
    assert f"{means['overall']:.2f}x" in table


def test_runs_as_a_module():
    command = [sys.executable, "-m", "edgefold_bench", *ONE_CELL]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Worst cell" in done.stdout


def test_absent_graphs_are_named(data, monkeypatch, capsys):
    monkeypatch.setenv("EDGEFOLD_DATA", str(data))
    monkeypatch.setattr(_suite, "GRAPHS", ("pubmed", "github", "squirrel"))
    report = run_to_json(data, *ONE_CELL[1:])
    assert [cell["graph"] for cell in report["cells"]] == ["pubmed", "github"]
    assert list(report["skipped_graphs"]) == ["squirrel"]
    assert "Not run: squirrel" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "num_nodes", "src", "dst"),
    [
        ("pubmed", 5, [1, 2, 0, 0, 3, 2], [0, 0, 1, 2, 2, 3]),
        ("github", 4, [1, 0, 3, 2, 1], [0, 1, 1, 2, 3]),
    ],
)
def test_files_give_each_direction_once_in_order(data, name, num_nodes, src, dst):
    edges = _graphs.load_graph(name, data)
    assert edges.num_nodes == num_nodes
    assert (edges.src.tolist(), edges.dst.tolist()) == (src, dst)


@pytest.mark.parametrize(
    "content",
    [b"not gzip", *map(gzip.compress, (b"", b"a,b\n1,x\n", b"a,b\n1,-2\n"))],
    ids=["not gzip", "empty", "not a number", "negative id"],
)
def test_a_damaged_file_is_refused(data, capsys, content):
    (data / "graphs" / "github.csv.gz").write_bytes(content)
    assert "cannot read" in refusal(capsys, "--graphs", "github", "--data", str(data))


def test_power_law_graph_is_seeded_sorted_skewed_and_shuffled():
    edges, again = (_graphs.power_law_graph(5000, 50_000) for _ in range(2))
    assert np.array_equal(edges.src, again.src) and np.array_equal(edges.dst, again.dst)
    assert edges.num_edges == 50_000
    assert (np.diff(edges.dst * 5000 + edges.src) > 0).all()
    for ends in (edges.src, edges.dst):
        degrees = np.bincount(ends, minlength=5000)
        assert degrees.max() > 20 * degrees.mean()
        assert abs(np.corrcoef(degrees, np.arange(5000))[0, 1]) < 0.1


@pytest.mark.parametrize("op", _suite.OPS)
def test_reference_agrees_with_dense_autograd(op):
    edges = _graphs.power_law_graph(60, 200)
    inputs = random_inputs(edges, width=3)
    u, v, e = (
        torch.tensor(array, dtype=torch.float64, requires_grad=True)
        for array in (inputs.on_src, inputs.on_dst, inputs.on_edge)
    )
    entries = (torch.tensor(edges.dst), torch.tensor(edges.src))
    weights = u.new_zeros(60, 60).index_put(entries, e)
    linked = weights != 0
    maxima = u.where(linked[:, :, None], -torch.inf).amax(dim=1).nan_to_num(neginf=0)
    result, operands, upstream = {
        "copy_u_sum": (linked.double() @ u, [u], v),
        "u_mul_e_sum": (weights @ u, [u, e], v),
        "copy_u_max": (maxima, [u], v),
        "u_dot_v": ((v @ u.T)[entries], [u, v], e),
    }[op]
    dense = [result, *torch.autograd.grad(result, operands, upstream)]
    expected = Reference(edges, inputs).expected(op, backward=True).values()
    for wanted, got in zip(dense, expected, strict=True):
        np.testing.assert_allclose(got.values, wanted.detach().numpy(), atol=1e-6)


def _nudge_last(x, by):
    x = x.clone()
    x.view(-1)[-1] += by
    return x


def _spoil_gradient(out):
    out.register_hook(lambda grad: grad * 1.001)
    return out


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda out: _nudge_last(out, 0.01), "result[3999, 2]"),
        (lambda out: _nudge_last(out, torch.nan), "is nan"),
        (lambda out: out.double(), "float64"),
        (_spoil_gradient, "grad_u["),
    ],
    ids=["one element", "nan", "type", "gradient"],
)
def test_a_wrong_result_stops_the_run_before_timing(
    monkeypatch, tmp_path, capsys, spoil, message
):
    right = ef.copy_reduce
    monkeypatch.setattr(ef, "copy_reduce", lambda *args: spoil(right(*args)))
    monkeypatch.setattr(_timing, "_seconds", lambda call: pytest.fail("it was timed"))
    path = tmp_path / "results.json"
    assert main([*ONE_CELL, "--passes", "forward+backward", "--json", str(path)]) == 1
    error = capsys.readouterr().err
    assert "edgefold is wrong on powerlaw-small copy_u_sum width 3" in error
    assert message in error
    assert not path.exists()


def test_a_wrong_form_of_the_peer_is_named_and_not_timed(monkeypatch, tmp_path, capsys):
    from edgefold_bench import _torch_csr

    monkeypatch.setitem(_torch_csr._SPMM, "shortcut", lambda a, x: x)
    peer = run_to_json(tmp_path, *ONE_CELL)["cells"][0]["peers"]["torch-csr"]
    assert "shortcut, int32" in peer["failed_forms"]
    assert not any("shortcut" in form for form in peer["seconds_by_form"])
    assert "Not timed: torch-csr copy_u_sum as shortcut" in capsys.readouterr().out


def test_a_cell_that_the_peer_cannot_run_has_no_ratio(monkeypatch, tmp_path, capsys):
    from edgefold_bench import _torch_csr

    def unsupported(a, x):
        raise RuntimeError("not in this build")

    monkeypatch.setattr(_torch_csr, "_SPMM", {"mm": unsupported})
    report = run_to_json(tmp_path, *ONE_CELL)
    assert report["cells"][0]["ratio"] is None
    assert report["geometric_means"] is None
    assert "not in this build" in capsys.readouterr().out


def test_pilot_forgives_a_cold_start_and_drops_the_slow(monkeypatch):
    monkeypatch.setattr(_timing, "_seconds", lambda call: call())
    calls = {"cold": lambda: 0.001, "close": lambda: 0.0011, "slow": lambda: 0.004}
    first_seconds = {"cold": 0.02, "close": 0.0011, "slow": 0.004}
    assert _timing.pilot(calls, first_seconds) == ["cold", "close"]


def test_contenders_are_warmed_up_and_interleaved():
    log = []
    calls = {name: (lambda name=name: log.append(name)) for name in "abc"}
    _, rounds = _timing.interleaved_medians(calls, seconds=0)
    assert rounds >= 5
    assert len(log) == 3 * (rounds + 1)
    assert all(sorted(log[i : i + 3]) == list("abc") for i in range(0, len(log), 3))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ops", "copy_u_sum,sum"], "u_dot_v; got 'sum'"),
        (["--graphs", "cora"], "got 'cora'"),
        (["--graphs", "pubmed"], "--data or $EDGEFOLD_DATA"),
        (["--passes", "backward"], "got 'backward'"),
        (["--widths", "16,0"], "positive integer; got '0'"),
        (["--widths", "1.5"], "positive integer; got '1.5'"),
        (["--threads", "-1"], "positive integer; got '-1'"),
        (["--data", "no-such-folder"], "is not a folder"),
        (["--json", "no-such-folder/results.json"], "cannot write"),
        (["--json", "."], "cannot write"),
    ],
)
def test_bad_flags_are_refused(capsys, flags, message):
    assert message in refusal(capsys, *flags)


def test_missing_pytorch_is_explained():
    script = (
        "import sys; sys.modules['torch'] = None;"
        "from edgefold_bench._cli import main; main(['--quick'])"
    )
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "pip install torch" in done.stderr
