"""Measures one cell on a GPU: checks every form, and times each peer's fastest.

Calls on a GPU are short, so this takes none of the shortcuts of the CPU's contest.
Every peer is timed in full, even one that is far behind another.
"""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from .._contest import Call, Effort, Forms
from .._problem import Problem
from .._reference import Reference
from .._results import Json, PeerTimes, Times
from . import whole_graph
from .clock import Clock, is_device_usable

# edgefold may hand some passes of these ops to cuSPARSE, unless the variable is "0".
_ROUTED_OPS = ("copy_u_sum", "u_mul_e_sum", "u_dot_v")
_ROUTE_VARIABLE = "EDGEFOLD_CUSPARSE"
_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 21
_EFFORT_FACTOR = 5  # A round here makes many calls, where one on the CPU makes one.
_BATCH_SECONDS, _LARGEST_BATCH = 0.002, 20

# It raises if the outputs are wrong, and returns their relative error if it is known.
_Check = Callable[[Sequence[Any]], float | None]


class BrokenDeviceError(Exception):
    """A peer caused a CUDA error that lasts until the process ends."""

    def __init__(self, peer: str, form: str) -> None:
        super().__init__(f"the GPU is unusable after {peer} ran as {form}")
        self.peer = peer


@dataclass
class _Entry:
    """One call, with all that has been measured of it."""

    call: Call
    own_kernels_only: bool = False
    error: float | None = None
    first_call_seconds: float = 0.0
    estimate: float = 0.0  # This time ranks a peer's forms, and sizes the batches.
    call_seconds: list[float] = field(default_factory=list)
    device_seconds: list[float] = field(default_factory=list)

    def qualify(self, check: _Check, clock: Clock) -> "_Entry":
        """Checks two calls, since the first may prepare what later ones reuse."""
        with _route(self.own_kernels_only):
            first: list[Any] = []
            self.first_call_seconds = clock.call_seconds(
                lambda: first.extend(self.call())
            )
            errors = check(first), check(self.call())
            self.error = max((x for x in errors if x is not None), default=None)
            self.estimate = clock.call_seconds(self.call)
            if self.estimate < 10 * _BATCH_SECONDS:  # One short call is too noisy.
                self.estimate = min(self._time_batch(clock) for _ in range(3))
        return self

    def time_round(self, clock: Clock) -> None:
        with _route(self.own_kernels_only):
            self.device_seconds.append(clock.device_seconds(self.call, self.estimate))
            self.call_seconds.append(self._time_batch(clock))

    def _time_batch(self, clock: Clock) -> float:
        repeats = min(_LARGEST_BATCH, int(_BATCH_SECONDS / self.estimate))
        return clock.call_seconds(self.call, max(repeats, 1))

    def to_json(self) -> Json:
        low, median, high = statistics.quantiles(self.call_seconds)
        return {
            "seconds": median,
            "device_seconds": statistics.median(self.device_seconds),
            "spread": (high - low) / median,
            "error": self.error,
        }


def contest(
    problem: Problem,
    ours: Call,
    peers: Mapping[str, Forms],
    reference: Reference,
    effort: Effort,
) -> Json:
    """Raises WrongResultError if edgefold is wrong, before any peer has run."""
    times = {peer: PeerTimes() for peer in peers}
    try:
        clock = Clock(problem.inputs.device)
        check, check_peer = _checks(problem, reference)
        edgefold = [_Entry(ours).qualify(check, clock)]
        if problem.op in _ROUTED_OPS:
            edgefold.append(_Entry(ours, own_kernels_only=True).qualify(check, clock))
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError("it does not fit in the GPU's memory") from error
    finalists: dict[tuple[str, str], _Entry] = {}
    for peer, forms in peers.items():
        right = _right_forms(peer, forms, times[peer], check_peer, clock)
        ranked = sorted(right, key=lambda name: right[name].estimate)
        kept = len(ranked) if effort.thorough else 1
        finalists |= {(peer, name): right[name] for name in ranked[:kept]}
        times[peer].dropped_forms = ranked[kept:]
    rounds = _time_in_turns([*edgefold, *finalists.values()], clock, effort)

    for (peer, name), entry in finalists.items():
        times[peer].seconds_by_form[name] = entry.to_json()["seconds"]
        times[peer].rounds = rounds
    for peer, forms in peers.items():
        times[peer].explain_absence(has_forms=bool(forms))
    figures = edgefold[0].to_json()
    cell = Times(
        rounds, figures["seconds"], edgefold[0].first_call_seconds, times
    ).to_json()
    cell["edgefold"] |= figures
    if problem.op in _ROUTED_OPS:
        cell["edgefold"]["without_cusparse"] = edgefold[1].to_json()
    for peer, found in cell["peers"].items():
        if found["form"]:
            found |= finalists[peer, found["form"]].to_json()
    return cell


def _checks(problem: Problem, reference: Reference) -> tuple[_Check, _Check]:
    """The checks for edgefold and for a peer."""
    # Half types round too coarsely, and tie too often, for one bound on the whole.
    is_precise = problem.inputs.dtype in ("float32", "float64")
    wanted = whole_graph.expected(problem) if is_precise else None

    def check(outputs: Sequence[Any], of_a_peer: bool = False) -> float | None:
        reference.check(outputs, of_a_peer)
        return whole_graph.check(problem, wanted, outputs) if wanted else None

    return check, lambda outputs: check(outputs, of_a_peer=True)


def _right_forms(
    peer: str, forms: Forms, times: PeerTimes, check: _Check, clock: Clock
) -> dict[str, _Entry]:
    """Returns the forms that pass the check, and notes in `times` why others do not."""
    right = {}
    for name, form in forms.items():
        try:
            right[name] = _Entry(form.make()).qualify(check, clock)
        except torch.cuda.OutOfMemoryError:
            times.oversized_forms[name] = "it does not fit in the GPU's memory"
        except Exception as error:
            if not is_device_usable():
                raise BrokenDeviceError(peer, name) from error
            times.note_failure(name, error)
    return right


def _time_in_turns(entries: list[_Entry], clock: Clock, effort: Effort) -> int:
    """Returns the number of rounds. Each round starts with a different entry."""
    deadline = time.monotonic() + _EFFORT_FACTOR * effort.seconds_per_cell
    for turn in range(_MOST_ROUNDS):
        if turn >= _FEWEST_ROUNDS and time.monotonic() > deadline:
            return turn
        first = turn % len(entries)
        for entry in entries[first:] + entries[:first]:
            entry.time_round(clock)
    return _MOST_ROUNDS


@contextmanager
def _route(own_kernels_only: bool) -> Iterator[None]:
    before = os.environ.get(_ROUTE_VARIABLE)
    if own_kernels_only:
        os.environ[_ROUTE_VARIABLE] = "0"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(_ROUTE_VARIABLE, None)
        else:
            os.environ[_ROUTE_VARIABLE] = before
