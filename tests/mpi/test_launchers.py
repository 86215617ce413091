"""Launchers whose copies MPI cannot join, and each rank's share of the cores."""

import os
import subprocess
import sys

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
