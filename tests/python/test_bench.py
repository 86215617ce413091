"""edgefold-bench: its output, its refusals, and the check that precedes each timing."""

import csv
import gzip
import itertools
import json
import re
import statistics
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import edgefold as ef
from edgefold_bench import _contest, _graphs, _peers, _suite, _table, _timing
from edgefold_bench._cli import main
from edgefold_bench._kernels import limit

torch = pytest.importorskip("torch")

ONE_CELL = ["--quick", "--ops", "copy_u_sum", "--widths", "3", "--passes", "forward"]
ONE_CELL += ["--peers", "torch-csr"]


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    monkeypatch.delenv("EDGEFOLD_DATA", raising=False)
    monkeypatch.delenv("EDGEFOLD_EIGEN_PEER", raising=False)
    monkeypatch.setattr(limit, "_ELEMENTS", 1 << 16)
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
    flags = ["--quick", "--widths", "1,5", "--shapes", "2x3", "--threads", "1"]
    report = run_to_json(tmp_path, *flags, "--peers", "torch-csr,eigen")

    assert report["format_version"] == 1
    assert report["threads"] == 1 and report["complete"]
    assert "EDGEFOLD_EIGEN_PEER" in report["missing_peers"]["eigen"]
    assert report["simd"] == ef.build_info()["simd"]
    assert report["versions"]["edgefold"] == ef.__version__
    assert report["hardware"]["cpu"]
    preparation = report["graphs"]["powerlaw-small"]["preparation_seconds"]
    assert set(preparation) == {"edgefold", "torch-csr"}

    shapes = {"u_mul_e_sum_heads": [(2, 3)], "edge_softmax": [(2, 1)]}
    assert sorted(
        (cell["op"], (cell["heads"], cell["width"]), cell["pass"])
        for cell in report["cells"]
    ) == sorted(
        (op, shape, name)
        for op, name in itertools.product(_suite.OPS, _suite.PASSES)
        for shape in shapes.get(op, [(1, 1), (1, 5)])
    )
    first = report["cells"][0]
    assert first["bytes_to_move"] == 4 * (2 * 4000 + 4000 + 40_000)
    least_seconds = first["bytes_to_move"] / report["bytes_per_second"]
    assert first["share_of_limit"] == least_seconds / first["edgefold"]["seconds"]

    rated = [op for op in _suite.OPS if op != "edge_softmax"]  # CSR has none
    cells = [cell for cell in report["cells"] if cell["op"] in rated]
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
    assert means["by_op"] == {op: mean_where("op", op) for op in rated}
    assert means["by_pass"] == {
        name: mean_where("pass", name) for name in _suite.PASSES
    }
    assert report["worst_cell"]["ratio"] == min(cell["ratio"] for cell in cells)
    table = capsys.readouterr().out
    assert "28/28" in table
    assert "Not run: eigen" in table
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


def _nudge_last(x, by):
    x = x.clone()
    x.view(-1)[-1] += by
    return x


def _spoil_gradient(out):
    out.register_hook(lambda grad: grad * 1.001)
    return out


SUM = ef.ops, "copy_u_sum", [*ONE_CELL, "--passes", "forward+backward"]
GAT = ef, "gat_attention", ["attention", "--quick", "--kinds=gat", "--shapes=2x3"]


@pytest.mark.parametrize(
    ("case", "spoil", "message"),
    [
        (SUM, lambda out: _nudge_last(out, 0.01), "sum width 3.*: result.3999, 2]"),
        (SUM, lambda out: _nudge_last(out, torch.nan), "sum width 3.* is nan"),
        (SUM, lambda out: out.double(), "sum width 3.*float64"),
        (SUM, _spoil_gradient, r"sum width 3.*: grad_u\["),
        (GAT, lambda out: _nudge_last(out, 0.001), "2x3: result.3999, 1, 2]"),
        (GAT, lambda out: _nudge_last(out, torch.nan), "2x3.* is nan"),
        (GAT, lambda out: out.double(), "2x3.*float64"),
        (GAT, _spoil_gradient, r"2x3: grad_src_score\["),
    ],
)
def test_a_wrong_result_stops_the_run_before_timing(
    monkeypatch, tmp_path, capsys, case, spoil, message
):
    module, name, flags = case
    right, path = getattr(module, name), tmp_path / "results.json"

    def wrong(graph, *x):
        return spoil(right(graph, *x)) if torch.is_tensor(x[0]) else right(graph, *x)

    monkeypatch.setattr(module, name, wrong)
    monkeypatch.setattr(_timing, "_seconds", lambda call: pytest.fail("it was timed"))
    assert main([*flags, "--json", str(path)]) == 1
    pattern = f"edgefold is wrong on powerlaw-small (copy_u_|gat ){message}"
    assert re.search(pattern, capsys.readouterr().err)
    assert not path.exists()


