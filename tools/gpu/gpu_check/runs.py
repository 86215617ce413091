"""The runs that the check's benchmark makes, and the results that they leave.

A run times one op at one shape on one graph. Runs are this small so that a wrong result
or a crash costs only a cell or two.
"""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from edgefold_bench import _suite

from .journal import Entry

PEERS = ("cusparse", "torch-csr", "pyg", "pyg-compiled")
# workloads.py times these, with their shapes. edgefold-bench times the other ops.
WORKLOADS = {
    "fold": ("gated", "gatv2_edge", "pna", "edgeconv"),
    "model": ("gat",),
    "minibatch": ("mean",),
}
SUMS = ("copy_u_sum", "u_mul_e_sum")
HALF_SUM = "copy_u_sum:bfloat16"
_GRAPHS = ("powerlaw-sparse", "powerlaw-dense")


@dataclasses.dataclass(frozen=True)
class Run:
    op: str
    graph: str
    shape: str

    @property
    def name(self) -> str:
        return f"{self.op} {self.graph} {self.shape}"

    @property
    def compiles(self) -> bool:
        return self.op in ("copy_u_max", *_suite.ATTENTIONS, *WORKLOADS)

    def arguments(self) -> list[str]:
        if self.op in _suite.ATTENTIONS:
            selection = ["attention", "--kinds", self.op, "--shapes", self.shape]
        else:
            op, _, dtype = self.op.partition(":")
            selection = ["--ops", op, "--widths", self.shape]
            selection += ["--dtypes", dtype or "float32"]
        return [*selection, "--graphs", self.graph]


def cells_in(op: str) -> int:
    return 1 if op in WORKLOADS else len(_suite.PASSES)


def planned(device: str) -> list[Run]:
    """Every op comes once before any comes again, in case the time runs out.

    A rehearsal only has to show that the code runs, so it takes one small graph.
    """
    shapes: dict[str, Sequence[object]] = {
        **dict.fromkeys(SUMS, (128, 16, 47, 256)),
        **dict.fromkeys(("copy_u_max", "u_dot_v", HALF_SUM), (128, 16)),
        **dict.fromkeys(_suite.ATTENTIONS, _suite.SHAPES),
        **WORKLOADS,
    }
    return [
        Run(op, graph, str(own[turn]))
        for turn in range(max(map(len, shapes.values())))
        for graph in ([_suite.QUICK_GRAPH] if device == "cpu" else _GRAPHS)
        for op, own in shapes.items()
        if turn < len(own)
    ]


def results_path(logs: Path, name: str) -> Path:
    return logs / f"benchmark-{name.replace(' ', '-').replace(':', '-')}.json"


def with_results(entries: Iterable[Entry], logs: Path) -> list[Entry]:
    """Attaches each run's JSON, which holds its finished cells even if it was killed."""
    return [
        dataclasses.replace(entry, data=json.loads(path.read_text()))
        if (path := results_path(logs, entry.name)).exists()
        else entry
        for entry in entries
    ]
