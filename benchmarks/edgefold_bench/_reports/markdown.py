"""A run's figures as Markdown tables."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence

from .. import _results
from .._results import Json, groups, label, mean_ratio, printable, ratio


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_line(header), "|" + "---|" * len(header), *map(_line, rows)]
    return "\n".join(lines)


def section(name: str, report: Json) -> str:
    parts = [f"### {_escaped(name)}", _escaped(_setting(report))]
    cells = report["cells"]
    if "added_bytes" in report:
        rows = ([who, f"{x / 1e6:,.0f}"] for who, x in report["added_bytes"].items())
        parts.append(table(["Framework", "Added MB"], rows))
    elif any("peak_bytes" in cell["edgefold"] for cell in cells) or len(cells) < 4:
        parts.append(_every_cell(cells))
    elif cells:
        parts += [_means(cells), _escaped(_extremes(cells))]
    parts += map(_escaped, _results.against_named_peers(report))
    if noisy := [label(cell) for cell in cells if cell.get("noisy")]:
        parts.append(_escaped(f"Noisy, and so timed twice: {'; '.join(noisy)}."))
    if attentions := report.get("attention_cells"):
        parts.append(_every_cell(attentions))
    if cases := report.get("memory_cases"):
        extras = ([x["case"], f"{x['extra_bytes'] / 1e6:,.0f}"] for x in cases)
        parts.append(table(["Message", "Added MB, beyond its gradients"], extras))
    return "\n\n".join(parts)


def _setting(report: Json) -> str:
    hardware = report.get("hardware", {})
    versions = ", ".join(f"{k} {x}" for k, x in report.get("versions", {}).items() if x)
    text = (
        f"{hardware.get('gpu', hardware.get('cpu'))} ({report.get('simd')}), "
        f"threads: {report.get('threads')}; {versions}."
    )
    if missing := report.get("missing_peers"):
        text += f" Not run: {', '.join(missing)}."
    return text + " The run did not finish." * (report.get("complete") is False)


def _means(cells: list[Json]) -> str:
    columns = groups(cells, "pass") or {"Ratio": cells}
    has_limit = all("share_of_limit" in cell for cell in cells)
    rows = {"All": cells}
    for key in ("op", "kind", "model", "shape", "graph"):
        if len(grouped := groups(cells, key)) > 1:
            rows |= grouped

    def figures(members: list[Json]) -> list[str]:
        by_pass = groups(members, "pass") or {"Ratio": members}
        means = [_number(mean_ratio(by_pass.get(name, []))) for name in columns]
        if has_limit:
            share = statistics.geometric_mean(x["share_of_limit"] for x in members)
            means.append(f"{share:.0%}")
        return means

    header = ["", *columns, *["Share of the limit"] * has_limit]
    return table(header, ([name, *figures(members)] for name, members in rows.items()))


def _extremes(cells: list[Json]) -> str:
    rated = sorted((value, label(cell)) for cell in cells if (value := ratio(cell)))
    if not rated:
        return "No peer ran."
    wins = Counter(filter(None, map(_results.fastest_peer, cells))).most_common()
    losing = [f"{name} ({value:.2f})" for value, name in rated if value < 1]
    worst = f"No cell loses; the worst is {rated[0][1]} ({rated[0][0]:.2f})."
    return (
        f"The fastest peer, of {len(rated)} cells: "
        f"{', '.join(f'{peer} in {count}' for peer, count in wins)}. "
        + (f"Losing cells: {'; '.join(losing)}." if losing else worst)
    )


def _every_cell(cells: list[Json]) -> str:
    def figures(cell: Json) -> list[str]:
        name = _results.fastest_peer(cell)
        both = cell["edgefold"], cell["peers"].get(name, {})
        times = [f"{x['seconds'] * 1e3:.4g}" if x else "-" for x in both]
        peaks = [
            f"{x['peak_bytes'] / 1e6:,.0f}" if "peak_bytes" in x else "-" for x in both
        ]
        return [label(cell), name or "-", *times, _number(ratio(cell)), *peaks]

    header = [
        "",
        "Peer",
        "edgefold, ms",
        "Peer, ms",
        "Ratio",
        "edgefold, MB",
        "Peer, MB",
    ]
    count = 7 if any("peak_bytes" in cell["edgefold"] for cell in cells) else 5
    return table(header[:count], (figures(cell)[:count] for cell in cells))


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _line(values: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escaped, values))} |"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*<>|&\[\]]|\b_|_\b)", r"\\\1", printable(text))
