"""edgefold-bench compare and report, on files of format version 1 as first written."""

import json
from xml.etree import ElementTree

import pytest

from edgefold_bench._cli import main


def kernels(*times):
    """Each cell's seconds for edgefold and for the peer."""
    cells = [
        {
            "graph": "a|b",
            "op": "copy_u_sum",
            "width": width,
            "pass": "forward",
            "dtype": "float32",
            "edgefold": {"seconds": ours},
            "peers": {"torch-csr": {"seconds": theirs}},
        }
        for width, (ours, theirs) in enumerate(times, 1)
    ]
    return {"format_version": 1, "cells": cells}


ATTENTION = {
    "benchmark": "attention",
    "format_version": 1,
    "cells": [
        {
            "graph": "pubmed",
            "kind": "gat",
            "heads": 8,
            "width": 8,
            "edgefold": {"seconds": 1.0},
            "peers": {"dgl": {"seconds": 5.0}, "pyg": {"seconds": None}},
        }
    ],
}
STEADY = [(1.0, 2.0)] * 10


@pytest.fixture
def run(tmp_path):
    def run(command, *reports, flags=()):
        paths = [tmp_path / f"{i}.json" for i in range(len(reports))]
        for path, report in zip(paths, reports, strict=True):
            path.write_text(report if isinstance(report, str) else json.dumps(report))
        return main([command, *map(str, paths), *flags])

    return run


@pytest.mark.parametrize(
    ("times", "flags", "status"),
    [
        (STEADY, [], 0),
        ([(3.0, 6.0)] * 10, [], 0),  # the whole machine was slower
        ([(1.2, 2.0)] * 10, [], 1),
        ([(1.2, 2.0)] * 10, ["--tolerance", "0.3"], 0),
        ([(1.6, 2.0), *STEADY[1:]], [], 1),
        ([(1.4, 2.0), *STEADY[1:]], [], 0),
        ([(2.0, None)] * 10, [], 1),  # with no peer, raw times count
    ],
)
def test_compare_fails_on_a_regression(run, capsys, times, flags, status):
    assert run("compare", kernels(*STEADY), kernels(*times), flags=flags) == status
    assert ("REGRESSION" in capsys.readouterr().out) == bool(status)


def test_compare_matches_a_new_run_to_an_old_file(run, tmp_path, capsys):
    path = tmp_path / "new.json"
    flags = ["--quick", "--ops", "copy_u_sum", "--widths", "1", "--peers", "none"]
    assert main([*flags, "--json", str(path)]) == 0
    old = kernels(*STEADY[:2])
    for cell in old["cells"]:
        cell["graph"] = "powerlaw-small"
    assert run("compare", old, path.read_text()) == 0
    printed = capsys.readouterr().out
    assert "Geometric mean of 1 cells" in printed
    assert "Not in the new run: powerlaw-small copy_u_sum width 2" in printed


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("{", "is not JSON"),
        ([], "was not written by edgefold-bench"),
        ({"format_version": 2}, "format version 2"),
        ({"format_version": 1, "cells": [{}]}, "cell 1 lacks"),
        (kernels((float("nan"), 1.0)), "cell 1 lacks"),
        (kernels(), "no timed cell in common"),
        (ATTENTION, "cannot compare 'kernels' with 'attention'"),
    ],
)
def test_compare_refuses_what_it_cannot_read(run, capsys, new, message):
    with pytest.raises(SystemExit) as stop:
        run("compare", kernels(*STEADY), new)
    assert stop.value.code == 2
    assert message in capsys.readouterr().err


def test_report_gives_the_means_and_the_losing_cells(run, tmp_path, capsys):
    flags = ["--plot", str(tmp_path / "a.svg"), "--csv", str(tmp_path / "a.csv")]
    report = kernels((2.0, 1.0), (1.0, 2.0), (1.0, 4.0), (1.0, 4.0))
    assert run("report", report, ATTENTION, flags=flags) == 0
    printed = capsys.readouterr().out
    assert "| All | 2.00 |" in printed
    assert "Losing cells: a\\|b copy_u_sum width 1 forward (0.50)" in printed
    assert "| pubmed gat 8x8 | dgl | 1000 | 5000 | 5.00 |" in printed
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 1 + 5
    assert (tmp_path / "a.svg").read_text().count("<circle") == 5 + 2
    words = [*ElementTree.parse(tmp_path / "a.svg").getroot().itertext()]
    assert {"copy_u_sum forward width 3", "attention gat 8x8"} <= {*words}
    assert words.index("← the peer is faster") < words.index("edgefold is faster →")


def test_a_folder_is_held_against_the_goals(tmp_path, capsys):
    slower = kernels((1.3, 1.0))
    reports = {"kernels": kernels((1.0, 32.0), (1.0, 0.5)), "jax": slower}
    reports |= {"small-call": kernels((0.8, 1.0))}
    reports |= {"attention": ATTENTION | {"complete": False}}
    for name, report in reports.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(report))
    assert main(["report", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    for row in (
        "| Forward | at least 3x | 4.00x | 2 | met |",
        "| Forward and backward | at least 3.3x | - | 0 | not measured |",
        "| at least 10x | 5.00x | 1 | missed; unfinished |",
        "| The worst single cell | at least 1.1x | 0.50x | 2 | missed |",
        "| at most 1.2x | 1.30x | 1 | missed |",
        "| at most 1x | 0.80x | 1 | met |",
    ):
        assert row in printed