def test_a_wrong_form_of_the_peer_is_named_and_not_timed(monkeypatch, tmp_path, capsys):
    from edgefold_bench._peers import torch_csr

    monkeypatch.setitem(torch_csr._SPMM, "shortcut", lambda a, x: x)
    peer = run_to_json(tmp_path, *ONE_CELL)["cells"][0]["peers"]["torch-csr"]
    assert "shortcut, int32" in peer["failed_forms"]
    assert not any("shortcut" in form for form in peer["seconds_by_form"])
    assert "Not timed: torch-csr as shortcut" in capsys.readouterr().out


def test_a_cell_that_the_peer_cannot_run_has_no_ratio(monkeypatch, tmp_path, capsys):
    from edgefold_bench._peers import torch_csr

    def unsupported(a, x):
        raise RuntimeError("not in this build")

    for name in torch_csr._SPMM:
        monkeypatch.setitem(torch_csr._SPMM, name, unsupported)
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
    rounds = _timing.interleaved(calls, seconds=0).rounds
    assert rounds >= 5
    assert len(log) == 3 * (rounds + 1)
    assert all(sorted(log[i : i + 3]) == list("abc") for i in range(0, len(log), 3))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ops", "copy_u_sum,sum"], "edge_softmax; got 'sum'"),
        (["--graphs", "cora"], "got 'cora'"),
        (["--graphs", "pubmed"], "--data or $EDGEFOLD_DATA"),
        (["--passes", "backward"], "got 'backward'"),
        (["--widths", "16,0"], "positive integer; got '0'"),
        (["--widths", "1.5"], "positive integer; got '1.5'"),
        (["--threads", "-1"], "positive integer; got '-1'"),
        (["--data", "no-such-folder"], "is not a folder"),
        (["--json", "no-such-folder/results.json"], "cannot write"),
        (["--json", "."], "cannot write"),
        (["mpi", "--quick", "--json", "no-such-folder/a.json"], "cannot write"),
        (["--plot", "a.pdf"], "ending in .svg or .png"),
        (["--peers", "mkl"], "got 'mkl'"),
        (["--dtypes", "int8"], "got 'int8'"),
        (["--threads", "5000"], "at most 1024"),
        (["--file", "no-such-file"], "does not exist"),
        (["--file", "."], "Is a directory"),
        (["--undirected"], "applies to --file"),
        (["attention", "--kinds", "gcn"], "gatv2; got 'gcn'"),
        (["attention", "--shapes", "8x8,64"], "HEADSxWIDTH, as 8x8; got '64'"),
        (["attention", "--graphs", "pubmed"], "--data or $EDGEFOLD_DATA"),
        (["attention-memory", "--shape", "0x8"], "positive integer; got '0'"),
        (["--device", "tpu"], "expected cpu, cuda or cuda:N"),
        (["--device", "cuda:99"], "needs a GPU"),
        (["--device", "cuda", "--framework", "numpy"], "needs --framework torch"),
    ],
)
def test_bad_flags_are_refused(capsys, flags, message):
    assert message in refusal(capsys, *flags)


def test_files_of_one_unprintable_name_are_both_timed(tmp_path):
    flags = []
    for folder in (tmp_path / "first", tmp_path / "second"):
        folder.mkdir()
        (folder / "a\tb.csv").write_text("0,1\n1,2\n")
        flags += ["--file", str(folder / "a\tb.csv")]
    assert len(run_to_json(tmp_path, *ONE_CELL, *flags)["graphs"]) == 2


@pytest.mark.parametrize(
    ("content", "num_nodes"),
    [
        ("source,target\nfir,yew\nyew,box\n", 3),
        ("70\t2001\n70\t900900\n", 3),
        (f"1 {10**18}\n", 2),
        ("0,1\n1,9\n", 10),
    ],
)
def test_a_file_is_renumbered_only_if_it_must_be(tmp_path, content, num_nodes):
    (tmp_path / "ids").write_text(content)
    report = run_to_json(tmp_path, *ONE_CELL, "--file", str(tmp_path / "ids"))
    assert report["graphs"]["ids"]["num_nodes"] == num_nodes


def run_without_frameworks(*flags):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'jax', 'scipy']));"
        "from edgefold_bench._cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, *map(str, flags)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_quick_needs_only_numpy(tmp_path):
    path = tmp_path / "results.json"
    done = run_without_frameworks(
        "--quick", "--json", path, "--plot", tmp_path / "a.svg"
    )
    assert done.returncode == 0, done.stderr
    report = json.loads(path.read_text())
    assert report["framework"] == "numpy" and len(report["cells"]) == 56
    assert list(report["missing_peers"]) == list(_peers.NAMES)
    assert "Not run: torch-csr: torch is not installed" in done.stdout
    assert (tmp_path / "a.svg").read_text().count("<circle") == 56 + 1


