"""Ids that are names or sparse numbers, and the nodes that they become.

While a file is read, each id has a code. A small number in plain digits is its own code,
so NumPy can read it. Any other id is a name, and the n-th name has the code ~n.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .fields import THREE_DECIMALS, parse_id
from .listing import Ids, Listing, Request

SMALL = 10**15
_PLAIN = re.compile(r"0|[1-9][0-9]{0,14}")
_EXPONENT = re.compile(r"\d[.,]\d+[eE]\+\d+")


class Names:
    def __init__(self) -> None:
        self.codes: dict[str, int] = {}
        self.bytes = 0

    def code(self, field: str) -> int:
        if (code := self.codes.get(field)) is not None:
            return code
        if _PLAIN.fullmatch(field):
            return int(field)
        if not field or _EXPONENT.fullmatch(field):
            parse_id(field)  # Raises if the id is missing, or has lost digits.
        if "\ufffd" in field:  # Names that differ only there would become one node.
            raise ValueError(f"{field[:40]!r} is not in UTF-8; save the file as that")
        self.bytes += 2 * len(field) + 200
        return self.codes.setdefault(field, ~len(self.codes))


def number_nodes(listing: Listing, request: Request) -> tuple[Listing, Any]:
    """Numbers the nodes in order of first appearance, and returns their ids too."""
    codes, names = _by_value(np.stack([listing.src, listing.dst], 1), listing.names)
    is_bipartite = listing.bipartite or request.bipartite
    if is_bipartite and (listing.symmetric or request.undirected):
        raise ValueError("an undirected graph must have one set of nodes, not two")
    ids = []
    sides = [codes[:, :1], codes[:, 1:]] if is_bipartite else [codes]
    for side, declared in zip(sides, listing.declared, strict=False):
        found, first, inverse = np.unique(side, return_index=True, return_inverse=True)
        order = np.argsort(first)
        side[:] = np.argsort(order)[inverse].reshape(side.shape)
        found = found[order] + listing.first_id
        isolated = np.setdiff1d(np.arange(declared.start, declared.stop), found)
        ids.append(_spelled(np.append(found, isolated), names))
    sizes = len(ids[0]), len(ids[-1])
    counts = request.counts or sizes
    for size, count in zip(sizes, counts, strict=True):
        if size > count:
            raise ValueError(f"it has {size} nodes, but num_nodes allows only {count}")
    numbered = replace(listing, src=codes[:, 0], dst=codes[:, 1], counts=counts)
    return numbered, tuple(ids) if is_bipartite else ids[0]


def _by_value(codes: Ids, names: list[str]) -> tuple[Ids, list[str] | list[int]]:
    """If every name is a whole number, such as 3.0 or -1, equal ones get one code."""
    if not names or any(re.match(r"[+-]?0\d", name) for name in names):
        return codes, names
    try:
        three_decimals = all(map(THREE_DECIMALS.fullmatch, names))
        sizes = [parse_id(name.removeprefix("-"), three_decimals) for name in names]
    except ValueError:
        return codes, names
    values = [-size if name[0] == "-" else size for name, size in zip(names, sizes)]
    others: dict[int, int] = {}
    merged = [
        x if 0 <= x < SMALL else others.setdefault(x, ~len(others)) for x in values
    ]
    codes[codes < 0] = np.array(merged)[~codes[codes < 0]]
    return codes, list(others)


def _spelled(codes: Ids, names: list[str] | list[int]) -> NDArray[Any]:
    if not (codes < 0).any():
        return codes
    kind = type(names[0])
    ids = [names[~code] if code < 0 else kind(code) for code in codes.tolist()]
    fits = kind is int and all(-(2**63) <= int(x) < 2**63 for x in ids)
    return np.array(ids, np.int64 if fits else object)
