"""A plot with a dot for each cell, and a row for each op, width and pass."""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path

from .._results import Json, printable, ratio, shape, task, variant
from .picture import Box, Dot, Picture, Text

_WIDTH, _LEFT, _RIGHT, _ROW, _TOP = 860, 370, 790, 15, 52
# Okabe and Ito's colours, which the colour-blind can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000")
_LONGEST_NAME = 90

_Dots = list[tuple[str, float]]  # each one's graph and value


def write(path: Path, reports: Sequence[Json]) -> None:
    """Draws the ratios or, if no peer ran, the times."""
    rated = any(ratio(cell) for report in reports for cell in report["cells"])
    rows: dict[str, _Dots] = {}
    for report in reports:
        prefix = "" if report["benchmark"] == "kernels" else report["benchmark"]
        # The widths of one op and pass stay together.
        tasks: dict[tuple[str, str], list[Json]] = {}
        for cell in report["cells"]:
            tasks.setdefault((task(cell), variant(cell)), []).append(cell)
        for cell in (cell for cells in tasks.values() for cell in cells):
            if value := ratio(cell) if rated else 1e3 * cell["edgefold"]["seconds"]:
                words = prefix, task(cell), variant(cell), shape(cell)
                name = " ".join(filter(None, words))
                rows.setdefault(name, []).append((cell["graph"], value))
    _draw(rows, rated).save(path)


def _draw(rows: dict[str, _Dots], rated: bool) -> Picture:
    logs = [0.0, *(math.log2(value) for dots in rows.values() for _, value in dots)]
    low, high = math.floor(min(logs) - 0.01), math.ceil(max(logs) + 0.01)
    graphs = list(dict.fromkeys(graph for dots in rows.values() for graph, _ in dots))
    bottom, unit = _TOP + _ROW * len(rows), "x" if rated else " ms"
    picture = Picture(_WIDTH, bottom + 30 + 16 * len(graphs))

    def say(text: str, x: int, y: int, anchor: str = "start") -> None:
        picture.marks.append(Text(x, y, printable(text)[:_LONGEST_NAME], anchor))

    def x_of(value: float) -> int:
        return round(_LEFT + (_RIGHT - _LEFT) * (math.log2(value) - low) / (high - low))

    def colour(graph: str) -> str:
        return _COLOURS[graphs.index(graph) % len(_COLOURS)]

    title = "The fastest peer's time over edgefold's" if rated else "edgefold's time"
    say(f"{title}; a bar is a geometric mean", _LEFT, 18)
    if rated:
        say("← the peer is faster", x_of(1) - 6, _TOP - 10, "end")
        say("edgefold is faster →", x_of(1) + 6, _TOP - 10)
    else:
        say("← faster", _LEFT, _TOP - 10)
    step = math.ceil((high - low) / 7)
    for power in (p for p in range(low, high + 1) if p % step == 0):
        x, shade = x_of(2.0**power), "#666" if power == 0 else "#ddd"
        picture.marks.append(Box(x, _TOP - 4, 1, bottom - _TOP + 4, shade))
        say(f"{2.0**power:.4g}{unit}", x, bottom + 14, "middle")
    for row, (name, dots) in enumerate(rows.items()):
        y = _TOP + _ROW * row + _ROW // 2
        say(name, _LEFT - 8, y + 4, "end")
        picture.marks += [Dot(x_of(value), y, colour(graph)) for graph, value in dots]
        mean = statistics.geometric_mean(value for _, value in dots)
        picture.marks.append(Box(x_of(mean) - 1, y - 5, 2, 10, "#000"))
        say(f"{mean:.3g}{unit}", _RIGHT + 8, y + 4)
    for row, graph in enumerate(graphs):
        y = bottom + 32 + 16 * row
        picture.marks.append(Dot(_LEFT, y, colour(graph)))
        say(graph, _LEFT + 10, y + 4)
    return picture
