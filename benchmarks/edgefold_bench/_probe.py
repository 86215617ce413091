"""Runs a measurement in a fresh process, whose heap holds nothing from earlier work."""

import os
import subprocess
import sys


class ProbeError(Exception):
    """The process that makes a measurement failed."""


def run_probe(module: str, subject: str, *sizes: int) -> list[int]:
    """Runs `module` with these arguments, and returns the integers on its last line."""
    done = subprocess.run(
        [sys.executable, "-m", module, subject, *map(str, sizes)],
        env=os.environ | {"JAX_PLATFORMS": "cpu"},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise ProbeError(
            f"measuring {subject} ended with status {done.returncode}\n{done.stderr}"
        )
    return [int(word) for word in done.stdout.splitlines()[-1].split()]
