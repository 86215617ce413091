"""Measures one cell: check every contender, find the peers' best forms, and time them.

A peer's slow forms can take a hundred times as long as its best. So all of them are
ranked on a small model of the graph, and only those that might win run on the graph.
The model fits in the cache, so it cannot show the gain of a cache-blocked kernel. A
form's time on the graph itself, at a smaller width, therefore overrules the model.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from edgefold._base.available_memory import available_memory

from ._peak_memory import release_spare_memory
from ._results import PeerTimes, Times
from ._timing import Samples, interleaved, pilot, timed

Call = Callable[[], tuple[Any, ...]]
Check = Callable[[Sequence[Any]], None]  # raises WrongResultError

MODEL_EDGES = 30_000

_OURS = "edgefold"
# Each pair is (seconds, factor). If the best form takes that long on the graph, a form
# that was slower by that factor on the model is skipped. The margin, in seconds, allows
# for a library's fixed cost per call.
_MODEL_FACTORS = ((1.5, 2.0), (0.25, 3.0), (0.0, 4.0))
_MODEL_MARGIN = 0.0005
_HOPELESS_FACTOR, _HOPELESS_MARGIN = 10.0, 0.005
# If the best form takes that long on the graph, a form that is slower by that factor is
# skipped at larger widths. Longer calls are steadier, so a smaller factor is enough.
_BEATEN_FACTORS = ((1.0, 1.5), (0.1, 2.0), (0.005, 3.0))
# A call that takes longer than these seconds is run fewer times.
_SHORT = 0.01  # It gets 3 rounds, and only one form of each kernel runs.
_LONG = 0.25  # It gets 1 round after the checked run.
_VERY_LONG = 1.5  # A peer's time is that of its checked run.
_LONG_FINALIST_FACTOR = 1.25
# A cell is noisy if edgefold's times, or the fastest form's, spread wider than this.
_NOISY_SPREAD = 0.15
_SHARE_OF_MEMORY = 0.9
_NEGLIGIBLE_BYTES = 1 << 26


@dataclass(frozen=True)
class Form:
    """One of a peer's ways to compute a cell."""

    make: Callable[[], Call]  # does whatever can be done ahead
    needed_bytes: int = 0  # an upper estimate
    kernel: str | None = None  # Forms with the same kernel rank alike on any graph.


Forms = Mapping[str, Form]
# For each form, this says whether it was close to the best when it was last compared.
Standings = dict[str, bool]


@dataclass(frozen=True)
class Effort:
    seconds_per_cell: float
    thorough: bool = False  # whether to take no shortcut
    most_bytes: float = math.inf  # that a form may need, however many are available
    times_every_peer: bool = False  # If so, a form can lose only to its own peer's.


@dataclass
class _Entry:
    """A form on its way through the contest."""

    peer: str
    name: str
    form: Form
    times: PeerTimes

    @property
    def key(self) -> str:
        return f"{self.peer}: {self.name}"

    @property
    def model_seconds(self) -> float:
        return self.times.sample_seconds_by_form.get(self.name, 0.0)


