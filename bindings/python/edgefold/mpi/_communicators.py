"""From a caller's `comm=` to the ranks that it holds."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from .. import _core, _dynamo, _programs

# torch.compile passes only constants, so there a communicator goes by a name.
named: dict[str, _core.Communicator] = {}


def rank(*, comm: Any = None) -> int:
    """This process's number, from 0."""
    return _place(comm)[0]


def size(*, comm: Any = None) -> int:
    """The number of ranks."""
    return _place(comm)[1]


def _place(comm: Any) -> tuple[int, int]:
    if _dynamo.is_tracing():
        from edgefold.mpi._torch_dynamo import place_in

        return place_in(comm)
    ranks = find(comm)
    return ranks.rank, ranks.size


def find(comm: Any) -> _core.Communicator:
    if comm is None:
        return _core.Communicator.world()
    if isinstance(comm, str) and comm in named:
        return named[comm]
    mpi4py = sys.modules.get("mpi4py.MPI")
    if mpi4py is None or not isinstance(comm, mpi4py.Comm):
        raise TypeError(
            f"comm must be an mpi4py communicator or None, but is {type(comm).__name__}"
        )
    if (vendor := mpi4py.get_vendor()[0]) != "Open MPI":
        raise RuntimeError(
            f"edgefold needs Open MPI, but comm belongs to {vendor}; install an mpi4py "
            "that is built for Open MPI"
        )
    return _core.Communicator.of_handle(mpi4py._handleof(comm))


def join(comm: Any) -> _core.Communicator:
    """The ranks, once the collectives of programs that are still running have ended."""
    _programs.wait()
    return find(comm)


@contextlib.contextmanager
def checks_before_collective(ranks: _core.Communicator) -> Iterator[None]:
    """A rank that fails them says so in the collective's place, so that all raise.

    The error is its own if every rank had the same one, and else a MemoryError if one
    rank had that, or a ValueError.
    """
    try:
        yield
    except Exception as error:
        ranks.refuse(str(error), isinstance(error, MemoryError))
        raise
