"""The limits of a container, which a private mount over /sys/fs/cgroup stands in for."""

import os
import subprocess
import sys

import pytest

UNSHARE = ["unshare", "--map-root-user", "--mount"]
MOUNT = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'


@pytest.fixture
def run_limited(tmp_path, monkeypatch):
    """Runs Python with one CPU and 256 MiB, in both versions of cgroups."""
    files = {
        "cpu.max": "50000 100000",
        "cpu/cpu.cfs_quota_us": 50000,
        "cpu/cpu.cfs_period_us": 100000,
        "memory.max": 2**28,
        "memory/memory.limit_in_bytes": 2**28,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    limited = [*UNSHARE, "sh", "-c", MOUNT, tmp_path]
    if subprocess.run(["env", *limited, "true"], check=False).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    return lambda source: subprocess.check_output(
        [*limited, sys.executable, "-c", source], text=True, timeout=300
    ).split()


THREADS = """
import os
import edgefold as ef
print(ef.get_num_threads())

import torch
torch.set_num_threads(4)
x = torch.ones(1000, 4)
graph = ef.Graph.from_edges(*torch.randint(1000, (2, 200_000)), 1000)
print(ef.get_num_threads())

ef.set_num_threads(2)
before = len(os.listdir("/proc/self/task"))
print(int(ef.ops.copy_u_sum(graph, x).numpy().sum()), ef.get_num_threads())
print(len(os.listdir("/proc/self/task")) - before)
"""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="no quota is less")
def test_the_cpu_quota_bounds_the_threads(run_limited, monkeypatch):
    assert run_limited(THREADS) == ["1", "1", "800000", "2", "1"]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert run_limited("import edgefold as ef; print(ef.get_num_threads())") == ["3"]


POOL = """
from pathlib import Path
import edgefold as ef
from edgefold._base.available_memory import counters

before = counters(Path("/proc/self/status"))["VmSize"]
blocks = [ef.empty(20 * 2**20, "uint8") for _ in range(10)]
del blocks
print((counters(Path("/proc/self/status"))["VmSize"] - before) // (20 * 2**20))
"""


def test_freed_blocks_take_at_most_a_quarter_of_the_memory(run_limited):
    assert run_limited(POOL) == ["3"]
