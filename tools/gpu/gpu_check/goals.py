"""How fast the kernels are meant to be on a GPU, and whether they were."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import Any

from edgefold_bench._results import Json, label
from edgefold_bench._suite import ATTENTIONS

from .journal import Entry
from .runs import PEERS, SUMS, cells_in


@dataclasses.dataclass(frozen=True)
class Goal:
    text: str
    ops: tuple[str, ...]
    peers: tuple[str, ...]
    ratio: float


GOALS = (
    Goal("sums no slower than cached cuSPARSE", SUMS, ("cusparse",), 1),
    Goal("max 2x the fastest peer", ("copy_u_max",), PEERS, 2),
    Goal("attention 2x the fastest peer", ATTENTIONS, PEERS, 2),
    Goal("fold 2x the fastest peer", ("fold",), PEERS, 2),
)


def cells_of(entries: Sequence[Entry]) -> list[Json]:
    return [cell for e in entries if e.data for cell in e.data.get("cells", ())]


def ratio(cell: Json, peers: Sequence[str], clock: str = "seconds") -> float | None:
    """The time of the fastest of these peers, divided by edgefold's."""
    times = (cell["peers"].get(peer, {}).get(clock) for peer in peers)
    fastest = min(filter(None, times), default=None)
    return fastest / cell["edgefold"][clock] if fastest else None


def judge(goal: Goal, entries: Sequence[Entry]) -> dict[str, Any]:
    """The geometric mean must meet the goal, and every run of its ops must have passed."""
    runs = [entry for entry in entries if entry.name.split()[0] in goal.ops]
    found = {label(cell): ratio(cell, goal.peers) for cell in cells_of(runs)}
    ratios = {name: value for name, value in found.items() if value is not None}
    mean = statistics.geometric_mean(ratios.values()) if ratios else None
    cells = sum(cells_in(run.name.split()[0]) for run in runs)
    failed_runs = sum(run.outcome == "failed" for run in runs)
    is_complete = len(ratios) == cells and all(run.outcome == "passed" for run in runs)
    return {
        "goal": goal.text,
        "met": mean is not None and mean >= goal.ratio and is_complete,
        "geometric_mean": mean,
        "failed_runs": failed_runs,
        "cells": cells,
        "cells_measured": len(ratios),
        "cells_at_goal": sum(value >= goal.ratio for value in ratios.values()),
        "worst": min(ratios.items(), key=lambda item: item[1], default=None),
    }
