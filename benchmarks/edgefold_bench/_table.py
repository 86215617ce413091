"""The text of a run. Each row is printed as its cell finishes, so it shows progress."""

from collections.abc import Sequence

from . import _results
from ._results import Json, label, printable

_ROW = "{:>8}  {:<17}  {:>10}  {:<16}  {:>11}  {:>10}  {:>7}  {:>5}  {}"


def run_heading(report: Json) -> str:
    hardware = report["hardware"]
    versions = ", ".join(f"{name} {x}" for name, x in report["versions"].items())
    lines = [
        versions + " (PyTorch has MKL)" * report["torch_has_mkl"],
        (
            f"{hardware.get('gpu', hardware['cpu'])} ({report['simd']}), "
            f"threads: {report['threads']}, edgefold called from {report['framework']}"
        ),
        "Times are medians; ~ marks one or two runs. ratio = fastest peer / edgefold.",
        "? marks a cell whose times were noisy, and which was timed again.",
    ]
    if bandwidth := report.get("bytes_per_second"):
        lines.append(
            "limit = the time to move a cell's arrays once, at the "
            f"{bandwidth / 1e9:.1f} GB/s just measured, over edgefold's."
        )
    return "\n".join([*lines, *_left_out(report, "Skipping")])


def graph_heading(name: str, graph: Json) -> str:
    lines = [
        (
            f"\n{printable(name)}: {graph['num_nodes']:,} nodes, {graph['num_edges']:,} "
            f"edges, largest degree {graph['max_in_degree']:,} in and "
            f"{graph['max_out_degree']:,} out"
        )
    ]
    prepared = [
        f"{who} {_ms(sum(steps.values()) if isinstance(steps, dict) else steps)}"
        for who, steps in graph.get("preparation_seconds", {}).items()
    ]
    if prepared:
        lines.append(f"  one-off preparation, in ms: {', '.join(prepared)}")
    columns = ("shape", "pass", "edgefold ms", "peer ms", "ratio", "limit")
    return "\n".join([*lines, _ROW.format("cell", "task", *columns, "fastest peer")])


def row(cell: Json, number: int, total: int, named_peers: Sequence[str] = ()) -> str:
    name = cell["fastest_peer"]
    peer = cell["peers"].get(name)
    note = f"{name}: {peer['form']}" if peer else "none ran"
    if peer and "peak_bytes" in peer:
        ours, theirs = (x["peak_bytes"] / 1e6 for x in (cell["edgefold"], peer))
        note += f"; memory {ours:,.0f} MB against {theirs:,.0f}"
    if "device_seconds" in cell["edgefold"]:
        both = filter(None, (cell["edgefold"], peer))
        kernels = " against ".join(_ms(x["device_seconds"]) for x in both)
        note += f"; kernels alone {kernels} ms"
    for other in named_peers:
        if other != name and (value := _results.ratio(cell, other)):
            note += f"; {value:.2f}x {other}"
    return _ROW.format(
        f"{number}/{total}",
        _results.task(cell),
        _results.shape(cell),
        _results.variant(cell),
        "~" * (cell["rounds"] == 1) + _ms(cell["edgefold"]["seconds"]),
        "~" * (peer["rounds"] == 1) + _ms(peer["seconds"]) if peer else "-",
        "?" * cell.get("noisy", False) + f"{cell['ratio']:.2f}x" if peer else "-",
        f"{cell['share_of_limit']:.0%}" if "share_of_limit" in cell else "-",
        note,
    )


def summary(report: Json) -> str:
    lines, cells = [""], report["cells"]
    if means := report["geometric_means"]:
        lines.append(
            f"Geometric mean of {means['cells']} of {len(cells)} cells: "
            f"{means['overall']:.2f}x"
        )
        for group in means.values():
            if isinstance(group, dict) and len(group) > 1:
                ratios = (f"{printable(name)} {x:.2f}x" for name, x in group.items())
                lines.append("  " + ", ".join(ratios))
        worst = report["worst_cell"]
        lines.append(f"Worst cell: {worst['ratio']:.2f}x, {label(worst)}")
        lines += _results.against_named_peers(report)
        if noisy := sum(cell.get("noisy", False) for cell in cells):
            lines.append(f"Noisy cells, which were timed again: {noisy}")
    else:
        lines.append("No peer ran, so there is no ratio.")
    return "\n".join([*lines, *absences(cells), *_left_out(report, "Not run:")])


def absences(cells: list[Json]) -> list[str]:
    """Returns one line for each reason that a peer or a form was not timed."""
    places: dict[tuple[str, str, str], list[str]] = {}
    for cell in cells:
        for name, peer in cell["peers"].items():
            for form, why in (peer["failed_forms"] | peer["oversized_forms"]).items():
                place = f"as {form} on {label(cell)}"
                places.setdefault(("Not timed", name, why), []).append(place)
            if why := peer["not_run"]:
                places.setdefault(("Not run", name, why), []).append(
                    f"on {label(cell)}"
                )
    return [
        f"{what}: {name} {first}{f' and {len(more)} more' if more else ''}: {why}"
        for (what, name, why), (first, *more) in places.items()
    ]


def _left_out(report: Json, prefix: str) -> list[str]:
    reasons = (
        report["missing_peers"] | report["skipped_graphs"] | report["skipped_cells"]
    )
    return [printable(f"{prefix} {name}: {why}") for name, why in reasons.items()]


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:.{4 if seconds < 1e-4 else 3 if seconds < 1 else 0}f}"
