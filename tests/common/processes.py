"""Programs that need an interpreter of their own."""

import os
import subprocess
import sys

_FLAT = """
import mmap
def resident_after(steps):
    for i in range(steps):
        step(i)
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * mmap.PAGESIZE
start = resident_after(1000)
print(resident_after(10_000) - start)
"""


def python(source, *args, folders=(), timeout=120):
    """The finished process, which must exit with 0. It can import from `folders`."""
    done = subprocess.run(
        [sys.executable, "-c", source, *args],
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join(map(str, [*folders, *sys.path]))},
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def run(source, *folders):
    """What `source` prints, with `folders` importable. It must exit cleanly."""
    done = python(source, folders=folders)
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout


def growth(source):
    """The bytes gained over 10,000 calls of the `step(i)` that `source` defines."""
    return int(run(source + _FLAT))
