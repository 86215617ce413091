"""Measures one model's training step on one dataset: its time, and its peak memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from edgefold import pyg

from .._contest import (
    Effort,
    Form,
    Standings,
    contest,
    lack_of_memory,
    readmit_if_no_leader_fits,
)
from .._messages.speed import SMALL_MESSAGE_BYTES
from .._peak_memory import added_peak
from .._reference import raise_if_outvoted
from .._results import Json
from . import peers
from .agreement import Agreement, check_against_float64, miniature
from .memory import needed_bytes
from .training import Step, Task


class Contests:
    """Remembers which forms were beaten, so graphs should come smallest first."""

    def __init__(self, peer_names: Sequence[str], effort: Effort) -> None:
        self._peers, self._effort = peer_names, effort
        self._standings: dict[tuple[object, ...], Standings] = {}

    def cell(self, task: Task) -> Json:
        """Raises WrongResultError if edgefold is wrong, and MemoryError if it cannot fit."""
        try:
            with peers.unlimited_compilations():
                return self._measure(task)
        finally:
            pyg.disable()

    def _measure(self, task: Task) -> Json:
        small = miniature(task)
        check_against_float64(small)  # This also loads whatever a first step loads.
        unfused = _unfused_layers(small)
        needed = needed_bytes("eager" if unfused else "edgefold", task)
        if reason := lack_of_memory(needed, self._effort.most_bytes):
            raise MemoryError(reason)

        warm_up = _WarmUp(task)
        ours = warm_up.edgefold()
        forms = {
            peer: {
                name: Form(partial(warm_up.peer, peer, name), needed_bytes(peer, task))
                for name in peers.makers(peer, task)
            }
            for peer in self._peers
        }
        standings = self._standings.setdefault(_standings_key(task), {})
        readmit_if_no_leader_fits(standings, forms, self._effort)
        # The warm-ups check the first steps. After those, the weights drift apart.
        times = contest(ours, forms, lambda _: None, self._effort, standings=standings)
        raise_if_outvoted(times)

        cell = times.to_json()
        cell["unfused_layers"] = unfused
        cell["edgefold"]["peak_bytes"] = warm_up.peaks["edgefold", ""]
        for name, peer in cell["peers"].items():
            if peer["form"]:
                peer["peak_bytes"] = warm_up.peaks[name, peer["form"]]
        return cell


class _WarmUp:
    """Takes each contender's first step, which gives its results and its peak memory."""

    def __init__(self, task: Task) -> None:
        self._task, self._agreement = task, Agreement(task)
        self._batches = task.batches  # Every contender's inputs exist beforehand.
        self.peaks: dict[tuple[str, str], int] = {}

    def edgefold(self) -> Step:
        # With a copy of the ids, edgefold has to build its Graph within the measurement.
        batches = [replace(x, graph=x.graph.clone()) for x in self._batches]
        make = partial(Step, self._task.network(), batches, enable=pyg.enable)
        # A Graph builds its cache-sized blocks only when it is used again.
        return self._run(("edgefold", ""), make, twice=True)

    def peer(self, peer: str, form: str) -> Step:
        make = peers.makers(peer, self._task)[form]
        # Small arrays fragment the heap, so a second step raises anyone's peak.
        run = partial(self._run, (peer, form), make, twice=_is_small(self._task))
        before = peers.count_compilations()
        step = run()
        if peers.count_compilations() > before:  # The compiler's memory must not count.
            step = run()
        return step

    def _run(self, key: tuple[str, str], make: Callable[[], Step], twice: bool) -> Step:
        def first_steps() -> tuple[Step, tuple[Any, ...]]:
            step = make()
            outputs = step.run()
            if twice:
                step.run()
            return step, outputs

        (step, outputs), self.peaks[key] = added_peak(first_steps)
        self._agreement.check(outputs)
        for _ in self._batches[1:]:  # A batch of another size may need a compilation.
            step.run()
        return step


def _unfused_layers(task: Task) -> dict[str, str]:
    """Returns the reason for each layer that edgefold leaves to PyG."""
    batch = task.batches[0]
    arguments = batch.x, batch.graph, batch.edge_data, batch.molecule
    rows = pyg.explain(task.network(), *arguments)
    return {str(row.layer): str(row.reason) for row in rows if not row.fused}


def _standings_key(task: Task) -> tuple[object, ...]:
    """Tasks with the same key are expected to rank the peers' forms alike."""
    return task.model, _is_small(task), bool(task.data.molecules)


def _is_small(task: Task) -> bool:
    return 4 * task.data.graphs[0].num_edges * task.width <= SMALL_MESSAGE_BYTES
