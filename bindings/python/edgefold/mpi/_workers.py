"""Tells a rank from the processes that it starts, which inherit its environment.

Importing edgefold.mpi claims the rank, and C++ knows the descendants of that process as
workers. The rest of this module is for a parent that has not imported it, or not yet.
"""

import contextlib
import functools
import multiprocessing
import os
import sys
from pathlib import Path

from .. import _core


def claim_rank() -> None:
    if claim := _core.claim_rank():
        os.environ.update([claim])  # For children that are given a copy of os.environ.


@functools.cache
def place_without_mpi() -> tuple[int, int] | None:
    """The rank and the size, if a Python ancestor may turn out to be the rank itself.

    Any other process starts MPI to learn them, so that the other ranks hear if it exits.
    """
    for process in _core.wrappers():
        with contextlib.suppress(OSError):  # It has just ended.
            if os.path.samefile(f"/proc/{process}/exe", "/proc/self/exe"):
                return _core.launched_place()
    return None


@functools.cache
def detect_worker() -> None:
    """Call this before anything that could start or use MPI."""
    # A child that has started MPI by itself, through mpi4py, has taken the rank's place.
    is_worker = multiprocessing.parent_process() and "mpi4py.MPI" not in sys.modules
    if is_worker or any(map(_has_imported_mpi4py, _core.wrappers())):
        _core.become_worker()


def _has_imported_mpi4py(process: int) -> bool:
    with contextlib.suppress(OSError):
        return b"/mpi4py/MPI." in Path(f"/proc/{process}/maps").read_bytes()
    return False
