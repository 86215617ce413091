"""What a run found, and its JSON form."""

import statistics
from dataclasses import dataclass, field
from typing import Any

FORMAT_VERSION = 1


@dataclass(frozen=True)
class PeerTimes:
    """One peer in one cell."""

    name: str
    seconds_by_form: dict[str, float]  # medians of the forms that passed the pilot
    dropped_forms: list[str]  # right, but plainly slower in the pilot
    failed_forms: dict[str, str]  # why each raised or gave a wrong result

    @property
    def form(self) -> str | None:
        """The fastest form, if any ran."""
        times = self.seconds_by_form
        return min(times, key=times.__getitem__, default=None)

    @property
    def seconds(self) -> float | None:
        return min(self.seconds_by_form.values(), default=None)


@dataclass(frozen=True)
class Cell:
    graph: str
    op: str
    width: int
    pass_name: str
    rounds: int
    seconds: float  # edgefold's median
    first_call_seconds: float  # shows any preparation that this op or width set off
    peer: PeerTimes

    @property
    def label(self) -> str:
        return f"{self.graph} {self.op} width {self.width} {self.pass_name}"

    @property
    def ratio(self) -> float | None:
        """The peer's time over ours: above 1, edgefold is faster."""
        return None if self.peer.seconds is None else self.peer.seconds / self.seconds

    def to_json(self) -> dict[str, Any]:
        return {
            **self.key_json(),
            "dtype": "float32",
            "rounds": self.rounds,
            "edgefold": {
                "seconds": self.seconds,
                "first_call_seconds": self.first_call_seconds,
            },
            "peers": {
                self.peer.name: {
                    "seconds": self.peer.seconds,
                    "form": self.peer.form,
                    "seconds_by_form": self.peer.seconds_by_form,
                    "dropped_forms": self.peer.dropped_forms,
                    "failed_forms": self.peer.failed_forms,
                }
            },
        }

    def key_json(self) -> dict[str, Any]:
        return {
            "graph": self.graph,
            "op": self.op,
            "width": self.width,
            "pass": self.pass_name,
            "ratio": self.ratio,
        }


@dataclass
class Results:
    environment: dict[str, Any]
    graphs: dict[str, dict[str, Any]] = field(default_factory=dict)
    skipped_graphs: dict[str, str] = field(default_factory=dict)  # name -> why
    cells: list[Cell] = field(default_factory=list)

    def geometric_means(self) -> dict[str, Any] | None:
        """Of the ratios: overall, by pass and by op. None if no cell has a ratio."""
        ratios: list[float] = []
        by_pass: dict[str, list[float]] = {}
        by_op: dict[str, list[float]] = {}
        for cell in self.cells:
            if cell.ratio is not None:
                ratios.append(cell.ratio)
                by_pass.setdefault(cell.pass_name, []).append(cell.ratio)
                by_op.setdefault(cell.op, []).append(cell.ratio)
        if not ratios:
            return None
        mean = statistics.geometric_mean
        return {
            "cells": len(ratios),
            "overall": mean(ratios),
            "by_pass": {name: mean(group) for name, group in by_pass.items()},
            "by_op": {name: mean(group) for name, group in by_op.items()},
        }

    def worst_cell(self) -> Cell | None:
        compared = [cell for cell in self.cells if cell.ratio is not None]
        return min(compared, key=lambda cell: cell.ratio or 0.0, default=None)

    def to_json(self) -> dict[str, Any]:
        worst = self.worst_cell()
        return {
            "format_version": FORMAT_VERSION,
            **self.environment,
            "graphs": self.graphs,
            "skipped_graphs": self.skipped_graphs,
            "cells": [cell.to_json() for cell in self.cells],
            "geometric_means": self.geometric_means(),
            "worst_cell": worst.key_json() if worst else None,
        }
