"""Signs that a file which reads as an edge list was meant as something else.

Each function returns the text of a warning, or None. `rows` are the file's first rows,
and `start` is the line of its first edge.
"""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from .fields import MISSING, is_number, split
from .header import names_no_node
from .layout import Numbered
from .listing import Listing
from .rows import Table

_FAILED = re.compile(r"inf|#.*[!?]")  # such as a spreadsheet's #DIV/0!
_ADVICE = "if it is an edge list, add a header that names source and target"


def about_numbers(
    listing: Listing, table: Table, rows: Numbered, start: int
) -> str | None:
    names = (table.header or [])[min(table.columns) :]
    if table.is_named or any(map(names_no_node, names)):
        return None
    cells = [split(line, table.delimiter) for n, line in rows if n >= start]
    cells = [row[min(table.columns) :] for row in cells]
    if shape := _shape_of_array(cells, len(listing.src)):
        return f"it looks like {shape}, but each row was read as one edge; {_ADVICE}"
    if not listing.names and _starts_with_counts(listing, cells[0]):
        return (
            f"line {start} looks like the counts of nodes and edges, but was read as an "
            f"edge; start it with # to skip it or, {_ADVICE}"
        )
    return None


def _shape_of_array(cells: list[list[str]], edges: int) -> str | None:
    width = len(cells[0])
    if width < 3 or any(
        len(row) != width or not all(map(is_number, row)) for row in cells
    ):
        return None
    x = np.array([[float(field.replace(",", ".")) for field in row] for row in cells])
    if edges == len(x) == 2 and _is_edge_index(x):
        return "an edge_index, with a row of sources and a row of destinations"
    is_binary = edges > 2 and np.isin(x, (0, 1)).all()
    if is_binary or (edges == width >= len(x) and _is_adjacency(x)):
        return "a dense adjacency matrix"
    return None


def _is_edge_index(x: NDArray[np.float64]) -> bool:
    """Two edges may have a weight, and perhaps a time, but those look like no node."""
    nodes, rest = x[:, :2].max() + 1, x[:, 2:]
    if x.min() < 0 or (x != x.round()).any():
        return False
    if x.shape[1] == 3:
        return bool(rest.max() <= nodes and rest.min() != rest.max())
    return x.shape[1] > 4 or bool(rest.max() < 10 * nodes)


def _is_adjacency(x: NDArray[np.float64]) -> bool:
    """`x` is the first rows of a square table, which may be a few weighted edges."""
    if x.shape[1] > 8:
        return True
    square, diagonal = x[:, : len(x)], set(x.diagonal())
    return diagonal == {0} or (len(diagonal) == 1 and np.array_equal(square, square.T))


def _starts_with_counts(listing: Listing, first: list[str]) -> bool:
    src, dst, edges = listing.src[1:], listing.dst[1:], len(listing.src) - 1
    a, b, has_three = (
        int(listing.src[0]),
        int(listing.dst[0]),
        first[2:] == [str(edges)],
    )
    if edges == 0 or not (edges in (a, b) or has_three):
        return False
    last_src, last_dst = int(src.max()), int(dst.max())
    last = max(last_src, last_dst)
    if not (src.all() and dst.all()):  # The ids count from 0.
        return (b == edges and a > last) or (a == edges and b == last + 1)
    # Three counts are Matrix Market's size line, with no banner above it.
    return (b == edges > 1 and a >= last) or (
        has_three and a >= last_src and b >= last_dst
    )


def about_gaps(listing: Listing) -> str | None:
    nodes, edges = listing.counts[0], len(listing.src)
    if nodes <= max(1000, 20 * edges):
        return None
    return (
        f"its ids are sparse: {edges:,} edges make {nodes:,} nodes, as every smaller id is "
        "a node too; pass return_ids=True to number only the ids that appear, or "
        "num_nodes if that is as it should be"
    )


def about_names(
    listing: Listing, table: Table, rows: Numbered, start: int, comments: Numbered
) -> str | None:
    words = [name for name in listing.names if not is_number(name)]
    if not words:
        return None
    if all(word.lower() in MISSING or _FAILED.fullmatch(word) for word in words):
        return f"{words[0]!r} looks like a missing id, but was read as a node's name"
    seen: dict[str, str] = {}
    for word in words:
        other = seen.setdefault(unicodedata.normalize("NFKC", word), word)
        if other != word:
            return f"{other!a} and {word!a} look alike, but were read as two nodes"
        if sum(map(word.count, "([{")) != sum(map(word.count, ")]}")):
            return f"{word!r} may be part of a name; quote names that hold a delimiter"
    for number, line in comments:
        is_among_edges = number > start or not table.is_named
        is_as_wide = len(split(line, table.delimiter)) == len(table.first_row)
        if is_among_edges and is_as_wide and re.match(r"\s*[#%/]+\w", line):
            return f"line {number} was read as a comment; if it is an edge, quote its names"
    if table.is_named or table.header:
        return None
    cells = [split(line, table.delimiter) for _, line in rows]
    if rows[0][0] < start and len(cells[0]) > 1:
        return f"line {rows[0][0]} was read as a title; quote names that hold spaces"
    third = max(table.columns) + 1
    thirds = [row[third] if row[third:] else "" for row in cells]
    if set(thirds).intersection(words) or all(x[:1].isalpha() for x in thirds):
        return f"its third column may name nodes too, but only two were read; {_ADVICE}"
    ends = np.stack([listing.src, listing.dst], 1)
    others_recur = len(np.unique(ends[:1000])) < ends[:1000].size
    if others_recur and not np.isin(ends[1:], ends[0]).any():
        return (
            f"line {start} may be a header, as no other edge has its names, but was read "
            "as an edge; name the columns source and target"
        )
    return None
