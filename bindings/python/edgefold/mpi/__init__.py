"""Training across MPI ranks. See docs/distributed.md.

Everything takes `comm=`, an mpi4py communicator that defaults to the world, and works
as a single rank without `mpirun`. Every rank must make the same calls in the same order.
"""

from .. import _plugins
from .._base import mpi_support as _support
from . import _partition, _process
from ._allreduce import allreduce, sum_inplace
from ._broadcast import broadcast
from ._communicators import rank, size
from ._gradients import allreduce_gradients
from ._objects import allgather_object, broadcast_object
from ._partition import partition, partition_edges
from ._seed import seed
from ._statistics import mean, sum, total_size, var

__all__ = [
    "allgather_object",
    "allreduce",
    "allreduce_gradients",
    "broadcast",
    "broadcast_object",
    "mean",
    "partition",
    "partition_edges",
    "rank",
    "seed",
    "size",
    "sum",
    "sum_inplace",
    "total_size",
    "var",
]

_process.prepare()
_support.graph_types.add(_partition.Partition)
_plugins.register_for_mpi()
