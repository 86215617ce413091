"""Runs the examples as a user would run them."""

import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
DATA = os.environ.get("EDGEFOLD_DATA")
needs_cora = pytest.mark.skipif(
    not DATA, reason="set EDGEFOLD_DATA to the folder that holds Cora"
)


def run_example(name, *flags, **variables):
    """Runs it without $EDGEFOLD_DATA, so that only `flags` can point at data."""
    environment = {k: v for k, v in os.environ.items() if k != "EDGEFOLD_DATA"}
    command = [sys.executable, EXAMPLES / name, *flags]
    return subprocess.run(
        command,
        env=environment | variables,
        capture_output=True,
        text=True,
        check=False,
    )


def numbers(pattern, text):
    return [float(number) for number in re.findall(pattern, text)]


def mean_accuracy_on_cora(name):
    # Beside other tests, OpenMP's threads would spin on cores that are taken.
    done = run_example(name, "--data", DATA, OMP_NUM_THREADS="1")
    assert done.returncode == 0, done.stderr
    assert "2,708 nodes, 10,556 edges" in done.stdout
    accuracies = numbers(r"seed \d: test accuracy ([\d.]+)%", done.stdout)
    (mean,) = numbers(r"over 5 seeds: ([\d.]+)%", done.stdout)
    assert len(accuracies) == 5, done.stdout
    assert mean == pytest.approx(statistics.mean(accuracies), abs=0.01), done.stdout
    return mean
