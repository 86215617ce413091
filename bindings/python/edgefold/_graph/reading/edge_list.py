"""Edge lists: titles and comments, perhaps a header, and then an edge on each line."""

import re

import numpy as np

from . import doubts, konect, layout
from .fields import NotANumberError
from .lines import Lines, is_blank, is_comment
from .listing import Listing, Request
from .names import Names
from .rows import RowReader

_SNAP_COUNT = re.compile(r"\W*Nodes:\s*(\d{1,30})(?![.,]?\d)", re.IGNORECASE)


def read(lines: Lines, request: Request) -> Listing:
    try:
        return _read(lines, request)
    except NotANumberError as error:
        raise ValueError(
            f"{error}; for ids that are names, pass return_ids=True"
        ) from None


def _read(lines: Lines, request: Request) -> Listing:
    names = Names() if request.return_ids else None
    numbered = [(n, line) for n, line in enumerate(lines.head, 1) if not is_blank(line)]
    rows = [(n, line) for n, line in numbered if not is_comment(line, bool(names))]
    find = layout.find_table_of_names if names else layout.find_table
    start, table = find(rows, numbered, len(lines.head) + 1)
    above = [(n, line) for n, line in numbered if n < start]
    comments = [(n, line) for n, line in above if is_comment(line)]
    stated = _stated_count([line for _, line in comments])
    header = konect.find_header([line for _, line in comments])
    request.check_fits(max(request.counts or (0 if names else stated or 0,)), edges=0)
    if table is not None:
        lines.skip(start - 1)
        reader = RowReader(lines, table, request.limits, request, names)
        src, dst = reader.read()
        comments += reader.comments
    elif request.counts is None and stated is None and not (header and header.sizes):
        kind = NotANumberError if rows else ValueError
        raise kind("it has no edges; pass num_nodes if that is as it should be")
    else:
        src = dst = np.empty(0, np.int64)
    # SNAP's header counts only the ids in use, so the largest id may exceed its count.
    count = max(stated or 0, int(max(src.max(initial=-1), dst.max(initial=-1))) + 1)
    counts = request.counts or (count, count)
    listing = Listing(src, dst, counts, names=list(names.codes) if names else [])
    if header:
        return header.apply(listing, request)
    if table is not None and len(src):
        found = doubts.about_names(listing, table, rows, start, comments)
        found = found or doubts.about_numbers(listing, table, rows, start)
        if not (found or names or request.counts or count == stated):
            found = doubts.about_gaps(listing)
        request.doubts.extend([found] if found else [])
    return listing


def _stated_count(comments: list[str]) -> int | None:
    counts = map(_SNAP_COUNT.match, comments)
    return next((int(count[1]) for count in counts if count), None)
