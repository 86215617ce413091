"""Matrix Market's coordinate format: the entry (u, v) is the edge u - 1 -> v - 1.

The rows are read as an edge list's are, so this needs no SciPy and errors have a line.
"""

import re

import numpy as np

from .fields import SPACES, parse_id, split
from .lines import Lines, is_blank, is_comment
from .listing import Ids, Listing, Request
from .rows import RowReader, Table

_BANNER = re.compile(r'\s*"?%+\s*MatrixMarket\s+(matrix|vector)\b', re.IGNORECASE)
_VALUE_COLUMNS = {"pattern": 0, "real": 1, "double": 1, "integer": 1, "complex": 2}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")


def has_banner(lines: Lines) -> bool:
    return any(map(_BANNER.match, lines.head))


def read(lines: Lines, request: Request) -> Listing:
    banner = next((i for i, line in enumerate(lines.head) if _BANNER.match(line)), None)
    if banner is None:
        raise ValueError(
            "line 1: expected '%%MatrixMarket matrix coordinate ...', which says how "
            "to read a .mtx file"
        )
    lines.skip(banner)
    values, symmetric = _parse_banner(lines.head[0], lines.number + 1)
    rows = [i for i, x in enumerate(lines.head) if not (is_comment(x) or is_blank(x))]
    if not rows:
        raise ValueError(
            f"line {lines.number + len(lines.head)}: it ends before its size"
        )
    size_line = lines.number + rows[0] + 1
    num_rows, num_columns, entries = _parse_size(lines.head[rows[0]], size_line)
    if symmetric and num_rows != num_columns:
        raise ValueError(
            f"line {size_line}: a symmetric matrix must be square, but this is "
            f"{num_rows} by {num_columns}"
        )
    counts = request.counts or (num_rows, num_columns)
    try:
        request.check_fits(max(counts), entries, symmetric)
    except ValueError as error:
        raise type(error)(f"line {size_line}: {error}") from None

    first_row = split(lines.head[rows[1]], SPACES) if rows[1:] else ["1"] * (2 + values)
    lines.skip(rows[0] + 1)
    limits = min(counts[0], num_rows), min(counts[1], num_columns)
    table = Table(SPACES, (0, 1), first_row, first_id=1)
    src, dst = RowReader(lines, table, limits, request).read()
    if len(src) != entries:
        raise ValueError(
            f"line {size_line}: it promises {entries} entries, but {len(src)} follow"
        )
    if symmetric:
        _check_one_triangle(src, dst)
    return Listing(src, dst, counts, symmetric)


def _parse_banner(line: str, number: int) -> tuple[int, bool]:
    """How many values an entry has, and whether it stands for its mirror image too."""
    words = line.lower().partition("matrixmarket")[2].strip(' \t",;').split()
    if words[:2] != ["matrix", "coordinate"]:
        raise ValueError(
            f"line {number}: expected a sparse 'matrix coordinate', but this is "
            f"{' '.join(words[:2])!r}"
        )
    if len(words) != 4 or words[2] not in _VALUE_COLUMNS or words[3] not in _SYMMETRIES:
        raise ValueError(
            f"line {number}: expected one of {', '.join(_VALUE_COLUMNS)} and then one "
            f"of {', '.join(_SYMMETRIES)}, but found {' '.join(words[2:])[:60]!r}"
        )
    return _VALUE_COLUMNS[words[2]], words[3] != "general"


def _parse_size(line: str, number: int) -> tuple[int, int, int]:
    try:
        rows, columns, entries = map(parse_id, split(line, SPACES))
    except ValueError:
        raise ValueError(
            f"line {number}: expected the numbers of rows, columns and entries, but "
            f"found {line[:60]!r}"
        ) from None
    return rows, columns, entries


def _check_one_triangle(src: Ids, dst: Ids) -> None:
    lower, upper = src > dst, src < dst
    if not (lower.any() and upper.any()):
        return
    # A complex number holds a pair of ids exactly, and NumPy can sort it.
    twice = np.intersect1d(src[lower] + 1j * dst[lower], dst[upper] + 1j * src[upper])
    if len(twice):
        u, v = int(twice[0].real) + 1, int(twice[0].imag) + 1
        raise ValueError(
            f"it is declared symmetric, but lists both '{u} {v}' and '{v} {u}'; keep one "
            "triangle, or declare it general"
        )
