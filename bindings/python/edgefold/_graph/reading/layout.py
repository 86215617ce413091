"""Where an edge list's edges start, what delimits them, and which columns they use."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import dropwhile
from operator import not_
from statistics import mode

from . import header as headers
from .fields import MISSING, SPACES, NotANumberError, is_number, parse_id, split
from .lines import is_comment
from .rows import Table

# A comma may be a decimal mark, and a space may be padding, so they come last.
_DELIMITERS = ("\t", ";", "|", ",", SPACES)

Numbered = list[tuple[int, str]]  # lines, with their numbers


def find_table(
    rows: Numbered, numbered: Numbered, end: int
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
        raise NotANumberError(
            f"line {number}: expected two node ids, which are whole numbers, but found "
            f"{line[:60]!r}"
        )
    return end, None


def find_table_of_names(
    rows: Numbered, numbered: Numbered, end: int
) -> tuple[int, Table | None]:
    """As `find_table`, for ids that may be any text."""
    with suppress(NotANumberError):
        start, table = find_table(rows, numbered, end)
        if not rows or (table and not _passes_over_names(rows, start, table)):
            return start, table
    delimiter = _delimiter_of_names(rows)
    cells = [split(line, delimiter) for _, line in rows]
    for position, row in enumerate(cells):
        if _is_header_of_names(row, cells[:position], cells[position + 1 :]):
            below = rows[position + 1 :]
            return _under_header(rows[position][0], row, below, delimiter, end)
    # With spaces as the delimiter, only its length tells a title from an edge.
    usual = mode(map(len, reversed(cells)))
    for (start, _), row in zip(rows, cells, strict=True):
        if len(row) >= 2 and (
            delimiter != SPACES or len(row) == usual or row[-1].endswith("}")
        ):
            return _without_header(start, row, numbered, delimiter)
    raise ValueError(
        f"line {rows[-1][0]}: expected two node ids, but found {rows[-1][1][:60]!r}"
    )


def _passes_over_names(rows: Numbered, start: int, table: Table) -> bool:
    """Whether what was taken for titles, or for a header, may be edges."""
    cells = [(n, split(line, table.delimiter)) for n, line in rows]
    above = [row for n, row in cells if n < start and len(row) == len(table.first_row)]
    if any(_recurs(row, [other for _, other in cells]) for row in above[-1:]):
        return True
    words = [row for row in above if not any(map(is_number, row[:2]))]
    has_weight = any(is_number(field) for row in words for field in row)
    return not table.is_named and (len(words) > 1 or has_weight)


def _delimiter_of_names(rows: Numbered) -> str:
    def edges(delimiter: str) -> int:
        cells = (dropwhile(not_, split(line, delimiter)) for _, line in rows)
        return sum(len(row) >= 2 and bool(row[1]) for row in map(list, cells))

    best = max(_DELIMITERS[:-1], key=edges)
    return best if 2 * edges(best) >= len(rows) else SPACES


def _is_header_of_names(
    row: list[str], above: list[list[str]], below: list[list[str]]
) -> bool:
    """A node may be called "source" too, so a header's names must not be used again."""
    if len(row) < 2 or _recurs(row, above + below):
        return False
    is_first = all(len(other) != len(row) for other in above)
    widths = [len(other) for other in below] or [2]
    # R leaves out the name of its first column, and a title may have any length.
    if widths[0] - 1 <= len(row) <= max(widths):
        with suppress(ValueError):
            if headers.named_columns(row):
                return is_first or headers.names_an_end([x for x in row if len(x) > 1])
    if not (is_first and below and len(row) == widths[0]):
        return False
    if not row[0]:  # pandas gives its index no name.
        return bool(below[0][0])
    columns = zip(*(other for other in below if other != row), strict=False)
    return not any(map(is_number, row)) and any(map(_is_title_of, row, columns))


def _is_title_of(name: str, column: tuple[str, ...]) -> bool:
    """Whether the name is that of a column of numbers, or one such as "relation"."""
    if not name or name.lower() in MISSING or name in column:
        return False
    return headers.names_no_node(name) or all(map(is_number, column))


def _recurs(row: list[str], others: list[list[str]]) -> bool:
    """Whether a word among the row's first two fields is among another's."""
    words = {field for field in row[:2] if field and not is_number(field)}
    return any(words.intersection(other[:2]) for other in others if other != row)


def _is_edge(row: list[str]) -> bool:
    while row and not row[0]:
        row = row[1:]
    return len(row) >= 2 and is_number(row[0]) and is_number(row[1])


def _is_named_header(
    row: list[str], below: Numbered, delimiter: str, number: int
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
    number: int, header: list[str], below: Numbered, delimiter: str, end: int
) -> tuple[int, Table]:
    with _on_line(number):
        columns = headers.id_columns(header)
        is_named = headers.named_columns(header) is not None
        rows = [split(line, delimiter) for _, line in below]
        if rows and all(len(row) > len(header) for row in rows):
            _check_unnamed_columns(header, rows)
    start, first_row = (below[0][0], rows[0]) if below else (end, header)
    return start, Table(delimiter, columns, first_row, header, is_named=is_named)


def _check_unnamed_columns(header: list[str], rows: list[list[str]]) -> None:
    are_names = len(header) == 2 and not any(is_number(row[1]) for row in rows)
    if not (are_names or all(row[len(header)].isdigit() for row in rows)):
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
    position: int, rows: Numbered, numbered: Numbered, delimiter: str, end: int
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
    return _without_header(start, first_row, numbered, delimiter)


def _without_header(
    start: int, first_row: list[str], numbered: Numbered, delimiter: str
) -> tuple[int, Table]:
    comments = [(n, text) for n, text in numbered if n < start and is_comment(text)]
    if comments:  # SNAP and numpy.savetxt write the header as a comment.
        number, text = comments[-1]
        for separator in (delimiter, SPACES):
            names = split(text.strip().lstrip("#%/ \t"), separator)
            with _on_line(number):
                if len(names) == len(first_row) and (
                    columns := headers.named_columns(names)
                ):
                    return start, Table(delimiter, columns, first_row, is_named=True)
    src = next(i for i, field in enumerate(first_row) if field)
    return start, Table(delimiter, (src, src + 1), first_row)


def _refuse_if_a_bad_edge(number: int, row: list[str]) -> None:
    """Raises for a row with only one id, which is a damaged edge and no title."""
    ends = [*row, ""][:2]
    has_id = any(is_number(end) or end.lower() in MISSING for end in ends)
    if has_id or _is_edge(re.split(r"[\s,;|]+", ends[0])):
        with _on_line(number, "; if this line is a title, start it with #"):
            for field in ends:
                parse_id(field)


@contextmanager
def _on_line(number: int, advice: str = "") -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise type(error)(f"line {number}: {error}{advice}") from None