def test_missing_pytorch_is_explained():
    done = run_without_frameworks("attention", "--quick")
    assert done.returncode == 2
    assert "pip install torch" in done.stderr


@pytest.mark.parametrize(
    "flags",
    [
        ["--framework", "numpy", "--dtypes", "float64,float16"],
        ["--dtypes", "bfloat16"],
        ["--edge-order", "shuffled", "--peers", "torch-csr,scipy"],
    ],
    ids=" ".join,
)
def test_other_settings_pass_their_checks(tmp_path, monkeypatch, flags):
    monkeypatch.setitem(_graphs._POWER_LAW_SIZES, "powerlaw-small", (200, 2000))
    monkeypatch.setattr(_timing, "_MAX_ROUNDS", 1)
    common = ["--quick", "--widths", "3", "--shapes", "2x3", "--peers", "none"]
    report = run_to_json(tmp_path, *common, *flags)
    assert {cell["op"] for cell in report["cells"]} == set(_suite.OPS)
    for cell in report["cells"]:
        assert {cell["dtype"], cell["edge_order"]} & set(",".join(flags).split(","))
        for peer in cell["peers"].values():
            assert not any("WrongResult" in x for x in peer["failed_forms"].values())


def test_a_simd_target_is_used_and_then_let_go(tmp_path):
    best, baseline = ef.build_info()["simd"], ef._core.simd_targets()[-1]
    assert run_to_json(tmp_path, *ONE_CELL, "--simd", baseline)["simd"] == baseline
    assert ef.build_info()["simd"] == best


def test_a_users_file_and_its_name_stay_text(tmp_path, capsys):
    path = tmp_path / "=1+1 <b>&,\x1b.csv"
    path.write_text("Target;Source\r\n0;1\r\n0;2\r\n0;2\r\n")
    table, plot = tmp_path / "out.csv", tmp_path / "out.svg"
    flags = ["--file", str(path), "--csv", str(table), "--plot", str(plot)]
    report = run_to_json(tmp_path, *ONE_CELL, *flags)
    name = "=1+1 <b>&,\\x1b.csv"
    assert list(report["graphs"]) == [name]
    assert report["graphs"][name]["max_in_degree"] == 2
    assert "\x1b" not in capsys.readouterr().out
    (row,) = csv.DictReader(table.read_text().splitlines())
    assert row["graph"] == "'" + name
    assert float(row["ratio"]) == report["cells"][0]["ratio"]
    assert name in ElementTree.parse(plot).getroot().itertext()


def test_an_interrupted_run_keeps_its_finished_cells(tmp_path, monkeypatch):
    path, table = tmp_path / "results.json", tmp_path / "results.csv"
    on_disk = []

    def interrupt(graph, x):
        on_disk.extend(json.loads(path.read_text())["cells"])  # all that a kill leaves
        raise KeyboardInterrupt

    monkeypatch.setattr(ef.ops, "copy_u_max", interrupt)
    flags = ["--ops", "copy_u_sum,copy_u_max", "--json", str(path), "--csv", str(table)]
    assert main([*ONE_CELL, *flags]) == 130
    report = json.loads(path.read_text())
    assert not report["complete"]
    assert [cell["op"] for cell in report["cells"]] == ["copy_u_sum"]
    assert on_disk == report["cells"]
    assert len(table.read_text().splitlines()) == 2


def test_a_cell_that_cannot_fit_is_named(tmp_path, capsys):
    report = run_to_json(tmp_path, *ONE_CELL, "--widths", f"{10**10},3")
    assert [cell["width"] for cell in report["cells"]] == [3]
    assert f"width {10**10} forward: it needs about" in capsys.readouterr().out


