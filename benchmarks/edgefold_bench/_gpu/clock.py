"""Times work on PyTorch's current GPU with CUDA events, in seconds."""

from collections.abc import Callable

import torch

Work = Callable[[], object]

_CYCLES_PER_SECOND = 2e9  # This is about the fastest clock rate of any GPU.
_EVICTION_BYTES = 256 * 2**20  # This is several times the largest L2 cache.
_SHORTEST_SLEEP, _LONGEST_SLEEP = 0.0005, 0.02


class Clock:
    def __init__(self, device: str) -> None:
        self.device = device
        self._evictor = torch.empty(_EVICTION_BYTES, dtype=torch.uint8, device=device)

    def call_seconds(self, work: Work, repeats: int = 1) -> float:
        """The mean time of several calls in a row, including their time in Python."""
        torch.cuda.synchronize()
        return _elapsed(work, repeats) / repeats

    def device_seconds(self, work: Work, call_seconds: float) -> float:
        """The time of one call's kernels alone, starting from a cold cache.

        The GPU sleeps while the host queues the call, so that it finds all of the
        kernels waiting when it wakes and records the first event.
        """
        torch.cuda.synchronize()
        self._evictor.zero_()
        sleep = min(_SHORTEST_SLEEP + 2 * call_seconds, _LONGEST_SLEEP)
        torch.cuda._sleep(int(sleep * _CYCLES_PER_SECOND))
        return _elapsed(work, 1)


def is_device_usable() -> bool:
    """Some CUDA errors, such as a bad address, make every later call fail."""
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def _elapsed(work: Work, repeats: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(repeats):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3
