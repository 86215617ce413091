"""Edge lists: titles and comments, perhaps a header, and then an edge on each line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from . import header as headers
from .fields import SPACES, is_number, parse_id, split
from .lines import Lines, is_blank, is_comment
from .listing import Listing, Request
from .rows import RowReader, Table

# A comma may be a decimal mark, and a space may be padding, so they come last.
_DELIMITERS = ("\t", ";", "|", ",", SPACES)
_MISSING = ("nan", "na", "n/a", "#n/a", "null", "none")
_SNAP_COUNT = re.compile(r"\W*Nodes:\s*(\d{1,30})(?![.,]?\d)", re.IGNORECASE)

_Numbered = list[tuple[int, str]]  # lines, with their numbers


def read(lines: Lines, request: Request) -> Listing:
    numbered = [(n, line) for n, line in enumerate(lines.head, 1) if not is_blank(line)]
    rows = [(n, line) for n, line in numbered if not is_comment(line)]
    start, table = _find_table(rows, numbered, len(lines.head) + 1)
    stated = _stated_count([line for n, line in numbered if n < start])
    request.check_fits(max(request.counts or (stated or 0,)), edges=0)
    if table is not None:
        lines.skip(start - 1)
        src, dst = RowReader(lines, table, request.counts, request).read()
    elif request.counts is None and stated is None:
        raise ValueError("it has no edges; pass num_nodes if that is as it should be")
    else:
        src = dst = np.empty(0, np.int64)
    # SNAP's header counts only the ids in use, so the largest id may exceed its count.
    count = max(stated or 0, int(max(src.max(initial=-1), dst.max(initial=-1))) + 1)
    return Listing(src, dst, request.counts or (count, count))


def _stated_count(lines: list[str]) -> int | None:
    counts = (_SNAP_COUNT.match(line) for line in lines if is_comment(line))
    return next((int(count[1]) for count in counts if count), None)


def _find_table(
    rows: _Numbered, numbered: _Numbered, end: int
) -> tuple[int, Table | None]:
    """Finds the line number of the first edge, and the layout of the rows."""
    for position, (number, line) in enumerate(rows):
        below = rows[position + 1 :]
        for delimiter in _DELIMITERS:
            row = split(line, delimiter)
            # In a table of named nodes, the last row must not pass for a header.
            ends_a_table = not below and any(
                len(split(text, delimiter)) == len(row) for _, text in rows[:position]
            )
            if not ends_a_table and _is_named_header(row, below, delimiter, number):
                return _under_header(number, row, below, delimiter, end)
            if _is_edge(row):
                if not row[0] and below and split(below[0][1], delimiter)[0]:
                    # This is pandas' default header: a blank for the index, then 0, 1.
                    return _under_header(number, row, below, delimiter, end)
                return _from_first_edge(position, rows, numbered, delimiter, end)
    if len(rows) > 1 or (rows and re.search(r"(?<!\w)\d", rows[0][1])):
        number, line = rows[min(1, len(rows) - 1)]
        raise ValueError(
            f"line {number}: expected two node ids, which are whole numbers, but found "
            f"{line[:60]!r}"
        )
    return end, None


def _is_edge(row: list[str]) -> bool:
    while row and not row[0]:
        row = row[1:]
    return len(row) >= 2 and is_number(row[0]) and is_number(row[1])


def _is_named_header(
    row: list[str], below: _Numbered, delimiter: str, number: int
) -> bool:
    """Tells a header from a title such as "Links from A to B", by its columns."""
    following = split(below[0][1], delimiter) if below else []
    if below and sum(map(is_number, following)) < 2:
        return False
    if delimiter == SPACES and len(row) > max(len(following), 2):
        return False
    with _on_line(number):
        return headers.named_columns(row) is not None


def _under_header(
    number: int, header: list[str], below: _Numbered, delimiter: str, end: int
) -> tuple[int, Table]:
    with _on_line(number):
        columns = headers.id_columns(header)
        rows = [split(line, delimiter) for _, line in below]
        if rows and all(len(row) > len(header) for row in rows):
            _check_unnamed_columns(header, rows)
    start, first_row = (below[0][0], rows[0]) if below else (end, header)
    return start, Table(delimiter, columns, first_row, header)


def _check_unnamed_columns(header: list[str], rows: list[list[str]]) -> None:
    if not all(row[len(header)].isdigit() for row in rows):
        return
    first = [row[0] for row in rows]
    if any(first == [str(i + base) for i in range(len(rows))] for base in (0, 1)):
        cause = "the first may number the rows"
    elif all(set(row[1] + row[-1]) == {"0"} and len(row) > 3 for row in rows):
        cause = "a comma may be a decimal mark"
    else:
        return
    raise ValueError(
        f"the header names {len(header)} columns, but the rows have more, and {cause}; "
        "name every column"
    )


def _from_first_edge(
    position: int, rows: _Numbered, numbered: _Numbered, delimiter: str, end: int
) -> tuple[int, Table]:
    """Finds the layout when no header has named both ends of an edge."""
    start, line = rows[position]
    first_row = split(line, delimiter)
    above = [(n, split(text, delimiter)) for n, text in rows[:position]]
    if above:
        number, last = above[-1]
        _refuse_if_a_bad_edge(number, last)
        # With spaces as the delimiter, any title would split into column names.
        as_wide = len(last) == len(first_row) or (delimiter != SPACES and len(last) > 1)
        if as_wide or (len(last) == 2 and headers.names_an_end(last)):
            before = above[-2][1] if len(above) > 1 and delimiter != SPACES else []
            is_words = all(field and not is_number(field) for field in before)
            if len(before) == len(last) and is_words:
                with _on_line(number):  # Two rows of words mean named nodes: raise.
                    parse_id(last[0])
            return _under_header(number, last, rows[position:], delimiter, end)
        for number, row in above:
            _refuse_if_a_bad_edge(number, row)
    comments = [(n, text) for n, text in numbered if n < start and is_comment(text)]
    if comments:  # SNAP and numpy.savetxt write the header as a comment.
        number, text = comments[-1]
        for separator in (delimiter, SPACES):
            names = split(text.strip().lstrip("#%/ \t"), separator)
            with _on_line(number):
                if len(names) == len(first_row) and (
                    columns := headers.named_columns(names)
                ):
                    return start, Table(delimiter, columns, first_row)
    src = next(i for i, field in enumerate(first_row) if field)
    return start, Table(delimiter, (src, src + 1), first_row)


def _refuse_if_a_bad_edge(number: int, row: list[str]) -> None:
    """Raises for a row with only one id, which is a damaged edge and no title."""
    ends = [*row, ""][:2]
    has_id = any(is_number(end) or end.lower() in _MISSING for end in ends)
    if has_id or _is_edge(re.split(r"[\s,;|]+", ends[0])):
        with _on_line(number, "; if this line is a title, start it with #"):
            for field in ends:
                parse_id(field)


@contextmanager
def _on_line(number: int, advice: str = "") -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"line {number}: {error}{advice}") from None
