"""A rank's peak of memory, from making its edges to a layer's backward pass."""

from pathlib import Path
from typing import Any

import numpy as np

import edgefold as ef
from edgefold import mpi
from edgefold._base.available_memory import counters

from .communities import COMMUNITY_NODES, edges_into

WIDTH = 128
_STATUS = Path("/proc/self/status")


def measure(quick: bool) -> dict[str, Any]:
    communities, rank, size = 12 if quick else 200, mpi.rank(), mpi.size()
    before = counters(_STATUS)["VmRSS"]
    own = range(communities * rank // size, communities * (rank + 1) // size)
    nodes = communities * COMMUNITY_NODES
    part = mpi.partition_edges(*edges_into(own, communities), nodes)
    x = np.ones((part.num_dst, WIDTH), np.float32)
    out, pullback = ef.vjp(ef.ops.copy_u_sum, part, x)
    (gradient,) = pullback(x)
    peak = counters(_STATUS)["VmHWM"] - before
    np.testing.assert_array_equal(out[:, 0], part.in_degrees())
    np.testing.assert_array_equal(gradient[:, 0], part.out_degrees())
    return {
        "ranks": size,
        "nodes": nodes,
        "edges": mpi.allreduce(part.num_edges),
        "peak_bytes": mpi.allreduce(peak, "max"),
    }
