"""Hands shared memory to other processes.

Only multiprocessing's pickler sends a descriptor. Plain pickle stores the values,
since its output may outlive every process.
"""

import os
import weakref
from collections.abc import Callable
from typing import Any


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


def _receive(sent: Any) -> Descriptor:
    number = sent.detach()
    os.set_inheritable(number, False)
    return Descriptor(number)


def send_by(kind: type, reduce: Callable[[Any], tuple[Any, ...]]) -> None:
    from multiprocessing.reduction import ForkingPickler

    ForkingPickler.register(kind, reduce)
