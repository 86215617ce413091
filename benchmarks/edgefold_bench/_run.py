"""A benchmark as it runs: each cell is printed and saved as soon as it is done."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from . import _table
from ._contest import Effort
from ._environment import describe_environment, settings
from ._reference import WrongResultError
from ._reports import csv_file, json_file, plot
from ._results import FORMAT_VERSION, Json, label, summarize

_SECONDS_PER_CELL, _QUICK_SECONDS_PER_CELL, _THOROUGH_SECONDS_PER_CELL = 0.1, 0.03, 1.0


class NothingRanError(Exception):
    pass


class Run:
    def __init__(self, report: Json, flags: Namespace, total: int) -> None:
        self.report, self._flags, self._total = report, flags, total
        self.cells_done = 0
        self.has_results = False
        self._summary_is_due = True
        seconds = _THOROUGH_SECONDS_PER_CELL if flags.thorough else _SECONDS_PER_CELL
        self.effort = Effort(
            _QUICK_SECONDS_PER_CELL if flags.quick else seconds,
            flags.thorough,
            times_every_peer=bool(report["named_peers"]),
        )

    def add_graph(self, name: str, description: Mapping[str, object]) -> None:
        self.report["graphs"][name] = dict(description)
        print(_table.graph_heading(name, dict(description)), flush=True)

    def add_cell(
        self, labels: Json, measure: Callable[[], Json], field: str = "cells"
    ) -> None:
        """Only the list "cells" counts towards the geometric means."""
        try:
            cell = labels | measure()
        except WrongResultError as error:
            message = f"edgefold is wrong on {label(labels)}: {error}"
            raise WrongResultError(message) from None
        except MemoryError as error:
            self.skip(label(labels), str(error) or "it ran out of memory")
            return
        self.record(field, cell)
        self.cells_done += 1
        named = self.report["named_peers"]
        print(_table.row(cell, self.cells_done, self._total, named), flush=True)

    def record(self, field: str, entry: Json) -> None:
        """Appends to one of the report's lists, and saves the report."""
        self.report[field].append(entry)
        self.has_results = True
        if self._flags.json and json_file.can_be_rewritten(self._flags.json):
            json_file.write(self._flags.json, self._summarized(), indent=None)

    def skip(self, name: str, why: str) -> None:
        self.report["skipped_cells"][name] = why
        print(f"Skipping {name}: {why}", flush=True)

    def finish(self) -> None:
        report, flags = self._summarized(), self._flags
        if flags.json:
            json_file.write(flags.json, report)
        if flags.csv:
            csv_file.write(flags.csv, [report])
        if flags.plot:
            plot.write(flags.plot, [report])
        if self._summary_is_due:
            print(_table.summary(report), flush=True)

    def end_cells(self) -> None:
        """Prints the summary of any cells now, because other measurements follow."""
        self._summary_is_due = False
        if self.report["cells"]:
            print(_table.summary(self._summarized()), flush=True)

    def _summarized(self) -> Json:
        return self.report | summarize(self.report["cells"])


@contextmanager
def running(
    benchmark: str,
    flags: Namespace,
    total: int,
    details: Callable[[], Json] = dict,
    **fields: object,
) -> Iterator[Run]:
    """Every peer must have been imported. `details` runs with the threads set."""
    device = getattr(flags, "device", "cpu")
    with settings(flags.threads, flags.simd, device):
        report: Json = {
            "benchmark": benchmark,
            "format_version": FORMAT_VERSION,
            **describe_environment(device),
            "framework": getattr(flags, "framework", "torch"),
            "quick": flags.quick,
            "thorough": flags.thorough,
            "complete": False,
            "graphs": {},
            "skipped_graphs": {},
            "skipped_cells": {},
            "missing_peers": {},
            "named_peers": list(getattr(flags, "named_peers", ())),
            **fields,
            **details(),
            "cells": [],
        }
        print(_table.run_heading(report), flush=True)
        run = Run(report, flags, total)
        try:
            yield run
            report["complete"] = True
        except KeyboardInterrupt:
            print(f"\nStopped after {run.cells_done} cells", file=sys.stderr)
            raise
        finally:
            if report["complete"] or run.has_results:
                run.finish()
        if report["skipped_cells"] and not run.has_results:
            raise NothingRanError("every cell was skipped")
