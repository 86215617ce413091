"""A user's machine: the system's programs, and nothing of this checkout's environment."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Where to find packages, and whom to trust.
_KEPT = re.compile(
    r"HOME|TMPDIR|XDG_.*|EDGEFOLD_(CACHE|DATA)|PIP_.*|.*(PROXY|CERT|CA_BUNDLE).*",
    re.IGNORECASE,
)
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if _KEPT.fullmatch(name)
} | {
    "PATH": "/usr/bin:/bin",
    "CUDA_HOME": "/nonexistent",  # Or the build would look in /usr/local/cuda.
}
TOOLKIT = os.environ.get("CUDA_HOME", "/usr/local/cuda")
HAS_TOOLKIT = Path(TOOLKIT, "bin/nvcc").exists()


def run(*command, cwd, **variables):
    """What the command prints. It must succeed."""
    done = subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env=ENVIRONMENT | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=3600,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-20_000:]
    return done.stdout


def prefix_of(name):
    """Of one of the environments in tools/env."""
    command = ["bash", ROOT / "tools/env/create.sh", name]
    return Path(subprocess.check_output(command, text=True).strip())


class Venv:
    def __init__(self, folder, python=sys.executable, *options):
        run(python, "-m", "venv", *options, folder, cwd=folder.parent)
        self.folder, self.python = folder, folder / "bin/python"

    def run(self, *arguments, **variables):
        return run(self.python, *arguments, **{"cwd": self.folder} | variables)

    def install(self, *requirements, **variables):
        self.run("-m", "pip", "install", "--no-compile", *requirements, **variables)

    @property
    def package(self):
        return next(self.folder.glob("lib/*/site-packages/edgefold"))
