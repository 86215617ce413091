"""One rank runs out of memory, and the ranks stay in step."""

import contextlib
import resource
from pathlib import Path

import numpy as np
import pytest
from ranks import LAST, RANK, SIZE, chain_edges, random_graph

import edgefold as ef
from edgefold import mpi
from edgefold._base.available_memory import counters


@contextlib.contextmanager
def last_rank_capped():
    limits = resource.getrlimit(resource.RLIMIT_AS)
    with pytest.raises(MemoryError):
        ef.empty(2**55, "uint8")  # Gives back the blocks kept for reuse.
    if RANK == LAST:
        used = counters(Path("/proc/self/status"))["VmSize"]
        resource.setrlimit(resource.RLIMIT_AS, (used + 10**7, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def kernel(op, graph):
    part = mpi.partition(graph)
    x = np.zeros((part.num_dst, 10**6))
    return lambda: op(part, x)


CALLS = {
    "allreduce": lambda x: lambda: mpi.allreduce(x),
    "broadcast": lambda x: lambda: mpi.broadcast(x),
    "exchange": lambda _: kernel(ef.ops.copy_u_max, random_graph()),
    "overlapped": lambda _: kernel(
        ef.ops.copy_u_sum, ef.Graph.from_edges(*chain_edges(), 36)
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_no_memory_for_the_result_raises_on_all(name):
    call = CALLS[name](np.zeros(10**7))
    match = f"rank {LAST} has no memory" if SIZE > 1 else "cannot allocate"
    with last_rank_capped(), pytest.raises(MemoryError, match=match):
        call()
    assert mpi.allreduce(1) == SIZE


def test_a_partition_that_no_machine_could_hold():
    with pytest.raises(MemoryError, match="MB is available"):
        mpi.partition_edges([0], [0], 10**15)
