"""How a job starts and ends: without MPI, with the wrong one, and with a rank failing."""

import os
import subprocess
import sys

import pytest

from launching import mpirun

START = "import os, sys\n{first}\nfrom edgefold import mpi\n"
MPI4PY = "from mpi4py import MPI"


def without_mpirun(source, **settings):
    return subprocess.run(
        [sys.executable, "-c", source],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


@pytest.mark.parametrize(
    ("first", "fault", "message"),
    [
        ("", "raise KeyError('the cause')", "the cause"),
        (MPI4PY, "raise KeyError('the cause')", "the cause"),
        ("", "sys.exit('the cause')", "the cause"),
        (MPI4PY + "; import edgefold.mpi as m; m.sum(1)", "sys.exit(3)", "has exited"),
        ("", "sys.exit(0)", "rank 1 has exited"),
        ("", "os.kill(os.getpid(), 9)", "signal 9"),
    ],
)
def test_a_rank_that_stops_ends_the_job(first, fault, message):
    source = (
        START.format(first=first) + f"if mpi.rank() == 1: {fault}\nmpi.allreduce(1)"
    )
    done = mpirun(3, "-c", source, timeout=60)
    assert done.returncode != 0
    assert message in done.stdout + done.stderr


# MPI_Finalize deletes the attributes of COMM_SELF, newest first, before its fence.
LEAVE_EARLY = """
import pathlib, sys, time, pytest
from mpi4py import MPI
from edgefold import mpi
went_on = pathlib.Path(sys.argv[1])
MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: went_on.touch()), 0)
mpi.allreduce(1)
if mpi.rank() == 0:
    with pytest.raises(RuntimeError, match="rank 1 has exited"):
        mpi.allreduce(1)
    time.sleep(0.5)
    assert not went_on.exists()
MPI.Finalize()
assert went_on.exists()
"""


def test_a_rank_that_exits_waits_outside_the_fence(tmp_path):
    """mpirun can crash or hang if the others abort while it is inside."""
    done = mpirun(2, "-c", LEAVE_EARLY, tmp_path / "went_on")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("last", ["", "MPI.Finalize()"])
def test_mpi4py_imported_first(last):
    source = START.format(first=MPI4PY) + (
        "copy = MPI.COMM_WORLD.Dup()\n"
        "print(mpi.allreduce(1), mpi.allreduce(2, comm=copy), copy.allreduce(3))\n"
        f"if mpi.rank() == 0: copy.Free()\n{last}"
    )
    done = mpirun(2, "-c", source)
    assert done.returncode == 0, done.stderr
    assert sorted("".join(done.stdout.split())) == sorted("246" * 2)


FORK = """
import os
from edgefold import mpi
mpi.allreduce(1)
if (child := os.fork()) == 0:
    assert mpi.size() == 2
    mpi.allreduce(1)
assert os.waitpid(child, 0)[1] != 0 and mpi.allreduce(1) == 2
"""


def test_a_forked_child_is_refused_and_harms_nothing():
    done = mpirun(2, "-c", FORK)
    assert done.returncode == 0, done.stderr
    assert "forked child" in done.stderr


FUNNELED = """
import sys, mpi4py, pytest
mpi4py.rc.thread_level = sys.argv[1]
from concurrent.futures import ThreadPoolExecutor
from mpi4py import MPI
import numpy as np, edgefold as ef
from edgefold import mpi

def in_thread(function, *args, **kwargs):
    return ThreadPoolExecutor(1).submit(function, *args, **kwargs).result()

assert in_thread(mpi.rank) == MPI.COMM_WORLD.rank
part = mpi.partition(ef.Graph.from_edges([0, 1], [1, 0], 2))
calls = [
    lambda: mpi.allreduce(1),
    lambda: mpi.allreduce(1, comm=MPI.COMM_WORLD),
    lambda: ef.ops.copy_u_max(part, np.ones(1)).item() + 1,
]
for call in calls:
    if sys.argv[1] == "serialized":
        assert in_thread(call) == 2
    else:
        with pytest.raises(RuntimeError, match="thread level"):
            in_thread(call)
    assert call() == 2
"""


@pytest.mark.parametrize("level", ["single", "funneled", "serialized"])
def test_the_thread_level_is_heeded(level):
    done = mpirun(2, "-c", FUNNELED, level)
    assert done.returncode == 0, done.stderr


ALONE = """
import edgefold as ef
from edgefold import mpi
print(ef.build_info()["mpi"], mpi.rank(), mpi.size(), mpi.allreduce(2))
print("libmpi" in open("/proc/self/maps").read())
"""


def test_without_mpirun_no_library_is_needed():
    done = without_mpirun(ALONE, EDGEFOLD_MPI_LIBRARY="/nowhere/libmpi.so")
    assert done.stdout.split() == ["True", "0", "1", "2", "False"], done.stderr


def test_under_mpirun_a_missing_library_is_an_error():
    done = mpirun(2, "-c", ALONE, settings={"EDGEFOLD_MPI_LIBRARY": "/nowhere/mpi.so"})
    assert done.returncode != 0 and "True" not in done.stdout
    assert "cannot load the MPI library" in done.stderr


OTHER_MPI = """
#include <string.h>
int MPI_Get_library_version(char* text, int* length) {
  *length = strlen(strcpy(text, "MPICH Version: 4.2\\nmore"));
  return 0;
}
"""


def test_another_mpi_is_named(tmp_path):
    library = tmp_path / "libmpi.so.12"
    compiler = [os.environ["CC"], "-shared", "-fPIC", "-Wl,-soname,libmpi.so.12"]
    subprocess.run(
        [*compiler, "-o", library, "-xc", "-"], input=OTHER_MPI, text=True, check=True
    )
    launched = {"OMPI_COMM_WORLD_SIZE": "2"}
    chosen = without_mpirun(ALONE, EDGEFOLD_MPI_LIBRARY=str(library), **launched)
    loaded = without_mpirun(
        f"import ctypes; ctypes.CDLL('{library}')" + ALONE, **launched
    )
    for done in (chosen, loaded):
        assert done.returncode != 0
        assert "is another (MPICH Version: 4.2)" in done.stderr
