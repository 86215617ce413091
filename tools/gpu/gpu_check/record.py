"""The record of a run on a GPU. `edgefold-bench report` can read its cells."""

import collections
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edgefold_bench._results import FORMAT_VERSION

from . import goals
from .journal import MACHINE, Entry

PATH = "benchmarks/results/gpu.json"

Parts = Mapping[str, Sequence[Entry]]


def machine_of(parts: Parts) -> dict[str, Any]:
    found = [e.data for e in parts.get("benchmark", []) if e.name == MACHINE and e.data]
    return dict(found[0]) if found else {}


def gpu_of(parts: Parts) -> str | None:
    name: str | None = machine_of(parts).get("hardware", {}).get("gpu")
    return name


def write(
    out: Path, device: str, manifest: Mapping[str, Any], parts: Parts, seconds: float
) -> Path | None:
    """Writes nothing unless the benchmark found a GPU and gave its name."""
    if device == "cpu" or not gpu_of(parts):
        return None
    everything = [entry for entries in parts.values() for entry in entries]
    failures = [entry.name for entry in everything if entry.outcome == "failed"]
    runs = parts["benchmark"]
    # Every run prepares its graph. The first run's times for that are the ones kept.
    graphs = [e.data.get("graphs", {}) for e in runs if e.data]
    content = {
        "benchmark": "gpu-check",
        "format_version": FORMAT_VERSION,
        **manifest,
        "gpu": gpu_of(parts),
        **machine_of(parts),
        "seconds": round(seconds),
        "passed": not failures,
        "outcomes": {
            name: collections.Counter(entry.outcome for entry in entries)
            for name, entries in parts.items()
        },
        "failures": failures,
        "not_reached": [e.name for e in everything if e.outcome == "not reached"],
        "skips": collections.Counter(
            entry.detail for entry in everything if entry.outcome == "skipped"
        ),
        "goals": [goals.judge(goal, runs) for goal in goals.GOALS],
        "graphs": dict(collections.ChainMap(*graphs)),
        "cells": goals.cells_of(runs),
    }
    path = out / PATH
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=1) + "\n")
    return path
