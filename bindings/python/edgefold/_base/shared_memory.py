"""Hands shared memory to other processes.

Only multiprocessing's pickler sends a descriptor. Plain pickle stores the values,
since its output may outlive every process.
"""

import contextlib
import errno
import os
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from .. import _core
from .available_memory import physical_memory_left

_WORTH_CHECKING = 2**26


class SharedMemoryError(OSError, MemoryError):
    """There is no room for shared memory."""


class Descriptor:
    """Owns the file descriptor of some shared memory."""

    def __init__(self, number: int) -> None:
        self.number = number
        # It stays open at exit, when a queue's thread may yet have to send it.
        closer: Any = weakref.finalize(self, os.close, number)
        closer.atexit = False

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing.reduction import DupFd

        return _receive, (DupFd(self.number),)


def create(size: int) -> Descriptor:
    """`size` bytes of zeros."""
    # Past a container's limit, Linux would kill the process instead of refusing.
    if size >= _WORTH_CHECKING and size > (left := physical_memory_left()):
        raise SharedMemoryError(
            errno.ENOMEM,
            f"shared memory needs {size // 10**6:,} MB, but {left // 10**6:,} MB is "
            "available",
        )
    with raising_memory_error():
        return Descriptor(_core.create_shared_memory(size))


@contextlib.contextmanager
def raising_memory_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOMEM, errno.ENOSPC):
            raise SharedMemoryError(*error.args) from None
        raise


def _receive(sent: Any) -> Descriptor:
    number = sent.detach()
    os.set_inheritable(number, False)
    return Descriptor(number)


def send_by(kind: type, reduce: Callable[[Any], tuple[Any, ...]]) -> None:
    from multiprocessing.reduction import ForkingPickler

    ForkingPickler.register(kind, reduce)
