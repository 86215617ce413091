"""The text of a run. Each row is printed as its cell finishes, so it shows progress."""

from typing import Any

from ._results import Cell, Results

_ROW = "{:>9}  {:<11}  {:>5}  {:<16}  {:>11}  {:>9}  {:>6}  {}"


def run_heading(environment: dict[str, Any]) -> str:
    versions = environment["versions"]
    mkl = "with" if environment["torch_has_mkl"] else "without"
    return (
        f"edgefold {versions['edgefold']} ({environment['simd']}) against the sparse CSR "
        f"of PyTorch {versions['torch']} ({mkl} MKL)\n"
        f"{environment['hardware']['cpu']}, threads: {environment['threads']}, float32\n"
        "Times are medians. ratio = peer / edgefold, so above 1 edgefold is faster."
    )


def graph_heading(name: str, graph: dict[str, Any]) -> str:
    lines = [
        (
            f"\n{name}: {graph['num_nodes']:,} nodes, {graph['num_edges']:,} edges, largest "
            f"degree {graph['max_in_degree']:,} in and {graph['max_out_degree']:,} out"
        ),
    ]
    for contender, steps in graph["preparation_seconds"].items():
        times = ", ".join(
            f"{step} {_ms(seconds)} ms" for step, seconds in steps.items()
        )
        lines.append(f"  one-off preparation, {contender}: {times}")
    columns = ("op", "width", "pass", "edgefold ms", "peer ms", "ratio", "peer's form")
    return "\n".join([*lines, _ROW.format("cell", *columns)])


def row(cell: Cell, number: int, total: int) -> str:
    return _ROW.format(
        f"{number}/{total}",
        cell.op,
        cell.width,
        cell.pass_name,
        _ms(cell.seconds),
        _ms(cell.peer.seconds),
        "-" if cell.ratio is None else f"{cell.ratio:.2f}x",
        cell.peer.form or "none ran",
    )


def summary(results: Results) -> str:
    lines = [""]
    means, worst = results.geometric_means(), results.worst_cell()
    if means and worst:
        lines.append(f"Geometric mean of the ratio over {means['cells']} cells")
        groups = {"overall": means["overall"], **means["by_pass"], **means["by_op"]}
        lines += [f"  {name:<16}  {mean:5.2f}x" for name, mean in groups.items()]
        lines.append(f"Worst cell: {worst.ratio:.2f}x, {worst.label}")
    lines += [f"Not run: {name}: {why}" for name, why in results.skipped_graphs.items()]
    failures = {
        f"{cell.peer.name} {cell.op} as {form}": why
        for cell in results.cells
        for form, why in cell.peer.failed_forms.items()
    }
    lines += [f"Not timed: {form}: {why}" for form, why in failures.items()]
    return "\n".join(lines)


def _ms(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1e3:.3f}"
