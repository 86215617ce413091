"""What a process has done so far, in a file that outlives its crash."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

MACHINE = "machine"  # This entry of the benchmark's journal describes the host.
Outcome = Literal["planned", "started", "passed", "failed", "skipped", "not reached"]


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str
    outcome: Outcome
    detail: str = ""
    data: Any = None


@dataclasses.dataclass(frozen=True)
class Journal:
    """A file with a line of JSON for each entry. A name's last entry is its state."""

    path: Path

    def write(
        self, name: str, outcome: Outcome, detail: str = "", data: Any = None
    ) -> None:
        with self.path.open("a") as file:
            # The newline leads, to end any line that a killed process left half written.
            file.write("\n" + json.dumps([name, outcome, detail, data]))

    def read(self) -> dict[str, Entry]:
        entries = {}
        for line in self.path.read_text().splitlines() if self.path.exists() else []:
            try:
                entry = Entry(*json.loads(line))
            except json.JSONDecodeError:
                continue
            entries[entry.name] = entry
        return entries

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def plan(self, names: Iterable[str]) -> set[str]:
        """Records a job's items, and returns those that no earlier process began."""
        known, names = self.read(), list(names)
        for name in names:
            if name not in known:
                self.write(name, "planned")
        return {n for n in names if n not in known or known[n].outcome == "planned"}
