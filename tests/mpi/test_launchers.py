"""Launchers whose copies MPI cannot join, and each rank's share of the cores."""

import os
import subprocess
import sys

import pytest

from launching import mpirun

# Each forked child reads the environment afresh, which is faster than a new Python.
IN_CHILD = """
import os, sys
import numpy
for settings in sys.argv[2:]:
    if os.fork() == 0:
        os.environ.update(setting.split("=") for setting in settings.split())
        try:
            exec(sys.argv[1])
        except RuntimeError as error:
            print(error)
        sys.exit()
    assert os.wait()[1] == 0, settings
"""


def outputs(source, cases, **settings):
    """The one line that `source` prints, or its error, in each case's environment."""
    done = subprocess.run(
        [sys.executable, "-c", IN_CHILD, source, *cases],
        env=os.environ | {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"} | settings,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(cases, done.stdout.splitlines(), strict=True))


PLACE = "from edgefold import mpi; print(mpi.rank(), mpi.size(), mpi.allreduce(2))"
NO_MPI = {"EDGEFOLD_MPI_LIBRARY": "/nowhere/libmpi.so"}
COPIES = {
    "SLURM_STEP_NUM_TASKS=4 SLURM_NTASKS=4 SLURM_STEP_ID=0": "by srun",
    "SLURM_STEP_NUM_TASKS=4 PMIX_RANK=0 PMIX_NAMESPACE=gone": "by srun",
    "WORLD_SIZE=4 RANK=0": "by torchrun",
    "WORLD_SIZE=4 SLURM_STEP_NUM_TASKS=1": "by torchrun",
    "WORLD_SIZE=99999999999999999999": "by torchrun",
    "WORLD_SIZE=4 OMPI_COMM_WORLD_SIZE=": "by torchrun",
    "WORLD_SIZE=4 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=a OMPI_COMM_WORLD_SIZE=2": "by torchrun",
    "PMI_SIZE=4": "another MPI",
    "MPI_LOCALNRANKS=4": "another MPI",
    "MV2_COMM_WORLD_SIZE=4": "another MPI",
    "HOROVOD_SIZE=4": "by horovodrun",
}


def test_separate_copies_are_told_how_to_launch():
    for case, error in outputs(PLACE, COPIES, **NO_MPI).items():
        assert COPIES[case] in error and "mpirun -n" in error, case


def test_copies_that_mpi_finds_alone_are_refused():
    cases = {
        "OMPI_COMM_WORLD_SIZE=4": "another MPI",
        "PMI_SIZE=4 SLURM_STEP_ID=0": "srun --mpi=pmix",
    }
    for case, error in outputs(PLACE, cases).items():
        assert cases[case] in error, case
    (error,) = outputs("from mpi4py import MPI;" + PLACE, ["WORLD_SIZE=4"]).values()
    assert "by torchrun" in error


def test_one_copy_is_one_rank():
    cases = [
        "SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_TASKS_PER_NODE=4",
        "SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1 WORLD_SIZE=1 PMI_SIZE=1",
        "WORLD_SIZE= PMI_SIZE=-4 SLURM_STEP_NUM_TASKS=0 OMPI_COMM_WORLD_SIZE=many",
        "PMIX_RANK=0 EDGEFOLD_RANK_PROCESS=x",
    ]
    assert outputs(PLACE, cases, **NO_MPI) == dict.fromkeys(cases, "0 1 2")


def test_under_mpirun_other_launchers_variables_mean_nothing():
    settings = ["WORLD_SIZE=5", "SLURM_STEP_NUM_TASKS=3"]
    source = "from edgefold import mpi; assert mpi.allreduce(1) == 2"
    done = mpirun(2, *settings, sys.executable, "-c", source, python="env")
    assert done.returncode == 0, done.stderr


THREADS = """
import os, edgefold as ef
share = max(len(os.sched_getaffinity(0)) // 2, 1)
assert ef.get_num_threads() == share
import torch
torch.set_num_threads(64)
from edgefold import mpi
assert torch.get_num_threads() == share
"""


def test_ranks_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    done = mpirun(2, "-c", THREADS)
    assert done.returncode == 0, done.stderr


# A machine of 16 cores, whose processes are bound to as many as their $CORES says.
SIXTEEN_CORES = r"""
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int sched_getaffinity(pid_t process, size_t size, cpu_set_t* set) {
  char path[64], *entry = NULL;
  size_t capacity = 0;
  int cores = 16;
  sprintf(path, "/proc/%d/environ", process ? process : getpid());
  FILE* file = fopen(path, "r");
  while (file && getdelim(&entry, &capacity, 0, file) > 0)
    sscanf(entry, "CORES=%d", &cores);
  if (file) fclose(file);
  memset(set, 0, size);
  for (int core = 0; core < cores; ++core) CPU_SET_S(core, size, set);
  return 0;
}
"""
COUNTS = (
    "import edgefold.mpi, edgefold as ef, os;"
    "print(ef.get_num_threads(), os.environ.get('OMP_NUM_THREADS'))"
)


@pytest.fixture
def sixteen_cores(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    compiler = [os.environ["CC"], "-shared", "-fPIC", "-o", tmp_path / "cores.so"]
    subprocess.run([*compiler, "-xc", "-"], input=SIXTEEN_CORES, text=True, check=True)
    return str(tmp_path / "cores.so")


def test_bound_ranks_behind_wrappers_keep_their_cores(sixteen_cores):
    shell = ["bash", "-c", '"$@"; exit', "-"]
    python = ["env", f"LD_PRELOAD={sixteen_cores}", sys.executable, "-c", COUNTS]
    done = mpirun(2, "CORES=8", *shell, *shell, *python, python="env")
    assert "".join(done.stdout.split()) == "8888", done.stderr


def test_ranks_under_srun_share_the_cores(sixteen_cores):
    tasks = "SLURM_STEP_TASKS_PER_NODE"
    cases = {
        f"{tasks}=4": "4 4",
        f"{tasks}=8(x2),2 SLURM_NODEID=1": "2 2",
        f"{tasks}=8(x2),2 SLURM_NODEID=2": "8 8",
        f"{tasks}=2 SLURM_CPUS_ON_NODE=6": "3 3",
        f"{tasks}=2 SLURM_CPUS_ON_NODE=16 SLURM_CPUS_PER_TASK=5": "5 5",
        f"{tasks}=2 SLURM_CPUS_PER_TASK=99999999999999999999": "16 16",
        f"{tasks}=2 OMP_NUM_THREADS=3": "3 3",
        f"{tasks}=1 SLURM_CPUS_PER_TASK=1 OMPI_COMM_WORLD_LOCAL_SIZE=4": "4 4",
        f"{tasks}=1(x4)": "16 None",
        f"{tasks}=x,(x-1),,( SLURM_NODEID=7 OMPI_COMM_WORLD_LOCAL_SIZE=no": "16 None",
        "SLURM_NTASKS=4 SLURM_TASKS_PER_NODE=4": "16 None",
    }
    assert outputs(COUNTS, cases, LD_PRELOAD=sixteen_cores) == cases


def test_ranks_that_never_import_mpi_share_the_cores_too(sixteen_cores):
    source = "import edgefold as ef; print(ef.get_num_threads())"
    cases = {"SLURM_STEP_TASKS_PER_NODE=4": "4", "SLURM_NTASKS=4": "16"}
    assert outputs(source, cases, LD_PRELOAD=sixteen_cores) == cases


def test_ranks_share_a_containers_quota(sixteen_cores, tmp_path):
    """A private mount over /sys/fs/cgroup gives it 6 CPUs, in both versions of cgroups."""
    (tmp_path / "cpu").mkdir()
    (tmp_path / "cpu.max").write_text("600000 100000")
    (tmp_path / "cpu/cpu.cfs_quota_us").write_text("600000")
    (tmp_path / "cpu/cpu.cfs_period_us").write_text("100000")
    mount = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    limited = [
        "env",
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        mount,
        tmp_path,
    ]
    if subprocess.run([*limited, "true"], check=False).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    rank = ["env", f"LD_PRELOAD={sixteen_cores}", "OMPI_COMM_WORLD_LOCAL_SIZE=2"]
    output = subprocess.check_output([*limited, *rank, sys.executable, "-c", COUNTS])
    assert output.split() == [b"3", b"3"]
