"""The script that runs nvcc, with a shell command standing in for the compiler."""

import os
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "tools/bazel/run_nvcc.sh"


def compile_with(command, folder):
    return subprocess.run(
        ["bash", SCRIPT, folder / "report", "sh", "-c", command],
        env={**os.environ, "TMPDIR": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )


def test_a_compilation_leaves_the_temporary_files_of_another_alone(tmp_path):
    theirs = tmp_path / "tmpxft_3_theirs"
    theirs.touch()
    done = compile_with(
        'cd "$TMPDIR" && rm -f tmpxft_3_* && touch left && echo ptxas info >&2',
        tmp_path,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert set(tmp_path.iterdir()) == {theirs, tmp_path / "report"}
    assert (tmp_path / "report").read_text() == "ptxas info\n"


def test_a_failure_shows_the_error_without_the_register_counts(tmp_path):
    done = compile_with("echo ptxas info >&2; echo no such type >&2; exit 2", tmp_path)
    assert (done.returncode, done.stderr) == (1, "no such type\n")
    assert list(tmp_path.iterdir()) == [tmp_path / "report"]
