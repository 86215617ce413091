"""The runs of edgefold-bench that the check makes, and the results that they leave.

A run times one op at one shape on one graph, in both passes. Runs are this small so
that a wrong result or a crash costs only two cells.
"""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path

from edgefold_bench import _suite

from .journal import Entry

PEERS = ("cusparse", "torch-csr", "pyg")
CELLS_PER_RUN = len(_suite.PASSES)
_GRAPHS = ("powerlaw-sparse", "powerlaw-dense")


@dataclasses.dataclass(frozen=True)
class Run:
    op: str
    graph: str
    shape: str

    @property
    def name(self) -> str:
        return f"{self.op} {self.graph} {self.shape}"

    def arguments(self) -> list[str]:
        if self.op in _suite.ATTENTIONS:
            selection = ["attention", "--kinds", self.op, "--shapes", self.shape]
        else:
            selection = ["--ops", self.op, "--widths", self.shape]
        return [*selection, "--graphs", self.graph]


def planned(device: str) -> list[Run]:
    """A rehearsal only has to show that the code runs, so it takes one small graph."""
    return [
        Run(op, graph, str(shape))
        for graph in ([_suite.QUICK_GRAPH] if device == "cpu" else _GRAPHS)
        for op in (*_suite.MAIN_OPS, *_suite.ATTENTIONS)
        for shape in (_suite.SHAPES if op in _suite.ATTENTIONS else _suite.WIDTHS)
    ]


def results_path(logs: Path, name: str) -> Path:
    return logs / f"benchmark-{name.replace(' ', '-')}.json"


def with_results(entries: Iterable[Entry], logs: Path) -> list[Entry]:
    """Attaches each run's JSON, which holds its finished cells even if it was killed."""
    return [
        dataclasses.replace(entry, data=json.loads(path.read_text()))
        if (path := results_path(logs, entry.name)).exists()
        else entry
        for entry in entries
    ]
