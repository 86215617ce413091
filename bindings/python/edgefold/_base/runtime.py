"""Settings of the whole process, and what it runs on."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from .. import _core
from .arguments import as_integer

# A module that remembers graphs adds the function that forgets them.
cache_clearers: list[Callable[[], None]] = []


def set_num_threads(n: int) -> None:
    """Sets how many threads the kernels use. Results never depend on it."""
    _core.set_num_threads(as_integer(n, "the number of threads", bits=32))


def get_num_threads() -> int:
    """How many threads the kernels use.

    Until it is set, that is PyTorch's count once a tensor has been passed in; else
    `OMP_NUM_THREADS`; else the number of CPUs that the process may run on. A container's
    CPU quota lowers it, unless `OMP_NUM_THREADS` is set.
    """
    return _core.get_num_threads()


def synchronize() -> None:
    """Waits for all work on each GPU that the library has used.

    On the CPU there is none to wait for: a kernel has finished when it returns.
    """
    _core.synchronize()


def empty_cache() -> None:
    """Returns freed blocks and remembered graphs to the system.

    The library keeps both to make later calls faster. Arrays and graphs that are in use
    are not affected, and neither is any result.
    """
    for clear in cache_clearers:
        clear()
    _core.empty_cache()


def build_info() -> dict[str, Any]:
    """The SIMD target in use, and whether CUDA and MPI were built in."""
    return {"simd": _core.simd_target(), "cuda": _core.has_cuda(), "mpi": True}


def _library_folders() -> list[str]:
    """Where pip puts NVRTC, for CUDA 13 and 12, as a dependency of a framework."""
    return [
        os.path.join(folder, "nvidia", package, "lib")
        for folder in sys.path
        if isinstance(folder, str) and os.path.isabs(folder)
        for package in ("cu13", "cuda_nvrtc")
    ]


_core.set_library_folders([*map(os.fsencode, _library_folders())])


@atexit.register
def _hold_daemon_threads() -> None:
    if threading.active_count() > 1:  # Python has joined all the other threads by now.
        _core.hold_daemon_threads()
