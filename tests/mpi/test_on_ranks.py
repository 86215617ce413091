"""Runs the suites of on_ranks/, many checks to a launch."""

import subprocess
import sys
from pathlib import Path

import pytest

from launching import run_suites

SUITES = Path(__file__).parent / "on_ranks"
COMPILED = [SUITES / "jax_suite.py", SUITES / "torch_compile_suite.py"]
EAGER = sorted(set(SUITES.glob("*_suite.py")) - set(COMPILED))


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_under_mpirun(ranks):
    run_suites(ranks, *EAGER, *(COMPILED if ranks == 2 else []))


def test_without_mpirun():
    suites = [SUITES / "collectives_suite.py", SUITES / "partition_suite.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider", *suites],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_stored_programs_serve_only_their_own_process(tmp_path):
    for _ in range(2):
        run_suites(2, SUITES / "stored_programs.py", settings={"STORED": str(tmp_path)})
