"""Makes the runs of the benchmark as a job, in the sense of jobs.py.

The runs share one process, because importing PyTorch takes longer than most of them.
"""

import argparse
import contextlib
import importlib.metadata
import io
import json
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import edgefold as ef
from edgefold_bench import _cli
from edgefold_bench._environment import describe_environment
from edgefold_bench._gpu.clock import is_device_usable
from edgefold_bench._gpu.contest import BrokenDeviceError

from . import runs, workloads
from .journal import MACHINE, Journal

_PACKAGES = ("jax", "torch-geometric", "nvidia-cusparse", "cupy")


def _machine(device: str) -> dict[str, Any]:
    """Adds the versions of the packages that only the tests, or later runs, import."""
    machine = describe_environment(device)
    for package in importlib.metadata.distributions():
        name = str(package.name).lower().replace("_", "-")
        if name.startswith(_PACKAGES):
            machine["versions"][name] = package.version
    return machine | {"build": ef.build_info()}


def _make(run: runs.Run, device: str, peers: list[str], path: Path) -> int:
    """Writes the run's results to `path`, and returns an exit status."""
    if run.op in runs.WORKLOADS:
        cells = [workloads.measure(run, device)]
        path.write_text(
            json.dumps({"missing_peers": {}, "skipped_cells": {}, "cells": cells})
        )
        return 0
    arguments = [*run.arguments(), "--device", device, "--json", str(path)]
    arguments += [
        "--peers",
        ",".join(peers) or "none",
        *["--quick"] * (device == "cpu"),
    ]
    return _cli.main(arguments)


def _failures(run: runs.Run, device: str, journal: Journal) -> Iterator[str]:
    """Makes the run, and yields each reason why it does not count as passed."""
    # A peer that broke the device would do so again at each shape of this op.
    titles = {peer: f"{peer}'s forms for {run.op}" for peer in runs.PEERS}
    peers = [peer for peer in runs.PEERS if titles[peer] not in journal.read()]
    for peer in sorted({*runs.PEERS} - {*peers}):
        yield f"{peer} was left out, because it broke the device in an earlier run"
    path = runs.results_path(journal.path.parent, run.name)
    errors = io.StringIO()
    try:
        with contextlib.redirect_stderr(errors):
            status = _make(run, device, peers, path)
    except SystemExit:  # The benchmark refused its flags, and has said why.
        status = 2
    except Exception as error:  # noqa: BLE001 (it is reported, and other runs go on)
        if isinstance(error, BrokenDeviceError):
            journal.write(titles[error.peer], "failed", str(error))
        yield traceback.format_exc()
        return
    finally:
        sys.stderr.write(errors.getvalue())
    if status:
        yield errors.getvalue() or f"edgefold-bench ended with status {status}"
        return

    results = json.loads(path.read_text())
    for peer, why in results["missing_peers"].items():
        if device == "cpu":
            journal.write(
                f"the peer {peer}", "skipped", f"{peer} in a rehearsal: {why}"
            )
        else:
            yield f"{peer} did not run: {why}"
    yield from (
        f"skipped {cell}: {why}" for cell, why in results["skipped_cells"].items()
    )
    # A peer that adds up in a half type may have no form that is accurate enough.
    for cell in results["cells"] if run.op != runs.HALF_SUM else ():
        for peer, times in cell["peers"].items():
            reasons = times["failed_forms"] | times["oversized_forms"]
            if reasons and times["seconds"] is None:
                yield f"{peer} has no form that works: {reasons}"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", required=True)
    parser.add_argument("--journal", type=Path, required=True)
    parser.add_argument(
        "--warm", help="I/N: only every Nth run that compiles, from the Ith"
    )
    options = parser.parse_args(arguments)
    journal, device = Journal(options.journal), options.device
    planned = runs.planned(device)
    if options.warm:
        first, step = map(int, options.warm.split("/"))
        compiling = [x for x in planned if x.compiles and x.graph == planned[0].graph]
        planned = compiling[first::step]
    waiting = journal.plan(run.name for run in planned)
    journal.write(MACHINE, "passed", data=_machine(device))
    for run in (run for run in planned if run.name in waiting):
        journal.write(run.name, "started")
        failures = "\n".join(_failures(run, device, journal))
        journal.write(run.name, "failed" if failures else "passed", failures)
        if failures and device != "cpu" and not is_device_usable():
            os._exit(1)  # A new process takes over, with a new CUDA context.


if __name__ == "__main__":
    main()
