"""The two columns of ids in a table.

NumPy reads each chunk of lines that is plainly regular. The csv module reads any
other, a row at a time, and so can say which line is wrong.
"""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from . import fields
from .fields import SPACES
from .lines import COMMENT_MARKS, Lines, is_blank, is_comment
from .listing import Counts, Ids, Request, TooLargeError
from .names import SMALL, Names

_PLAIN_INTEGERS = re.compile(r'[0-9 \t,;|"\n]*')
# Hints of the numbers that `parse_id` finds ambiguous.
_MAYBE_THOUSANDS = re.compile(r"\.000(?![\deE])")
_MAYBE_ROUNDED = re.compile(r"\.\d{3,14}[eE]\+?(0?[4-9]|[1-9]\d)")
_NOT_PLAIN = re.compile(r'[^0-9 \t,;|"\n]|(?<!\d)0\d')
_TRAILING_COMMENT = re.compile(r'\s#\s[^"]*$')
_LARGEST_EXACT_FLOAT = 2**53 - 1


@dataclass(frozen=True)
class Table:
    """How a file's rows are laid out."""

    delimiter: str
    columns: tuple[int, int]  # of the source and the destination
    first_row: list[str]
    header: list[str] | None = None
    first_id: int = 0
    is_named: bool = False  # whether a header, or a comment, names both ends


