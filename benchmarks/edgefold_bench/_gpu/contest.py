"""Measures one cell on a GPU: checks every form, and times each peer's fastest.

Calls on a GPU are short, so this takes none of the shortcuts of the CPU's contest.
Every peer is timed in full, even one that is far behind another.
"""

import statistics
import time
from collections.abc import Mapping
from contextlib import nullcontext

import torch

from .._contest import Call, Effort, Forms
from .._problem import Problem
from .._reference import Reference
from .._results import Json, PeerTimes, Times
from .._timing import timed
from .checks import Check, make_checks
from .clock import Clock, is_device_usable
from .variants import Variant, variants

# edgefold may hand some passes of these ops to cuSPARSE.
_ROUTED_OPS = ("copy_u_sum", "u_mul_e_sum", "u_dot_v")
_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 21
_EFFORT_FACTOR = 5  # A round here makes many calls, where one on the CPU makes one.
_BATCH_SECONDS, _LARGEST_BATCH = 0.002, 20


class BrokenDeviceError(Exception):
    """A peer caused a CUDA error that lasts until the process ends."""

    def __init__(self, peer: str, form: str) -> None:
        super().__init__(f"the GPU is unusable after {peer} ran as {form}")
        self.peer = peer


class _Entry:
    """A call that has passed its checks, with all that has been measured of it."""

    def __init__(
        self, call: Call, check: Check, clock: Clock, variant: Variant = nullcontext
    ) -> None:
        self._call, self._clock, self._variant = call, clock, variant
        self._samples: list[tuple[float, float]] = []
        with variant():
            # Two calls are checked, since the first may prepare what later ones reuse.
            outputs, self.first_call_seconds = timed(call, clock.device)
            self._error = max(check(outputs) + check(call()), default=None)
            # The estimate ranks a peer's forms, and sets the size of a batch.
            self.estimate = clock.call_seconds(call)
            if self.estimate < 10 * _BATCH_SECONDS:  # One short call is too noisy.
                self.estimate = min(self._time_batch() for _ in range(3))

    def time_round(self) -> None:
        with self._variant():
            on_device = self._clock.device_seconds(self._call, self.estimate)
            self._samples.append((self._time_batch(), on_device))

    def _time_batch(self) -> float:
        repeats = min(_LARGEST_BATCH, int(_BATCH_SECONDS / self.estimate))
        return self._clock.call_seconds(self._call, max(repeats, 1))

    def to_json(self) -> Json:
        whole_calls, on_device = zip(*self._samples)
        low, median, high = statistics.quantiles(whole_calls)
        return {
            "seconds": median,
            "device_seconds": statistics.median(on_device),
            "spread": (high - low) / median,
            "error": self._error,
        }


def contest(
    problem: Problem,
    ours: Call,
    peers: Mapping[str, Forms],
    reference: Reference,
    effort: Effort,
) -> Json:
    """Raises WrongResultError if edgefold is wrong, before any peer has run."""
    try:
        checks = make_checks(problem, reference)
        others = variants(is_routed=problem.op in _ROUTED_OPS)
        return compare(ours, peers, checks, others, problem.inputs.device, effort)
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError("it does not fit in the GPU's memory") from error


def compare(
    ours: Call,
    peers: Mapping[str, Forms],
    checks: tuple[Check, Check],
    others: Mapping[str, Variant],
    device: str,
    effort: Effort,
) -> Json:
    """`checks` are for edgefold and for a peer. `others` are more ways to run `ours`."""
    times = {peer: PeerTimes() for peer in peers}
    clock, (check, check_peer) = Clock(device), checks
    edgefold = _Entry(ours, check, clock)
    varied = {name: _Entry(ours, check, clock, way) for name, way in others.items()}
    finalists: dict[tuple[str, str], _Entry] = {}
    for peer, forms in peers.items():
        right = _right_forms(peer, forms, times[peer], check_peer, clock)
        ranked = sorted(right, key=lambda name: right[name].estimate)
        kept = len(ranked) if effort.thorough else 1
        finalists |= {(peer, name): right[name] for name in ranked[:kept]}
        times[peer].dropped_forms = ranked[kept:]
    rounds = _time_in_turns([edgefold, *varied.values(), *finalists.values()], effort)

    for (peer, name), entry in finalists.items():
        times[peer].seconds_by_form[name] = entry.to_json()["seconds"]
        times[peer].rounds = rounds
    for peer, forms in peers.items():
        times[peer].explain_absence(has_forms=bool(forms))
    figures, first_seconds = edgefold.to_json(), edgefold.first_call_seconds
    cell = Times(rounds, figures["seconds"], first_seconds, times).to_json()
    cell["edgefold"] |= figures | {name: x.to_json() for name, x in varied.items()}
    for peer, found in cell["peers"].items():
        if found["form"]:
            found |= finalists[peer, found["form"]].to_json()
    return cell


def _right_forms(
    peer: str, forms: Forms, times: PeerTimes, check: Check, clock: Clock
) -> dict[str, _Entry]:
    """Returns the forms that pass the check, and notes in `times` why others do not."""
    right = {}
    for name, form in forms.items():
        try:
            right[name] = _Entry(form.make(), check, clock)
        except Exception as error:
            if not is_device_usable():
                raise BrokenDeviceError(peer, name) from error
            times.note_failure(name, error)
    return right


def _time_in_turns(entries: list[_Entry], effort: Effort) -> int:
    """Returns the number of rounds. Each round starts with a different entry."""
    deadline = time.monotonic() + _EFFORT_FACTOR * effort.seconds_per_cell
    for turn in range(_MOST_ROUNDS):
        if turn >= _FEWEST_ROUNDS and time.monotonic() > deadline:
            return turn
        first = turn % len(entries)
        for entry in entries[first:] + entries[:first]:
            entry.time_round()
    return _MOST_ROUNDS