def contest(
    ours: Call,
    peers: Mapping[str, Forms],
    check: Check,
    effort: Effort,
    models: Mapping[str, Forms] | None = None,
    check_peer: Check | None = None,
    standings: Standings | None = None,
) -> Times:
    """Raises WrongResultError, before timing anything, if edgefold is wrong.

    `models` are the same forms as `peers`, on a model of the graph. `standings` come
    from smaller widths of this op on this graph, and are updated in place.
    """
    standings = {} if standings is None or effort.thorough else standings
    first_call_seconds = _checked_run(ours, check)
    times = {peer: PeerTimes() for peer in peers}
    entries = [
        _Entry(peer, name, form, times[peer])
        for peer, forms in peers.items()
        for name, form in forms.items()
    ]
    heats = [entries]
    if effort.times_every_peer:
        heats = [[x for x in entries if x.peer == peer] for peer in peers]
    finalists: dict[str, Call] = {}
    best: dict[str, float] = {}
    for number, heat in enumerate(heats):
        heat = _not_yet_beaten(heat, standings)
        if models and not effort.thorough:
            heat = _rank_on_model(heat, models)
        calls, seconds = _qualify(heat, check_peer or check, standings, effort)
        finalists |= {key: calls[key] for key in _finalists(calls, seconds, effort)}
        _update(standings, heat, seconds)
        best |= seconds
        heats[number] = heat
    entries = [entry for heat in heats for entry in heat]
    samples, was_noisy = _time(ours, first_call_seconds, finalists, best, effort)
    medians, rounds = samples.medians(), samples.rounds
    if rounds == 1:  # Two runs have no median; each contender gets its better one.
        first = best | {_OURS: first_call_seconds}
        medians = {key: min(medians[key], first[key]) for key in medians}

    for entry in sorted(
        entries, key=lambda x: (x.key not in medians, best.get(x.key, 0))
    ):
        if entry.key in medians:
            entry.times.seconds_by_form[entry.name] = medians[entry.key]
            entry.times.rounds = rounds
        elif entry.key in best and not entry.times.seconds_by_form:
            entry.times.seconds_by_form[entry.name] = best[entry.key]
            entry.times.rounds = 1
        elif entry.key in best:
            entry.times.dropped_forms.append(entry.name)
    for peer, peer_times in times.items():
        peer_times.explain_absence(has_forms=bool(peers[peer]))
    seconds_of_ours, spread = medians[_OURS], _spread(samples)
    return Times(rounds, seconds_of_ours, first_call_seconds, times, was_noisy, spread)


def _not_yet_beaten(entries: list[_Entry], standings: Standings) -> list[_Entry]:
    for entry in entries:
        if not standings.get(entry.key, True):
            entry.times.dropped_forms.append(entry.name)
    return [entry for entry in entries if standings.get(entry.key, True)]


def readmit_if_no_leader_fits(
    standings: Standings, peers: Mapping[str, Forms], effort: Effort
) -> None:
    """Gives the beaten forms another turn if those that beat them need too much memory."""
    if not any(
        standings.get(f"{peer}: {name}", True)
        and not lack_of_memory(form.needed_bytes, effort.most_bytes)
        for peer, forms in peers.items()
        for name, form in forms.items()
    ):
        standings.clear()


def lack_of_memory(needed_bytes: int, most_bytes: float = math.inf) -> str | None:
    """Returns None if this many bytes are available, and otherwise the reason."""
    if needed_bytes < _NEGLIGIBLE_BYTES:
        return None
    if needed_bytes > _SHARE_OF_MEMORY * available_memory():
        release_spare_memory()
    spare = min(_SHARE_OF_MEMORY * available_memory(), most_bytes)
    if needed_bytes <= spare:
        return None
    return (
        f"it needs about {needed_bytes / 1e9:.1f} GB of memory, "
        f"and {spare / 1e9:.1f} GB can be spared"
    )


def _rank_on_model(entries: list[_Entry], models: Mapping[str, Forms]) -> list[_Entry]:
    """Returns the entries that run on the model without an error, fastest first."""
    calls, best = {}, {}
    for entry in entries:
        try:
            calls[entry.key] = models[entry.peer][entry.name].make()
            best[entry.key] = timed(calls[entry.key])[1]
        except Exception as error:  # noqa: BLE001 (each library has types of its own)
            entry.times.note_failure(entry.name, error)
    # A first run is cold and a short one is noisy, so all but the slowest run again.
    for margin in (10 * _HOPELESS_MARGIN, _HOPELESS_MARGIN):
        bar = _HOPELESS_FACTOR * min(best.values(), default=0.0) + margin
        for key in [key for key in best if best[key] <= bar]:
            best[key] = min(best[key], timed(calls[key])[1])
    ranked = sorted((x for x in entries if x.key in best), key=lambda x: best[x.key])
    for entry in ranked:
        entry.times.sample_seconds_by_form[entry.name] = best[entry.key]
    return ranked


