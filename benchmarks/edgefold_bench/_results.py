"""What a run found, in the form of its JSON."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

FORMAT_VERSION = 1

Json = dict[str, Any]

# These labels identify a cell. Each maps to its default, for a cell that omits it.
LABELS: Json = {
    "graph": None,
    "op": None,
    "kind": None,
    "model": None,
    "heads": 1,
    "width": None,
    "operands": None,
    "pass": None,
    "dtype": "float32",
    "edge_order": "sorted",
}
NO_SUCH_OP = "it has no kernel for this"
OUTPACED = "it was far behind another peer, on a smaller graph or at a lower width"


@dataclass
class PeerTimes:
    """What became of one peer in one cell."""

    seconds_by_form: dict[str, float] = field(default_factory=dict)
    rounds: int = 0  # 1 if it was too slow to be worth repeating
    sample_seconds_by_form: dict[str, float] = field(default_factory=dict)
    dropped_forms: list[str] = field(default_factory=list)  # plainly slower
    failed_forms: dict[str, str] = field(default_factory=dict)  # raised, or wrong
    oversized_forms: dict[str, str] = field(default_factory=dict)
    not_run: str | None = None  # why it has no time

    def note_failure(self, form: str, error: Exception) -> None:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        self.failed_forms[form] = reason[:200]

    def explain_absence(self, has_forms: bool) -> None:
        if self.seconds_by_form:
            return
        if not has_forms:
            self.not_run = NO_SUCH_OP
        elif self.oversized_forms:
            self.not_run = next(iter(self.oversized_forms.values()))
        elif self.dropped_forms:
            self.not_run = OUTPACED
        else:
            self.not_run = "none of its forms gave the right result"

    def to_json(self) -> Json:
        times = self.seconds_by_form
        form = min(times, key=times.__getitem__, default=None)
        return {"seconds": times.get(form or ""), "form": form, **asdict(self)}


@dataclass(frozen=True)
class Times:
    """The times of every contender in one cell."""

    rounds: int
    seconds: float  # edgefold's
    first_call_seconds: float  # This includes any preparation done on first use.
    peers: dict[str, PeerTimes]
    noisy: bool = False  # If so, the cell was timed twice, and all its rounds count.
    spread: float | None = None

    def to_json(self) -> Json:
        cell: Json = {
            "rounds": self.rounds,
            "edgefold": {
                "seconds": self.seconds,
                "first_call_seconds": self.first_call_seconds,
            },
            "peers": {name: peer.to_json() for name, peer in self.peers.items()},
        }
        if self.spread is not None:
            cell |= {"noisy": self.noisy, "spread": self.spread}
        return cell | {"fastest_peer": fastest_peer(cell), "ratio": ratio(cell)}


def peer_seconds(cell: Json) -> dict[str, float]:
    return {name: x["seconds"] for name, x in cell["peers"].items() if x["seconds"]}


def fastest_peer(cell: Json) -> str | None:
    seconds = peer_seconds(cell)
    return min(seconds, key=seconds.__getitem__, default=None)


def ratio(cell: Json, peer: str | None = None) -> float | None:
    """The time of `peer`, or else the fastest, over ours: above 1, edgefold is faster."""
    seconds = [x for name, x in peer_seconds(cell).items() if peer in (None, name)]
    return min(seconds) / float(cell["edgefold"]["seconds"]) if seconds else None


def mean_ratio(cells: Sequence[Json], peer: str | None = None) -> float | None:
    ratios = [value for cell in cells if (value := ratio(cell, peer))]
    return statistics.geometric_mean(ratios) if ratios else None


def against_named_peers(report: Json) -> list[str]:
    """A line for each peer that --peers named, with the mean of the ratios to it."""
    cells = report["cells"]
    return [
        printable(
            f"Against {peer} alone: {mean:.2f}x, over "
            f"{sum(peer in peer_seconds(cell) for cell in cells)} cells"
        )
        for peer in report.get("named_peers", ())
        if (mean := mean_ratio(cells, peer))
    ]


def task(cell: Mapping[str, Any]) -> str:
    return str(cell.get("op") or cell.get("kind") or cell.get("model") or "")


def shape(cell: Mapping[str, Any]) -> str:
    if "operands" in cell:
        return str(cell["operands"])
    if cell.get("heads", 1) > 1 or "kind" in cell:
        return f"{cell['heads']}x{cell['width']}"
    return f"width {cell['width']}" if "width" in cell else ""


def variant(cell: Mapping[str, Any]) -> str:
    """Names the pass, and the type and edge order if they are not the defaults."""
    keys = ("pass", "dtype", "edge_order")
    return " ".join(cell[k] for k in keys if cell.get(k, LABELS[k]) != LABELS[k])


def label(cell: Mapping[str, Any]) -> str:
    parts = (cell["graph"], task(cell), shape(cell), variant(cell))
    return printable(" ".join(filter(None, parts)))


def printable(text: str) -> str:
    """Escapes control characters, which a file's name could send to the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def groups(cells: Sequence[Json], key: str) -> dict[str, list[Json]]:
    """Groups the cells by `key`, which is a label or "shape"."""
    grouped: dict[str, list[Json]] = {}
    for cell in cells:
        if name := shape(cell) if key == "shape" else cell.get(key):
            grouped.setdefault(name, []).append(cell)
    return grouped


def summarize(cells: Sequence[Json]) -> Json:
    """Returns the geometric means and the worst cell, among the cells with a ratio."""
    rated = [cell for cell in cells if ratio(cell)]
    if not rated:
        return {"geometric_means": None, "worst_cell": None}
    means: Json = {"cells": len(rated), "overall": mean_ratio(rated)}
    for key in ("pass", "op", "kind", "model", "shape", "graph"):
        if grouped := groups(rated, key):
            means[f"by_{key}"] = {name: mean_ratio(x) for name, x in grouped.items()}
    worst = min(rated, key=lambda cell: ratio(cell) or 0.0)
    return {"geometric_means": means, "worst_cell": worst}
