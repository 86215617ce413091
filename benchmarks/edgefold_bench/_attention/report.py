"""The times of the attention suite, as JSON and as text."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from .contenders import PACKAGES
from .suite import Shape


@dataclass
class PeerTimes:
    """What became of one peer in one cell."""

    seconds_by_form: dict[str, float] = field(default_factory=dict)
    rounds: int = 0  # 1 if its checked run was too slow to be worth repeating
    sample_seconds_by_form: dict[str, float] = field(default_factory=dict)
    failed_forms: dict[str, str] = field(default_factory=dict)
    not_run: str | None = None  # why it has no time

    @property
    def seconds(self) -> float | None:
        return min(self.seconds_by_form.values(), default=None)


@dataclass(frozen=True)
class Cell:
    graph: str
    kind: str
    shape: Shape
    rounds: int
    seconds: float
    first_call_seconds: float
    peers: dict[str, PeerTimes]

    @property
    def name(self) -> str:
        return f"{self.graph} {self.kind} {self.shape}"

    @property
    def ratio(self) -> float | None:
        """The faster peer's time over ours."""
        times = [peer.seconds for peer in self.peers.values() if peer.seconds]
        return min(times) / self.seconds if times else None

    def to_json(self) -> dict[str, Any]:
        return {
            "graph": self.graph,
            "kind": self.kind,
            **self.shape._asdict(),
            "rounds": self.rounds,
            "edgefold": {
                "seconds": self.seconds,
                "first_call_seconds": self.first_call_seconds,
            },
            "peers": {
                name: {"seconds": peer.seconds, **asdict(peer)}
                for name, peer in self.peers.items()
            },
            "ratio": self.ratio,
        }


def summarize(cells: Sequence[Cell]) -> dict[str, Any]:
    """The geometric means and the worst cell, of those that have a ratio."""
    rated = [(cell, cell.ratio) for cell in cells if cell.ratio]
    if not rated:
        return {"geometric_means": None, "worst_cell": None}
    means: dict[str, Any] = {"overall": statistics.geometric_mean(r for _, r in rated)}
    for key in ("kind", "shape", "graph"):
        groups: dict[str, list[float]] = {}
        for cell, ratio in rated:
            groups.setdefault(str(getattr(cell, key)), []).append(ratio)
        means[f"by_{key}"] = {
            name: statistics.geometric_mean(ratios) for name, ratios in groups.items()
        }
    worst, _ = min(rated, key=lambda pair: pair[1])
    return {"geometric_means": means, "worst_cell": worst.to_json()}


def heading(name: str, graph: dict[str, Any]) -> str:
    prepared = graph["preparation_seconds"].items()
    return (
        f"\n{name}: {graph['num_nodes']:,} nodes, {graph['num_edges']:,} edges\n"
        f"Prepared in: {', '.join(f'{who} {s * 1e3:.0f} ms' for who, s in prepared)}\n"
        + _columns("kind", "shape", *(f"{n} ms" for n in ("edgefold", *PACKAGES)))
        + _columns("ratio", "rounds")
    )


def row(cell: Cell) -> str:
    peers = [cell.peers.get(name, PeerTimes()) for name in PACKAGES]
    times = [
        f"{'~' * (p.rounds == 1)}{p.seconds * 1e3:.2f}" if p.seconds else "-"
        for p in peers
    ]
    ratio = f"{cell.ratio:.2f}x" if cell.ratio else "-"
    ours = f"{cell.seconds * 1e3:.2f}"
    return _columns(cell.kind, cell.shape, ours, *times, ratio, cell.rounds)


def summary(cells: Sequence[Cell]) -> str:
    totals, lines = summarize(cells), [""]
    means, worst = totals["geometric_means"], totals["worst_cell"]
    if means:
        count = sum(cell.ratio is not None for cell in cells)
        lines.append(
            f"Geometric mean of {count} of {len(cells)} cells: {means['overall']:.2f}x"
        )
        for key in ("by_kind", "by_shape", "by_graph"):
            lines.append(
                "  " + ", ".join(f"{k} {r:.2f}x" for k, r in means[key].items())
            )
        lines.append(
            "Worst cell: {ratio:.2f}x, {graph} {kind} {heads}x{width}".format(**worst)
        )
    else:
        lines.append("No peer ran, so there is no ratio.")
    for cell in cells:
        for name, peer in cell.peers.items():
            if peer.not_run:
                lines.append(f"Not run: {name} on {cell.name}: {peer.not_run}")
            for form, why in peer.failed_forms.items():
                lines.append(f"Not timed: {name} as {form} on {cell.name}: {why}")
    return "\n".join(lines)


def _columns(*values: object) -> str:
    return "".join(f"{value!s:>12}" for value in values)
