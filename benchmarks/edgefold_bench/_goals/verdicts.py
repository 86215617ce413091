"""Each goal, the figure that saved results give for it, and whether that meets it."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from .._results import Json, fastest_peer, groups, mean_ratio, ratio
from .._suite import FORWARD, FORWARD_BACKWARD, MOLECULES

HEADER = ("Measure", "Goal", "Figure", "Cells", "Verdict")

_Figure = Callable[[list[Json]], float | None]


def _worst_ratio(cells: list[Json]) -> float | None:
    return min(filter(None, map(ratio, cells)), default=None)


def _inverse(figure: _Figure) -> _Figure:
    return lambda cells: 1 / value if (value := figure(cells)) else None


def _memory_ratios(cells: list[Json]) -> list[float]:
    """Returns each cell's ratio of edgefold's peak memory to the fastest peer's."""
    pairs = ((x["edgefold"], x["peers"][fastest_peer(x)]) for x in cells)
    return [max(a["peak_bytes"], 1) / max(b["peak_bytes"], 1) for a, b in pairs]


def _most_memory(cells: list[Json]) -> float | None:
    return max(_memory_ratios(cells), default=None)


def _mean_memory(cells: list[Json]) -> float | None:
    return statistics.geometric_mean(_memory_ratios(cells)) if cells else None


def _worst_mean_of_a_kind(cells: list[Json]) -> float | None:
    """Returns the lowest of the geometric means of each attention in each pass."""
    kinds = groups(cells, "kind").values()
    means = (mean_ratio(x) for kind in kinds for x in groups(kind, "pass").values())
    return min(filter(None, means), default=None)


def _most_extra_megabytes(cases: list[Json]) -> float | None:
    return max((case["extra_bytes"] / 1e6 for case in cases), default=None)


@dataclass(frozen=True)
class _Goal:
    name: str
    part: str
    bound: float | None  # None for a figure that is only reported
    figure: _Figure = mean_ratio
    at_most: bool = False
    where: tuple[str, str] | None = None  # a label, and its value
    other_than: str | None = None  # a graph whose cells do not count
    field: str = "cells"  # the report's list that the figure comes from
    unit: str = "x"  # With any other unit, the list's entries are not timed cells.


_FORWARD, _BOTH = ("pass", FORWARD), ("pass", FORWARD_BACKWARD)
_OUR_TIME = _inverse(mean_ratio)
_GOALS = (
    _Goal("Forward", "kernels", 3, where=_FORWARD),
    _Goal("Forward and backward", "kernels", 3.3, where=_BOTH),
    _Goal("Attention, forward and backward", "attention", 10),
    _Goal("GAT attention, heads of 4 to 24", "narrow-heads", 6),
    _Goal("The worst single cell", "kernels", 1.1, _worst_ratio),
    _Goal("The worst corner, against plain PyTorch", "sweep", 0.8, _worst_ratio),
    _Goal("An epoch of GCN", "training", 1.3, where=("model", "gcn")),
    _Goal("An epoch of GraphSAGE", "training", 1.3, where=("model", "sage")),
    _Goal("An epoch of GAT", "training", 3, where=("model", "gat")),
    _Goal(
        "An epoch's memory over the peer's, at worst", "training", 1, _most_memory, True
    ),
    _Goal("Time under jax.jit over ours in PyTorch", "jax", 1.2, _OUR_TIME, True),
    _Goal(
        "Time on 10 nodes over PyTorch CSR's",
        "small-call",
        1,
        _OUR_TIME,
        True,
        _FORWARD,
    ),
    _Goal("Time to build a graph over SciPy's", "build", 1, _OUR_TIME, True),
    _Goal("A minibatch step", "minibatch", 2),
    _Goal("Sampling, with block building", "sampling", 2, where=("op", "sample")),
    _Goal("A sampled training step", "sampling", 2, where=("op", "step")),
    _Goal(
        "Ten times the edges: time, at worst",
        "scaling",
        12,
        _inverse(_worst_ratio),
        True,
    ),
    _Goal("Ten times the edges: memory, at worst", "scaling", 12, _most_memory, True),
    _Goal("Messages, forward", "messages", 4, where=_FORWARD),
    _Goal("Messages, forward and backward", "messages", 3.5, where=_BOTH),
    _Goal("Messages, the worst single cell", "messages", 1.5, _worst_ratio),
    *(
        _Goal(name, "messages", 1.1, _inverse(figure), True, field="attention_cells")
        for name, figure in (
            ("Message over named attention, worst mean", _worst_mean_of_a_kind),
            ("Message over named attention, worst cell", _worst_ratio),
        )
    ),
    _Goal(
        "A Message's extra memory, at worst",
        "messages",
        200,
        _most_extra_megabytes,
        True,
        field="memory_cases",
        unit=" MB",
    ),
    _Goal("PyG models, a step on a whole graph", "pyg", 4, other_than=MOLECULES),
    _Goal(
        "PyG models, its memory over the peer's",
        "pyg",
        1 / 3,
        _mean_memory,
        True,
        other_than=MOLECULES,
    ),
    _Goal(
        "PyG models, a step on new molecules", "pyg", 1.4, where=("graph", MOLECULES)
    ),
    _Goal("PyG models, the worst single cell", "pyg", 0.95, _worst_ratio),
    _Goal("edgefold.scatter, against torch_scatter", "scatter", 1),
    _Goal("AVX2, against peers at their best", "avx2", 1),
    _Goal("Edges in shuffled order", "shuffled", None),
    _Goal("bfloat16", "bfloat16", None),
    _Goal("One thread", "one-thread", None),
)


def rows(
    reports: Mapping[str, Json], only: tuple[str, str] | None = None
) -> Iterator[tuple[str, ...]]:
    """`only` keeps the goals that concern one part, and one list in its report."""
    for goal in _GOALS:
        if only not in (None, (goal.part, goal.field)):
            continue
        report = reports.get(goal.part, {})
        cells = [
            cell
            for cell in report.get(goal.field, ())
            if (goal.unit != "x" or ratio(cell))
            and (not goal.where or cell.get(goal.where[0]) == goal.where[1])
            and (not goal.other_than or cell["graph"] != goal.other_than)
        ]
        value = goal.figure(cells)
        side = "at most" if goal.at_most else "at least"
        yield (
            goal.name,
            "-" if goal.bound is None else f"{side} {goal.bound:.3g}{goal.unit}",
            "-" if value is None else f"{value:.2f}{goal.unit}",
            str(len(cells)),
            _verdict(goal, value, report),
        )


def as_text(body: Iterable[tuple[str, ...]]) -> str:
    lines = ("{:<45}{:<16}{:>10}{:>7}  {}".format(*row) for row in (HEADER, *body))
    return "\n".join(lines)


def _verdict(goal: _Goal, value: float | None, report: Json) -> str:
    if value is None:
        return "not measured"
    verdict = "no goal"
    if goal.bound is not None:
        is_met = value <= goal.bound if goal.at_most else value >= goal.bound
        verdict = "met" if is_met else "missed"
    absent = [
        x for key in ("missing_peers", "skipped_graphs") for x in report.get(key, ())
    ]
    caveats = {
        "a quick run": report.get("quick"),
        "unfinished": report.get("complete") is False or report.get("skipped_cells"),
        f"without {', '.join(absent)}": absent,
    }
    return "; ".join([verdict, *(text for text, holds in caveats.items() if holds)])
