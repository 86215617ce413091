"""Writes a run's JSON atomically, and reads it back."""

import json
import os
from pathlib import Path
from typing import Any

from .._results import FORMAT_VERSION, LABELS, Json

# Times must lie between these seconds, so that no ratio of them overflows.
_SHORTEST, _LONGEST = 1e-12, 1e12


class BadResultsError(Exception):
    """A file is not one that this version of edgefold-bench can read."""


def can_be_rewritten(path: Path) -> bool:
    """False for a pipe or a device, and where no second file can be put beside it."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        return False
    return os.access(path.parent, os.W_OK)


def write(path: Path, report: Json, indent: int | None = 2) -> None:
    text = json.dumps(report, indent=indent) + "\n"
    if not can_be_rewritten(path):
        path.write_text(text)
        return
    draft = path.with_name(f".edgefold-bench-{os.getpid()}.json")
    try:
        draft.write_text(text)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path) -> Json:
    try:
        report = json.loads(path.read_bytes())
    except OSError as error:
        raise BadResultsError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise BadResultsError(f"{path} is not JSON: {error}") from None
    if not isinstance(report, dict) or "format_version" not in report:
        raise BadResultsError(f"{path} was not written by edgefold-bench --json")
    if report["format_version"] != FORMAT_VERSION:
        raise BadResultsError(
            f"{path} has format version {report['format_version']!r}, but this "
            f"edgefold-bench reads version {FORMAT_VERSION}; upgrade edgefold"
        )
    # The first files of the standard suite did not name it.
    report = {"benchmark": "kernels", "cells": [], **report}
    if not isinstance(report["benchmark"], str):
        raise BadResultsError(f"{path}: its benchmark is not a name")
    if not isinstance(report["cells"], list):
        raise BadResultsError(f"{path}: its cells are not a list")
    for number, cell in enumerate(report["cells"], 1):
        if not _is_cell(cell):
            raise BadResultsError(
                f"{path}: cell {number} lacks its labels or its times"
            )
    return report


def _is_cell(cell: Any) -> bool:
    try:
        peers = [peer["seconds"] for peer in cell["peers"].values()]
        times = [cell["edgefold"]["seconds"], *(x for x in peers if x is not None)]
        return (
            all(_SHORTEST < seconds < _LONGEST for seconds in times)
            and "graph" in cell
            and ("heads" not in cell or "width" in cell)
            and all(
                isinstance(cell[key], int if key in ("heads", "width") else str)
                for key in LABELS.keys() & cell.keys()
            )
        )
    except (KeyError, TypeError, AttributeError):
        return False
