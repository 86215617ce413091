"""The clock: interleaved rounds, medians, and a pilot that drops slow candidates."""

import gc
import random
import statistics
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from . import _openmp

_T = TypeVar("_T")
Calls = Mapping[str, Callable[[], object]]

_MIN_ROUNDS = 5
_MAX_ROUNDS = 200

# After each of its runs, a candidate is dropped if its best time exceeds the best of all
# by both this factor and these seconds. The bar starts high because a first run is cold,
# and a short run is easily disturbed and cheap to repeat.
_PILOT_BARS = ((2.0, 0.05), (1.5, 0.01), (1.25, 0.002), (1.25, 0.0))
# Calls this long are steady enough to be ranked by two runs, and only the best two go on.
_LONG_CALL_SECONDS = 0.03


class WithSetup(ABC):
    """A call that has work to do before each run, which must not be timed."""

    @abstractmethod
    def set_up(self) -> None: ...


def _get_ready(call: object) -> None:
    _openmp.settle_for(call)
    if isinstance(call, WithSetup):
        call.set_up()


def timed(call: Callable[[], _T], device: str = "cpu") -> tuple[_T, float]:
    """Returns the result of `call`, and the seconds until `device` had finished it."""
    _get_ready(call)
    _wait_for(device)
    start = time.perf_counter()
    result = call()
    _wait_for(device)
    return result, time.perf_counter() - start


def _wait_for(device: str) -> None:
    if device != "cpu":
        sys.modules["torch"].cuda.synchronize(device)


def pilot(calls: Calls, best: dict[str, float]) -> list[str]:
    """Returns the candidates that might be the fastest, and updates `best` in place."""
    names = list(best)
    for run, (factor, margin) in enumerate(_PILOT_BARS):
        if run > 0 and len(names) > 1:
            best |= {name: min(best[name], _seconds(calls[name])) for name in names}
        fastest = min(best.values(), default=0.0)
        bar = max(fastest * factor, fastest + margin)
        names = [name for name in names if best[name] <= bar]
        if run > 0 and fastest > _LONG_CALL_SECONDS:
            return sorted(names, key=best.__getitem__)[:2]
    return names


@dataclass(frozen=True)
class Samples:
    """Each call's time in each round."""

    seconds: dict[str, list[float]]

    @property
    def rounds(self) -> int:
        return len(next(iter(self.seconds.values())))

    def medians(self) -> dict[str, float]:
        return {name: statistics.median(x) for name, x in self.seconds.items()}

    def spread(self, name: str) -> float:
        """The interquartile range over the median, or 0 if there are too few rounds."""
        if self.rounds < 3:
            return 0.0
        low, median, high = statistics.quantiles(self.seconds[name], method="inclusive")
        return (high - low) / median

    def __add__(self, more: "Samples") -> "Samples":
        return Samples({k: x + more.seconds[k] for k, x in self.seconds.items()})


def interleaved(
    calls: Calls, seconds: float, min_rounds: int = _MIN_ROUNDS, warm_up: bool = True
) -> Samples:
    """Times the calls for about `seconds` in all.

    Every round runs each call once, so that a slow spell of the machine hits them all.
    The order is shuffled, so that no call always follows the same other call.
    """
    samples: dict[str, list[float]] = {name: [] for name in calls}
    order, rng = list(calls), random.Random(0)
    rounds = 0
    with _no_garbage_collection():
        if warm_up:
            for call in calls.values():
                _seconds(call)
        deadline = time.perf_counter() + seconds
        while rounds < min_rounds or (
            rounds < _MAX_ROUNDS and time.perf_counter() < deadline
        ):
            rng.shuffle(order)
            for name in order:
                samples[name].append(_seconds(calls[name]))
            rounds += 1
    return Samples(samples)


def _seconds(call: Callable[[], object]) -> float:
    """The time includes freeing the outputs, which is part of their cost."""
    _get_ready(call)
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
