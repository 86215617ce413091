"""Which process is the rank: not a wrapper script above it, nor a worker below it."""

import sys

import pytest

from launching import mpirun

# It imports edgefold.mpi only when it must, so that a parent may not have done so yet.
FAMILY = """
import multiprocessing, os, subprocess, sys

def work(rank, depth=1):
    from edgefold import mpi
    assert (mpi.rank(), mpi.size()) == (rank, 2)
    for collective in mpi.allreduce, mpi.allgather_object, mpi.seed:
        try:
            collective(1)
        except RuntimeError as error:
            assert "call it in the rank itself" in str(error)
        else:
            sys.exit("a worker took part in a collective")
    if depth > 1:
        run_child(rank, depth - 1)

def run_child(rank, depth):
    command = [sys.executable, __file__, "work", str(rank), str(depth)]
    subprocess.run(command, env=dict(os.environ), check=True)

def run_workers(rank):
    for method in "spawn", "forkserver", "fork":
        worker = multiprocessing.get_context(method).Process(target=work, args=[rank])
        worker.start()
        worker.join()
        assert worker.exitcode == 0, method

def ask_rank():
    source = "from edgefold import mpi; print(mpi.rank(), mpi.size())"
    return subprocess.check_output([sys.executable, "-c", source], text=True)

if __name__ == "__main__" and sys.argv[1] == "work":
    work(*map(int, sys.argv[2:]))
elif __name__ == "__main__":
    rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
    exec(sys.argv[1])
    assert ask_rank() == f"{rank} 2\\n"
    run_workers(rank)
    if sys.argv[1]:  # Otherwise this process could be a wrapper script.
        run_child(rank, depth=2)
    from edgefold import mpi
    assert (mpi.rank(), mpi.allreduce(rank + 1)) == (rank, 3)
"""


@pytest.mark.parametrize(
    "first",
    [
        "",
        "from edgefold import mpi",
        "from edgefold import mpi; mpi.allreduce(1)",
        "from mpi4py import MPI",
    ],
)
def test_workers_know_the_rank_and_harm_nothing(first, tmp_path):
    (script := tmp_path / "family.py").write_text(FAMILY)
    done = mpirun(2, script, first)
    assert done.returncode == 0, done.stderr


RANK = """
import os, sys
from edgefold import mpi
if sys.argv[1:] == ["exec"]:
    os.execv(sys.executable, [sys.executable, __file__])
assert mpi.allgather_object(mpi.rank()) == [0, 1] and mpi.size() == 2
"""
LAUNCHER = "import edgefold, subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"


def test_a_rank_behind_wrappers_is_a_rank(tmp_path):
    (script := tmp_path / "rank.py").write_text(RANK)
    python = [sys.executable, "-c", LAUNCHER, sys.executable, script, "exec"]
    done = mpirun(2, "-c", '"$@"; exit', "-", *python, python="bash")
    assert done.returncode == 0, done.stderr


def test_a_rank_behind_a_shell_that_exits_ends_the_job():
    source = "from edgefold import mpi\nif mpi.rank() == 0: mpi.allreduce(1)"
    python = [sys.executable, "-c", source]
    done = mpirun(2, "-c", '"$@"; exit', "-", *python, python="bash", timeout=60)
    assert done.returncode != 0 and "rank 1 has exited" in done.stderr
