"""The examples, run as a user would run them."""

import os
import pickle
import re
import statistics
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

import edgefold as ef

pytest.importorskip("torch")

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
DATA = os.environ.get("EDGEFOLD_DATA")


def run_example(name, *flags):
    """Runs it without $EDGEFOLD_DATA, so that only `flags` can point at data."""
    environment = {k: v for k, v in os.environ.items() if k != "EDGEFOLD_DATA"}
    command = [sys.executable, EXAMPLES / name, *flags]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=False
    )


def numbers(pattern, text):
    return [float(number) for number in re.findall(pattern, text)]


def test_demo_learns_from_the_graph_and_reports_a_speed_up():
    done = run_example("demo.py")
    assert done.returncode == 0, done.stderr
    assert f"SIMD target: {ef.build_info()['simd']}" in done.stdout
    losses = numbers(r"loss ([\d.]+)", done.stdout)
    assert losses[-1] < losses[0] / 2
    (accuracy,) = numbers(r"Test accuracy: ([\d.]+)%", done.stdout)
    (without_graph,) = numbers(r"at best ([\d.]+)%", done.stdout)
    assert accuracy > 90 and without_graph < 60

    speed_ups = numbers(r"speed-up ([\d.]+)x", done.stdout)
    ours = numbers(r"edgefold ([\d.]+) ms", done.stdout)
    theirs = numbers(r"PyTorch ([\d.]+) ms", done.stdout)
    assert len(speed_ups) == 2
    ratios = [peer / own for peer, own in zip(theirs, ours, strict=True)]
    assert speed_ups == pytest.approx(ratios, rel=0.05, abs=0.01)  # printed rounded


@pytest.mark.skipif(not DATA, reason="set EDGEFOLD_DATA to the folder that holds Cora")
def test_gcn_reaches_the_published_accuracy_on_cora():
    done = run_example("gcn_cora.py", "--data", DATA)
    assert done.returncode == 0, done.stderr
    assert "2,708 nodes, 10,556 edges" in done.stdout
    accuracies = numbers(r"seed \d: test accuracy ([\d.]+)%", done.stdout)
    (mean,) = numbers(r"over 5 seeds: ([\d.]+)%", done.stdout)
    assert len(accuracies) == 5
    assert mean == pytest.approx(statistics.mean(accuracies), abs=0.01)
    assert mean >= 80.5


def test_cora_says_where_to_get_the_files(tmp_path):
    done = run_example("gcn_cora.py", "--data", tmp_path)
    assert done.returncode == 2
    assert "github.com/kimiyoung/planetoid" in done.stderr


def test_cora_unpickles_only_the_classes_it_needs(tmp_path):
    raw = tmp_path / "planetoid" / "Cora" / "raw"
    raw.mkdir(parents=True)
    (raw / "ind.cora.test.index").write_text("0\n1\n")
    (raw / "ind.cora.allx").write_bytes(pickle.dumps(Fraction(1, 2)))
    done = run_example("gcn_cora.py", "--data", tmp_path)
    assert done.returncode == 2
    assert "holds no fractions.Fraction" in done.stderr
