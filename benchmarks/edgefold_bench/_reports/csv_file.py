"""A row for each cell, for a spreadsheet."""

import csv
from collections.abc import Sequence
from pathlib import Path

from .._results import LABELS, Json, fastest_peer, peer_seconds, printable, ratio

_FORMULA_STARTS = ("=", "+", "-", "@")


def write(path: Path, reports: Sequence[Json]) -> None:
    rows = [_row(report, cell) for report in reports for cell in report["cells"]]
    names = dict.fromkeys(
        ["benchmark", "graph", *(name for row in rows for name in row)]
    )
    # Excel needs a byte-order mark to read text that is not ASCII as UTF-8.
    is_ascii = all(str(value).isascii() for row in rows for value in row.values())
    with path.open(
        "w", encoding="utf-8" if is_ascii else "utf-8-sig", newline=""
    ) as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, names))
        writer.writerows([_as_text(row.get(name)) for name in names] for row in rows)


def _row(report: Json, cell: Json) -> Json:
    peer = fastest_peer(cell)
    row = {
        "benchmark": report["benchmark"],
        **{key: cell[key] for key in LABELS if key in cell},
        **{key: report.get(key) for key in ("framework", "device", "threads", "simd")},
        "edgefold_seconds": cell["edgefold"]["seconds"],
        "fastest_peer": peer,
        "ratio": ratio(cell),
        "share_of_limit": cell.get("share_of_limit"),
    }
    seconds = peer_seconds(cell)
    row |= {f"{name}_seconds": seconds.get(name) for name in cell["peers"]}
    for name, times in {"edgefold": cell["edgefold"], **cell["peers"]}.items():
        for key in ("peak_bytes", "device_seconds"):
            if key in times:
                row[f"{name}_{key}"] = times[key]
    return row | {"noisy": cell.get("noisy") is True}


def _as_text(value: object) -> object:
    """A spreadsheet would run a graph's name that looks like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text
