"""What a call adds to the process's peak memory, as Linux counts it."""

import ctypes
import gc
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import edgefold as ef
from edgefold._base.available_memory import counters

_T = TypeVar("_T")
_STATUS = Path("/proc/self/status")


def added_peak(call: Callable[[], _T]) -> tuple[_T, int]:
    """What `call` returns, and the bytes that it added."""
    release_spare_memory()
    Path("/proc/self/clear_refs").write_text("5")  # lowers the peak to what is held now
    before = counters(_STATUS)["VmRSS"]
    result = call()
    return result, counters(_STATUS)["VmHWM"] - before


def release_spare_memory() -> None:
    """Empties the allocators' caches, whose reuse would hide what a call allocates."""
    gc.collect()
    # edgefold keeps its last few large blocks; untouched ones push them out.
    blocks = [ef.empty((1 << 18,), "float32") for _ in range(32)]
    blocks.clear()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc's
        trim(0)
