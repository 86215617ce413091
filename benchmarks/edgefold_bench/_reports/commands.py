"""`edgefold-bench report` and `edgefold-bench compare`."""

import math
import statistics
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from pathlib import Path

from .. import _flags
from .._goals import parts, verdicts
from .._results import Json, printable
from . import comparison, csv_file, json_file, markdown, plot


def report(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Prints saved results as Markdown tables, and can write them as CSV and a plot."""
    parser.add_argument(
        "paths",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="a file written by --json, or a folder written by `goals`",
    )
    _flags.add_export_flags(parser)
    flags = parser.parse_args(argv)
    reports: list[Json] = []
    sections = []
    for path in flags.paths:
        files = parts.saved_in(path) if path.is_dir() else {path.stem: path}
        if not files:
            parser.error(f"{path} holds no results of `edgefold-bench goals`")
        named = {name: _read(parser, file) for name, file in files.items()}
        try:
            if path.is_dir():
                sections.append(markdown.table(verdicts.HEADER, verdicts.rows(named)))
            sections += [markdown.section(*item) for item in named.items()]
        except (
            LookupError,
            TypeError,
            AttributeError,
            ValueError,
            ArithmeticError,
        ) as error:
            parser.error(f"{path} has a damaged field: {error!r}")
        reports += named.values()
    print("\n\n".join(sections))
    if flags.csv:
        csv_file.write(flags.csv, reports)
    if flags.plot:
        plot.write(flags.plot, reports)


def compare(parser: ArgumentParser, argv: Sequence[str]) -> int:
    """Compares two files written by --json, and exits with 1 on a regression.

    A cell's time counts relative to the peers that ran in both, or as it is if none did.
    """
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    for flag, default, what in (
        ("--tolerance", 0.1, "the geometric mean"),
        ("--cell-tolerance", 0.5, "any one cell"),
    ):
        parser.add_argument(
            flag,
            type=_fraction,
            default=default,
            metavar="X",
            help=f"by what fraction {what} may be slower (default: {default})",
        )
    flags = parser.parse_args(argv)
    old, new = _read(parser, flags.old), _read(parser, flags.new)
    if old["benchmark"] != new["benchmark"]:
        parser.error(f"cannot compare {old['benchmark']!r} with {new['benchmark']!r}")
    changes, lost = comparison.changes(old, new)
    if not changes:
        parser.error("the two files have no timed cell in common")

    for difference in comparison.differences(old, new):
        print(printable(f"Note: {difference}"))
    print("The new time over the old; * marks raw times, with no peer to steady them.")
    regressed = False
    for change in sorted(changes, key=lambda change: change.slowdown):
        is_slower = change.slowdown > 1 + flags.cell_tolerance
        regressed |= is_slower
        mark, verdict = " *"[not change.by_peers], "  REGRESSION" * is_slower
        print(f"{change.slowdown:6.2f}x{mark} {change.label}{verdict}")
    for name in lost:
        print(f"Not in the new run: {name}")
    mean = statistics.geometric_mean(change.slowdown for change in changes)
    is_slower = mean > 1 + flags.tolerance
    print(
        f"Geometric mean of {len(changes)} cells: {mean:.2f}x{'  REGRESSION' * is_slower}"
    )
    return int(regressed or is_slower)


def _read(parser: ArgumentParser, path: Path) -> Json:
    try:
        return json_file.read(path)
    except json_file.BadResultsError as error:
        parser.error(printable(str(error)))


def _fraction(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"expected a fraction, as 0.1 for 10%; got {text!r}")