class RowReader:
    def __init__(
        self,
        lines: Lines,
        table: Table,
        counts: Counts | None,
        request: Request,
        names: Names | None = None,
    ) -> None:
        """Ids must be below `counts`. Without it, that many nodes must fit in memory.

        With `names`, an id may be anything, and is read as its code.
        """
        self._lines, self._table, self._names = lines, table, names
        self.comments: list[tuple[int, str]] = []  # With `names`, the first of them.
        self._counts, self._request = counts, request
        most = SMALL if names else request.most_nodes
        self._limits = counts or (most, most)
        inner = f"[^{table.delimiter}\n]"
        self._inner_quote = re.compile(f'"(?<={inner}"){inner}')
        self._three_decimals = all(
            fields.THREE_DECIMALS.fullmatch(field)
            for column, field in enumerate(table.first_row)
            if column in table.columns
        )

    def read(self) -> tuple[Ids, Ids]:
        """The sources and destinations of all the remaining lines, counted from 0."""
        parts = [np.empty((2, 0), np.int64)]
        nodes, edges = max(self._counts or (0,)), 0
        while chunk := self._lines.next_chunk():
            ids = self._read_regular(chunk)
            parts.append(self._read_by_row(chunk) if ids is None else ids)
            if not self._names:
                nodes = max(nodes, int(parts[-1].max(initial=-1)) + 1)
            name_bytes = self._names.bytes if self._names else 0
            edges += parts[-1].shape[1]
            try:
                self._request.check_fits(nodes, edges, name_bytes=name_bytes)
            except TooLargeError as error:
                raise TooLargeError(f"by line {self._lines.number}, {error}") from None
        src, dst = np.concatenate(parts, axis=1)
        return src, dst

    def _read_regular(self, chunk: list[str]) -> Ids | None:
        """The fast path. It gives None if any row must be read on its own."""
        table, text = self._table, "\n".join(chunk)
        # Older NumPy truncates a fraction that it is told to read as an integer.
        plain = _PLAIN_INTEGERS.fullmatch(text) is not None
        if not text.strip():
            return None
        if '"' in text and (text.count('"') % 2 or self._inner_quote.search(text)):
            return None
        id_type = "i8" if plain else "f8"
        width = len(table.first_row)
        if table.delimiter != SPACES and chunk[0].endswith(table.delimiter):
            width += 1
        types = [
            (str(i), id_type if i in table.columns else "U1")
            for i in range(max(width, max(table.columns) + 1))
        ]
        delimiter = None if table.delimiter == SPACES else table.delimiter
        load: Callable[..., Any] = partial(
            np.loadtxt,
            chunk,
            comments=None,
            delimiter=delimiter,
            quotechar='"',
            ndmin=1,
        )
        try:
            rows = load(types)
            is_clear = (plain and not self._names) or self._is_unambiguous(text)
            if not is_clear:  # The doubt may not be in an id.
                written = load(object, usecols=table.columns).ravel().tolist()
                if not self._is_unambiguous(" ".join(written)):
                    return None
        except ValueError:
            return None
        if len(rows) != len(chunk) and len(rows) != len(chunk) - chunk.count(""):
            return None  # A stray quote may have joined several lines.
        if width > len(table.first_row) and (rows[str(width - 1)] != "").any():
            return None
        if min(table.columns) > 0 and np.isin(rows["0"], COMMENT_MARKS).any():
            return None
        ids = np.stack([rows[str(column)] for column in table.columns])
        ids -= table.first_id
        limits = np.minimum(self._limits, _LARGEST_EXACT_FLOAT)
        if not (ids.min() >= 0 and (ids.max(axis=1) < limits).all()):  # NaN fails too.
            return None
        whole = ids.astype(np.int64, copy=False)
        return whole if plain or (whole == ids).all() else None

    def _is_unambiguous(self, text: str) -> bool:
        if self._names:  # As names, 007 and 7.0 may differ from 7.
            return not _NOT_PLAIN.search(text)
        if ("e" in text or "E" in text) and _MAYBE_ROUNDED.search(text):
            return False
        return self._three_decimals or not _MAYBE_THOUSANDS.search(text)

    def _read_by_row(self, chunk: list[str]) -> Ids:
        number = row_number = self._lines.number - len(chunk)
        between_rows = True

        def feed() -> Iterator[str]:
            """Yields the chunk's lines, and later ones only to finish a quoted field."""
            nonlocal number, row_number, between_rows
            remaining = iter(chunk)
            while True:
                line = next(remaining, None)
                if line is None and not between_rows:
                    line = self._lines.next_line()
                if line is None:
                    return
                number += 1
                if between_rows:
                    if is_comment(line, bool(self._names)) or is_blank(line):
                        if self._names and len(self.comments) < 1000:
                            self.comments.append((number, line))
                        continue
                    if self._names:
                        line = _TRAILING_COMMENT.sub("", line)
                    row_number, between_rows = number, False
                spaced = self._table.delimiter == SPACES
                yield (" ".join(line.split()) if spaced else line.rstrip(" ")) + "\n"

        pairs = []
        tidy = fields.tidy_names if self._names else fields.tidy
        rows = csv.reader(
            feed(), delimiter=self._table.delimiter, skipinitialspace=True, strict=True
        )
        try:
            for row in rows:
                between_rows = True
                if (tidied := tidy(row)) != self._table.header:
                    pairs.append(self._edge(tidied))
        except csv.Error as error:
            raise ValueError(f"line {row_number}: bad quoting: {error}") from None
        except ValueError as error:
            raise type(error)(f"line {row_number}: {error}") from None
        return np.array(pairs, np.int64).reshape(-1, 2).T

    def _edge(self, row: list[str]) -> tuple[int, int]:
        table = self._table
        is_tabbed_pair = table.delimiter == "\t" and len(table.first_row) == 2
        words = " ".join(row).split() if is_tabbed_pair else []
        if len(words) == 2 and (not self._names or all(map(fields.is_number, words))):
            row = words  # The columns were aligned with extra tabs or spaces.
        if len(row) <= max(table.columns):
            raise ValueError(
                f"expected at least {max(table.columns) + 1} columns separated by "
                f"{table.delimiter!r}, but found {len(row)}: {' '.join(row)[:60]!r}"
            )
        src, dst = (self._id(row[table.columns[end]], end) for end in (0, 1))
        usual = len(table.first_row)
        if len(row) != usual and len(row) > len(table.header or ()):
            longer = max(row, table.first_row, key=len)
            if all(map(str.isdigit, longer)):
                raise ValueError(
                    f"it has {len(row)} columns, but the first edge has {usual}; an "
                    "adjacency list, a line of counts or a thousands separator would be "
                    "misread, so give each row the same columns"
                )
            may_be_cut = table.delimiter == SPACES or len(row) > usual
            if self._names and may_be_cut and re.match(r"[^\W\d]", longer[2]):
                raise ValueError(
                    f"it has {len(row)} columns, but the first edge has {usual}; quote "
                    f"names that hold {table.delimiter!r}, and give each row one edge"
                )
        return src, dst

    def _id(self, field: str, end: int) -> int:
        if self._names:
            return self._names.code(field)
        first, limit = self._table.first_id, self._limits[end]
        value = fields.parse_id(field, self._three_decimals)
        if first <= value < first + limit:
            return value - first
        if self._counts is None:
            raise TooLargeError(
                f"the id {field[:40]} needs more memory than there is, as every smaller "
                f"id is a node too and {limit:,} nodes would fit; pass return_ids=True "
                "to number only the ids that appear"
            )
        raise ValueError(
            f"the id {field[:40]} is out of range; there are {limit} "
            f"{('source', 'destination')[end]} nodes, numbered from {first}"
        )
