"""Matrix Market's coordinate format: the entry (u, v) is the edge u - 1 -> v - 1.

The rows are read as an edge list's are, so this needs no SciPy and errors have a line.
"""

import re
from contextlib import suppress

from .fields import SPACES, parse_id, split
from .lines import Lines, is_blank, is_comment
from .listing import Listing, Request, listed_both_ways
from .rows import RowReader, Table

_BANNER = re.compile(r'\s*"?%+\s*MatrixMarket\s+(matrix|vector)\b', re.IGNORECASE)
_COMMENTED_SIZE = re.compile(r"\s*%+\s*\d+\s+\d+\s+\d+\s*")
_VALUE_COLUMNS = {
    "pattern": 0,
    "real": 1,
    "double": 1,
    "integer": 1,
    "unsigned-integer": 1,
    "complex": 2,
}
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
    if (commented := _commented_size(lines, rows)) is not None:
        lines.head[commented] = lines.head[commented].lstrip("% \t")
        rows.insert(0, commented)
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
    counts = request.limits or (num_rows, num_columns)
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
    if symmetric and (twice := listed_both_ways(src, dst)):
        u, v = twice[0] + 1, twice[1] + 1
        raise ValueError(
            f"it is declared symmetric, but lists both '{u} {v}' and '{v} {u}'; keep one "
            "triangle, or declare it general"
        )
    declared = range(1, num_rows + 1), range(1, num_columns + 1)
    return Listing(src, dst, counts, symmetric, num_rows != num_columns, 1, declared)


def _commented_size(lines: Lines, rows: list[int]) -> int | None:
    """Finds a size line that is written as a comment, unless the first row is one."""
    above = lines.head[: rows[0] if rows else None]
    comments = [i for i, line in enumerate(above) if _COMMENTED_SIZE.fullmatch(line)]
    if not comments:
        return None
    table = [split(lines.head[i], SPACES) for i in rows]
    with suppress(ValueError, IndexError):
        num_rows, num_columns, entries = map(parse_id, table[0])
        ends = [(parse_id(row[0]), parse_id(row[1])) for row in table[1:]]
        if all(u <= num_rows and v <= num_columns for u, v in ends) and (
            entries == len(ends) if lines.head_is_all else entries >= len(ends)
        ):
            return None
    return comments[-1]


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
