"""Keeps one contender's idle threads from slowing the next.

After a call, PyTorch's OpenMP threads spin for up to 200 ms, on cores that XLA's need.
"""

import ctypes
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

_SOFT_PAUSE = 1  # omp_pause_soft
_paused = False


@dataclass(frozen=True)
class OnOwnThreads:
    """Marks a call whose threads are not OpenMP's."""

    call: Callable[[], tuple[Any, ...]]

    def __call__(self) -> tuple[Any, ...]:
        return self.call()


def settle_for(call: object) -> None:
    """Puts OpenMP's threads to sleep, or wakes them, whichever is better for `call`."""
    global _paused
    pause = isinstance(call, OnOwnThreads)
    if pause == _paused or not (torch := sys.modules.get("torch")):
        return
    _paused = pause
    if not pause:
        torch.ones(1 << 17)  # enough to be filled in parallel
    elif pause_all := getattr(torch_library(), "omp_pause_resource_all", None):
        pause_all(_SOFT_PAUSE)


@cache
def torch_library() -> ctypes.CDLL:
    """Returns PyTorch's extension, which leads to its OpenMP runtime's symbols."""
    return ctypes.CDLL(sys.modules["torch"]._C.__file__)
