"""Runs a job in processes of its own, and takes it up again after a crash or a hang."""

import contextlib
import dataclasses
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from .journal import MACHINE, Entry, Journal

_OUT_OF_TIME = "the end of its time budget"


@dataclasses.dataclass(frozen=True)
class Job:
    """A command that takes `--journal=PATH`, and skips the items already begun there.

    It exits with 0 or, if its journal has a failure, with 1.
    """

    name: str
    command: Sequence[str]
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)


def run(job: Job, logs: Path, deadline: float, patience: float) -> list[Entry]:
    """Returns every entry of the job, as passed, failed, skipped or not reached.

    A process is killed at `deadline`, on the monotonic clock, or once it has written
    nothing to its journal for `patience` seconds.
    """
    journal, log = Journal(logs / f"{job.name}.jsonl"), logs / f"{job.name}.log"
    journal.path.unlink(missing_ok=True)
    log.write_text("")
    while True:
        before = _count_begun(journal)
        ending = _run_once(job, journal, log, deadline, patience)
        entries = journal.read().values()
        cut_short = [entry.name for entry in entries if entry.outcome == "started"]
        waiting = [entry.name for entry in entries if entry.outcome == "planned"]
        has_failure = any(entry.outcome == "failed" for entry in entries)
        is_clean = ending == "exit status 0" or (
            ending == "exit status 1" and has_failure
        )
        if not cut_short and not (is_clean and entries):
            cut_short = [
                f"{job.name}: its process, after {_count_begun(journal)} items"
            ]
        has_advanced = _count_begun(journal) > before
        # A job that got nothing done in all its time has failed.
        has_passes = any(x.outcome == "passed" and x.name != MACHINE for x in entries)
        is_late = ending == _OUT_OF_TIME and has_passes
        for name in cut_short:
            if not is_late:
                journal.write(name, "failed", f"{_tail(log)}\n{ending}; see {log.name}")
            elif name in journal.read():
                journal.write(name, "not reached", "the time ran out while it ran")
        if not waiting or not has_advanced or time.monotonic() >= deadline:
            break
    for name in waiting:
        if time.monotonic() >= deadline:
            journal.write(name, "not reached", "the time ran out")
        else:
            journal.write(name, "failed", f"not run: {job.name} ended by {ending}")
    return list(journal.read().values())


def _count_begun(journal: Journal) -> int:
    return sum(entry.outcome != "planned" for entry in journal.read().values())


def _tail(log: Path) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-30:])


def _run_once(
    job: Job, journal: Journal, log: Path, deadline: float, patience: float
) -> str:
    """Runs one process, and returns how it ended, in words."""
    with log.open("a") as output:
        process = subprocess.Popen(
            [*job.command, f"--journal={journal.path}"],
            env={**os.environ, **job.environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    size, last_change = journal.size(), time.monotonic()
    try:
        while (status := process.poll()) is None:
            time.sleep(0.05)
            now = time.monotonic()
            if journal.size() != size:
                size, last_change = journal.size(), now
            if now >= deadline:
                return _OUT_OF_TIME
            if now - last_change >= patience:
                return f"a hang of {patience:g} s"
    finally:
        # The whole group is killed, because a child would keep the GPU busy.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        # A process that is stuck in the driver may not die.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
    if status < 0:
        return f"signal {-status} ({signal.strsignal(-status)})"
    return f"exit status {status}"
