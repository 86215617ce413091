"""The Python package on the emulated GPU, in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from launching import run_suites

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "arguments",
    [
        # With no NVRTC, folds are interpreted. test_generated.py runs them again.
        [
            "tests/gpu",
            "--frameworks=array",
            "-m",
            "quick",
            "-k",
            "not test_gpu_generated",
        ],
        ["tests/cuda/emulated_plugins.py", "tests/cuda/emulated_streams.py"],
    ],
    ids=["suite", "plugins"],
)
def test_on_the_emulator(environment, arguments):
    command = [sys.executable, "-m", "pytest", "-q", "--capture=sys", *arguments]
    subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, check=True, timeout=900
    )


def test_two_ranks_on_the_emulator(environment):
    run_suites(2, ROOT / "tests/cuda/emulated_ranks.py", settings=environment)
