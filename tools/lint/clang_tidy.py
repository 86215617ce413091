"""Runs clang-tidy on every C++ source, one process per core."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from tools.lint import compile_commands, sources

# Highway would otherwise repeat each kernel, and each finding, for every target.
_COMMAND = ["clang-tidy", "--quiet", "-p=.", "--extra-arg=-DHWY_COMPILE_ONLY_STATIC"]


def _check_file(path: str) -> bool:
    result = subprocess.run(
        [*_COMMAND, path], capture_output=True, text=True, check=False
    )
    if result.returncode:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def check() -> bool:
    try:
        compiled = compile_commands.write()
    except subprocess.CalledProcessError:
        return False  # Bazel has said why.
    files = set(sources.matching("*.cc"))
    for path in sorted(files - compiled):
        print(f"{path}: error: no Bazel target compiles this file")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(_check_file, sorted(files & compiled)))
    return all(passed) and files <= compiled
