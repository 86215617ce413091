"""What a run prints. The end matters most, since a remote shell may keep only that."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path

from edgefold_bench._results import Json, label

from . import goals
from .journal import Entry
from .record import Parts, gpu_of
from .runs import PEERS

ARCHIVE = "dist/gpu-check-logs.tar.gz"
# A missing framework fails hundreds of tests, so only this many are named for a cause.
_NAMES_SHOWN = 10
# The titles of the other ways in which edgefold is timed.
_VARIANTS = {
    "with_cusparse": "+cuSPARSE",
    "unordered_rows": "-row order",
    "separate_scratch": "-one scratch",
}


def failures(parts: Parts) -> list[Entry]:
    return [e for entries in parts.values() for e in entries if e.outcome == "failed"]


def failures_in_full(parts: Parts) -> str:
    return "".join(f"== {e.name}\n{e.detail}\n\n" for e in failures(parts))


def summary(device: str, parts: Parts, seconds: float, written: Path | None) -> str:
    runs = parts.get("benchmark", [])
    lines = [*_table(goals.cells_of(runs)), "", *_failures(parts), *_counts(parts), ""]
    if device == "cpu":
        lines += [
            "A rehearsal on the CPU, which judges no goal and says nothing of a GPU."
        ]
    elif "benchmark" in parts:
        lines += [f"GPU: {gpu_of(parts) or 'none was found'}"]
        lines += [_verdict(goal, runs) for goal in goals.GOALS]
    lines += [f"Record: {written}" if written else "No record was written."]
    if count := len(failures(parts)):
        lines += [f"FAILED: {count}, in {seconds:.0f} s; see failures.txt in {ARCHIVE}"]
    else:
        late = sum(e.outcome == "not reached" for es in parts.values() for e in es)
        lines += [
            f"No failures, in {seconds:.0f} s" + f"; {late} not reached" * bool(late)
        ]
    return "\n".join(lines)


def _table(cells: Sequence[Json]) -> Iterator[str]:
    if cells:
        titles = "".join(
            f"{name:>13}" for name in ("edgefold", *_VARIANTS.values(), *PEERS)
        )
        yield f"\n{'ms for a call':56}{titles}  ratio  on device"
    for cell in cells:
        ours = cell["edgefold"]
        contenders = [
            ours,
            *map(ours.get, _VARIANTS),
            *map(cell["peers"].get, PEERS),
        ]
        times = [found and found["seconds"] for found in contenders]
        row = "".join(f"{1e3 * t:13.3f}" if t else f"{'-':>13}" for t in times)
        ratios = [goals.ratio(cell, PEERS, c) for c in ("seconds", "device_seconds")]
        yield f"{label(cell):56}{row}" + "".join(f"{r:7.2f}" for r in ratios if r)


def _cause(entry: Entry) -> str:
    lines = entry.detail.strip().splitlines() or ["no detail"]
    # pytest marks an exception's lines with E. In a plain traceback, it is the last line.
    marked = [line[1:].strip() for line in lines if line.startswith("E ")]
    return " ".join(filter(None, marked[:4] or lines[-1:]))[:240]


def _failures(parts: Parts) -> Iterator[str]:
    by_cause = collections.defaultdict(list)
    for entry in failures(parts):
        by_cause[_cause(entry)].append(entry.name)
    for cause, names in by_cause.items():
        yield f"FAILED {len(names)}: {cause}"
        yield from (f"    {name}" for name in names[:_NAMES_SHOWN])
        if len(names) > _NAMES_SHOWN:
            yield f"    and {len(names) - _NAMES_SHOWN} more, in failures.txt"


def _counts(parts: Parts) -> Iterator[str]:
    for name, entries in parts.items():
        counts = collections.Counter[str](entry.outcome for entry in entries)
        outcomes = ("passed", "failed", "skipped", "not reached")
        yield f"{name}: " + ", ".join(f"{counts[o]} {o}" for o in outcomes)
    skips = (e.detail for es in parts.values() for e in es if e.outcome == "skipped")
    for reason, count in collections.Counter(skips).items():
        yield f"skipped {count}: {reason}"


def _verdict(goal: goals.Goal, runs: Sequence[Entry]) -> str:
    found = goals.judge(goal, runs)
    text = f"Goal {'met' if found['met'] else 'MISSED'}: {goal.text}. "
    text += f"{found['cells_measured']} of {found['cells']} cells measured"
    if found["failed_runs"]:
        text += f", with {found['failed_runs']} failed runs"
    if found["worst"]:
        name, worst = found["worst"]
        text += f", {found['cells_at_goal']} at the goal; geometric mean "
        text += f"{found['geometric_mean']:.2f}, worst {worst:.2f} ({name})"
    return text
