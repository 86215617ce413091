"""Signs that a file which reads as an edge list was meant as something else.

Each function returns the text of a warning, or None. `rows` are the file's first rows,
and `start` is the line of its first edge.
"""

import re
import unicodedata

import numpy as np

from .fields import MISSING, is_number, split
from .header import names_no_node
from .layout import Numbered
from .listing import Listing
from .rows import Table

_ADVICE = "if it is an edge list, a header that names source and target says so"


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
            f"edge; start it with # to skip it, or, {_ADVICE}"
        )
    return None


def _shape_of_array(cells: list[list[str]], edges: int) -> str | None:
    width = len(cells[0])
    if width < 3 or any(
        len(row) != width or not all(map(is_number, row)) for row in cells
    ):
        return None
    x = np.array([[float(field.replace(",", ".")) for field in row] for row in cells])
    if edges == len(x) == 2 and (x == x.round()).all() and x.min() >= 0:
        # Two edges may have a weight, and perhaps a time, that look like no node.
        is_weight = x[0, 2] == x[1, 2] or x[:, 2].max() > x[:, :2].max() + 1
        if width > 4 or (x.max() < 10**8 if width == 4 else not is_weight):
            return "an edge_index, with a row of sources and a row of destinations"
    corner = x[:, : len(x)]
    is_adjacency = edges == width >= len(x)
    is_adjacency = is_adjacency and (
        width > 8 or not corner.diagonal().any() or (corner == corner.T).all()
    )
    if is_adjacency or (edges > 2 and np.isin(x, (0, 1)).all()):
        return "a dense adjacency matrix"
    return None


def _starts_with_counts(listing: Listing, first: list[str]) -> bool:
    src, dst, edges = listing.src[1:], listing.dst[1:], len(listing.src) - 1
    a, b = listing.src[0], listing.dst[0]
    if edges == 0 or (edges not in (a, b) and first[2:] != [str(edges)]):
        return False
    from_zero = not (src.all() and dst.all())
    num_src, num_dst = src.max() + from_zero, dst.max() + from_zero
    nodes = max(num_src, num_dst)
    return bool(
        (b == edges and a >= nodes)
        or (a == edges and b == nodes and from_zero)
        # Matrix Market's size line, with no banner above it.
        or (
            first[2:] == [str(edges)]
            and not from_zero
            and a >= num_src
            and b >= num_dst
        )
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
    if all(
        word.lower() in (*MISSING, "inf") or re.fullmatch(r"#.*[!?]", word)
        for word in words
    ):
        return f"{words[0]!r} looks like a missing id, but was read as a node's name"
    seen: dict[str, str] = {}
    for word in words:
        if (
            other := seen.setdefault(unicodedata.normalize("NFKC", word), word)
        ) != word:
            return f"{other!a} and {word!a} look alike, but were read as two nodes"
    for number, line in comments:
        is_row = len(split(line, table.delimiter)) == len(table.first_row)
        if (
            is_row
            and re.match(r"\s*[#%/]+\w", line)
            and (number > start or not table.is_named)
        ):
            return f"line {number} was read as a comment; quote its first name if it is an edge"
    if table.is_named or table.header:
        return None
    cells = [split(line, table.delimiter) for _, line in rows]
    if rows[0][0] < start and len(cells[0]) > 1:
        return f"line {rows[0][0]} was read as a title; quote names that hold spaces"
    third = {field for row in cells for field in row[max(table.columns) + 1 :][:1]}
    if third.intersection(words):
        return f"its third column names nodes too, but only two were read; {_ADVICE}"
    ends = np.stack([listing.src, listing.dst])
    if (
        not np.isin(ends[:, 1:], ends[:, 0]).any()
        and len(np.unique(ends[:, :999])) < ends[:, :999].size
    ):
        return (
            f"line {start} may be a header, as no other edge has its names, but was read "
            "as an edge; name the columns source and target"
        )
    return None