def _qualify(
    entries: list[_Entry], check: Check, standings: Standings, effort: Effort
) -> tuple[dict[str, Call], dict[str, float]]:
    """Returns the right calls that might win, and the time of each checked run."""
    right: list[_Entry] = []
    calls: dict[str, Call] = {}
    seconds: dict[str, float] = {}
    for entry in entries:
        if right and _is_outpaced(entry, right, min(seconds.values()), standings):
            entry.times.dropped_forms.append(entry.name)
        elif reason := lack_of_memory(entry.form.needed_bytes, effort.most_bytes):
            entry.times.oversized_forms[entry.name] = reason
        else:
            try:
                call = entry.form.make()
                seconds[entry.key] = _checked_run(call, check)
            except Exception as error:  # noqa: BLE001 (as above)
                entry.times.note_failure(entry.name, error)
            else:
                right.append(entry)
                calls[entry.key] = call
    return calls, seconds


def _is_outpaced(
    entry: _Entry, right: list[_Entry], fastest: float, standings: Standings
) -> bool:
    if not entry.model_seconds:
        return False
    factor = next(x for seconds, x in _MODEL_FACTORS if fastest >= seconds)
    bar = factor * right[0].model_seconds + _MODEL_MARGIN
    if entry.model_seconds > bar and entry.key not in standings:
        return True
    kernels = {(other.peer, other.form.kernel) for other in right if other.form.kernel}
    return fastest > _SHORT and (entry.peer, entry.form.kernel) in kernels


def _update(
    standings: Standings, entries: list[_Entry], best: dict[str, float]
) -> None:
    fastest = min(best.values(), default=0.0)
    factor = next((x for seconds, x in _BEATEN_FACTORS if fastest > seconds), None)
    leader = min((x.model_seconds for x in entries if x.key in best), default=math.inf)
    for entry in entries:
        if entry.key in best:
            if factor:
                standings[entry.key] = best[entry.key] <= factor * fastest
        elif entry.model_seconds > _HOPELESS_FACTOR * leader + _HOPELESS_MARGIN:
            standings[entry.key] = False


def _finalists(
    calls: dict[str, Call], best: dict[str, float], effort: Effort
) -> list[str]:
    """The forms that are worth timing. It updates `best` in place."""
    if effort.thorough:
        return list(calls)
    fastest = min(best.values(), default=0.0)
    if fastest <= _LONG:
        return pilot(calls, best)
    bar = min(fastest * _LONG_FINALIST_FACTOR, _VERY_LONG)
    return [key for key in best if best[key] <= bar]


def _time(
    ours: Call,
    our_first: float,
    finalists: dict[str, Call],
    best: dict[str, float],
    effort: Effort,
) -> tuple[Samples, bool]:
    """Also says whether the cell was noisy, in which case it was timed twice."""
    is_long = min(best.values(), default=0.0) > _LONG
    slowest = max([our_first * is_long, *(best[key] for key in finalists)])
    least = 1 if slowest > _LONG else 3 if slowest > _SHORT else 5
    measure = partial(
        interleaved,
        {_OURS: ours, **finalists},
        effort.seconds_per_cell,
        min_rounds=5 if effort.thorough else least,
    )
    # The checked runs have warmed every call up.
    samples = measure(warm_up=effort.thorough)
    if _spread(samples) <= _NOISY_SPREAD:
        return samples, False
    return samples + measure(warm_up=False), True


def _spread(samples: Samples) -> float:
    """The larger spread of the two times that make the cell's ratio."""
    medians = samples.medians()
    del medians[_OURS]
    fastest = min(medians, key=medians.__getitem__, default=_OURS)
    return max(samples.spread(_OURS), samples.spread(fastest))


def _checked_run(call: Call, check: Check) -> float:
    outputs, seconds = timed(call)
    check(outputs)
    return seconds
