"""Setting up an environment, with a stand-in for micromamba."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ENV = Path(__file__).parents[2] / "tools" / "env"

# Leaves one file per call in the prefix, and one line per call in a log.
MICROMAMBA = """#!/bin/bash
while [[ $1 != --prefix ]]; do shift; done
echo "$2" >> "$LOG"
mkdir -p "$2" && touch "$2/call-$$"
sleep "${DELAY:-0}"
exit "${STATUS:-0}"
"""


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """A copy of tools/env with its own cache."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/micromamba").write_text(MICROMAMBA)
    (tmp_path / "bin/micromamba").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("EDGEFOLD_CACHE", str(tmp_path / "the cache"))
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    return shutil.copytree(ENV, tmp_path / "env")


def start(tools, **variables):
    return subprocess.Popen(
        ["bash", tools / "create.sh", "dev"],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        text=True,
    )


def prefix_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return Path(output.strip())


def installs():
    return len(Path(os.environ["LOG"]).read_text().splitlines())


def test_concurrent_set_ups_install_once(tools):
    first, second = start(tools, DELAY="0.5"), start(tools, DELAY="0.5")
    assert prefix_of(first) == prefix_of(second)
    assert installs() == 1


def test_unfinished_set_up_starts_again_from_nothing(tools):
    failed = start(tools, STATUS="1")
    failed.communicate()
    assert failed.returncode != 0
    prefix = prefix_of(start(tools))
    assert installs() == 2
    assert len(list(prefix.glob("call-*"))) == 1


def test_clones_share_an_environment_until_their_locks_differ(tools, tmp_path):
    clone = shutil.copytree(tools, tmp_path / "clone")
    assert prefix_of(start(clone)) == prefix_of(start(tools))
    with (clone / "dev.lock").open("a") as lock:
        lock.write("extra==1=0\n")
    assert prefix_of(start(clone)) != prefix_of(start(tools))


def test_error_without_python_says_what_to_install(tools):
    result = subprocess.run(
        ["bash", tools / "rattler.sh", "--help"],
        env=os.environ | {"EDGEFOLD_PYTHON": str(tools / "no-python")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    assert "python3-pip" in result.stderr