def test_only_forms_that_might_win_run_on_the_whole_graph(monkeypatch):
    """Each call here returns the seconds that it stands for."""
    monkeypatch.setattr(_contest, "timed", lambda call: ((), call()))
    monkeypatch.setattr(_timing, "_seconds", lambda call: call())
    monkeypatch.setattr(_timing, "_MAX_ROUNDS", 1)

    def form(seconds, needed_bytes=0):
        return _contest.Form(lambda: lambda: seconds, needed_bytes)

    never = _contest.Form(lambda: pytest.fail("it was made"))
    peers = {
        "first on the model": {"a": form(0.2)},
        "first on the graph": {"a": form(0.1)},
        "slow": {"a": never},
        "hungry": {"a": _contest.Form(never.make, 1 << 60)},
        "idle": {},
    }
    on_model = dict(zip(peers, (0.001, 0.002, 0.02, 0.001), strict=False))
    models = {name: {"a": form(seconds)} for name, seconds in on_model.items()}
    effort, standings = _contest.Effort(0), {}

    def measure():
        arguments = (lambda: 0.05, peers, lambda _: None, effort, models)
        return _contest.contest(*arguments, standings=standings).to_json()

    cell = measure()
    assert (cell["fastest_peer"], cell["ratio"]) == ("first on the graph", 2)
    assert "far behind" in cell["peers"]["slow"]["not_run"]
    assert "GB of memory" in cell["peers"]["hungry"]["not_run"]
    assert "no kernel" in cell["peers"]["idle"]["not_run"]

    # What a narrower width showed on the graph overrules the model, either way.
    assert standings["first on the graph: a"] and not standings["slow: a"]
    standings["first on the model: a"] = False
    peers["first on the model"] = {"a": never}
    models["first on the graph"] = {"a": form(0.009)}
    peers["hungry"] = {"a": form(0.15)}
    assert measure()["fastest_peer"] == "first on the graph"


def test_a_named_peer_is_timed_however_slow_it_is(monkeypatch):
    monkeypatch.setattr(_contest, "timed", lambda call: ((), call()))
    monkeypatch.setattr(_timing, "_seconds", lambda call: call())

    def form(seconds):
        return _contest.Form(lambda: lambda: seconds)

    peers = {"fast": {"a": form(0.001)}, "slow": {"a": form(0.09), "b": form(0.9)}}
    effort, standings = _contest.Effort(0, times_every_peer=True), {}
    for _ in range(2):
        arguments = (lambda: 0.003, peers, lambda _: None, effort, peers)
        cell = _contest.contest(*arguments, standings=standings).to_json()
        slow = cell["peers"]["slow"]
        assert (slow["seconds"], slow["rounds"]) == (0.09, cell["rounds"])


def test_each_named_peer_gets_a_figure(tmp_path, capsys):
    report = run_to_json(tmp_path, *ONE_CELL[:-1], "torch-csr,scipy")
    (cell,), printed = report["cells"], capsys.readouterr().out
    for name, peer in cell["peers"].items():
        figure = peer["seconds"] / cell["edgefold"]["seconds"]
        assert f"Against {name} alone: {figure:.2f}x, over 1 cells" in printed
    assert len(cell["peers"]) == 2


@pytest.mark.parametrize("noisy", [False, True])
def test_a_noisy_cell_is_timed_again_and_marked(monkeypatch, noisy):
    monkeypatch.setattr(_timing, "_seconds", lambda call: call())
    # The first time is that of the checked run.
    ours = itertools.chain([1, 1, 1 + 2 * noisy, 1, 1 + 2 * noisy], itertools.repeat(1))
    peers = {"steady": {"a": _contest.Form(lambda: lambda: 0.002)}}
    arguments = (lambda: next(ours) / 1000, peers, lambda _: None, _contest.Effort(0))
    cell = _contest.contest(*arguments).to_json()
    assert (cell["noisy"], cell["rounds"], cell["ratio"]) == (noisy, 5 + 5 * noisy, 2)
    assert ("?2.00x" in _table.row(cell, 1, 1)) == noisy


def test_a_png_without_matplotlib_is_refused_before_any_work(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(SystemExit):
        main(["--plot", "a.png"])
    assert "a PNG needs matplotlib" in capsys.readouterr().err


def test_a_model_keeps_the_degrees_and_the_order():
    edges = _graphs.power_law_graph(200, 2000)
    model = edges.scale_model(500)
    assert np.array_equal(model.dst, edges.dst[:500])
    assert model.src.max() < model.num_nodes < 200
    assert (np.diff(model.dst * 200 + model.src) >= 0).all()


def test_an_output_may_not_be_an_input_or_another_output(tmp_path, capsys):
    path, link = tmp_path / "links.csv", tmp_path / "alias.csv"
    path.write_text("0,1\n")
    link.symlink_to(path)
    for flags in (
        ["--file", path, "--csv", link],
        ["report", path, "--csv", path],
        ["--json", tmp_path / "new", "--csv", tmp_path / "new"],
    ):
        with pytest.raises(SystemExit, match="2"):
            main([*map(str, flags)])
        assert "--csv would overwrite" in capsys.readouterr().err
    assert path.read_text() == "0,1\n"


def test_a_run_in_which_no_cell_fits_is_an_error(capsys):
    assert main([*ONE_CELL, "--widths", str(10**12)]) == 2
    assert "every cell was skipped" in capsys.readouterr().err
