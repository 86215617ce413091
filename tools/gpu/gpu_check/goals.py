"""How fast the kernels are meant to be on a GPU, and whether they were."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import Any

from edgefold_bench._results import Json, label
from edgefold_bench._suite import ATTENTIONS

from .journal import Entry
from .runs import CELLS_PER_RUN, PEERS


@dataclasses.dataclass(frozen=True)
class Goal:
    text: str
    ops: tuple[str, ...]
    peers: tuple[str, ...]
    ratio: float


_SUMS = ("copy_u_sum", "u_mul_e_sum")
GOALS = (
    Goal("sums no slower than cached cuSPARSE", _SUMS, ("cusparse",), 1),
    Goal("max 2x the fastest peer", ("copy_u_max",), PEERS, 2),
    Goal("attention 2x the fastest peer", ATTENTIONS, PEERS, 2),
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
    cells = CELLS_PER_RUN * len(runs)
    failed_runs = sum(run.outcome != "passed" for run in runs)
    is_complete = len(ratios) == cells and not failed_runs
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
