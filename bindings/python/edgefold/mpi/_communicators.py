"""From a caller's `comm=` to the ranks that it holds."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from .. import _core
from .._base import background, import_hook, tracing
from . import _workers

# A compiled program can hold only constants, so there a communicator goes by a name.
_named: dict[str, _core.Communicator] = {}


def rank(*, comm: Any = None) -> int:
    """This process's number, from 0."""
    return _place(comm)[0]


def size(*, comm: Any = None) -> int:
    """The number of ranks."""
    return _place(comm)[1]


def _place(comm: Any) -> tuple[int, int]:
    if (tracer := tracing.active_tracer()) is not None:
        _, number, count = describe_for(tracer, comm)
        return number, count
    if comm is None and (place := _workers.place_without_mpi()):
        return place
    ranks = find(comm)
    return ranks.rank, ranks.size


def describe_for(tracer: tracing.Tracer, comm: Any) -> Any:
    """The communicator's name, this rank and the size, as a program's constants."""
    if comm is None:
        return tracer.constant(_DESCRIBE, None, 0)
    # MPI reuses the handles of freed communicators, so the program must depend on the
    # object's identity too. range() keeps the handle from becoming symbolic.
    return tracer.constant(_DESCRIBE, range(comm.handle).stop, id(comm))


def _describe(handle: int | None, identity: int) -> tuple[str, int, int]:
    _workers.detect_worker()
    kind = _core.Communicator
    ranks = kind.world() if handle is None else kind.of_handle(handle)
    name = name_in_this_process("Communicator", ranks.id)
    _named[name] = ranks
    return name, ranks.rank, ranks.size


_DESCRIBE = tracing.name_of(_describe)


def name_in_this_process(kind: str, number: int) -> str:
    """It keeps a compiler's disk cache from giving one process another's program."""
    return f"edgefold.{kind} {number} of {_core.process_token()}"


def find(comm: Any) -> _core.Communicator:
    _workers.detect_worker()
    if comm is None:
        return _core.Communicator.world()
    if isinstance(comm, str) and comm in _named:
        return _named[comm]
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
    import_hook.catch_up()
    background.wait()
    return find(comm)


@contextlib.contextmanager
def checks_before_collective(ranks: _core.Communicator) -> Iterator[None]:
    """If the checks inside fail on one rank, makes every rank raise instead of hang.

    If all ranks had the same error, each raises that. Otherwise they raise MemoryError
    if one rank had that, and else ValueError.
    """
    try:
        yield
    except Exception as error:
        ranks.refuse(str(error), isinstance(error, MemoryError))
        raise
