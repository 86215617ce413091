"""What each format's reader is asked for, and what it gives back."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..._base.available_memory import available_memory

Ids = NDArray[np.int64]
Counts = tuple[int, int]  # of sources and of destinations

# Memory peaks when it holds the ids as read, their joined copy, and the graph.
_BYTES_PER_EDGE = 48
_BYTES_PER_NODE = 16
_BYTES_TO_RENUMBER = 96  # more for each edge


class TooLargeError(ValueError, MemoryError):
    """The file may be wrong or the machine too small, so both kinds of error apply."""


@dataclass(frozen=True)
class Listing:
    """The edges in a file, counted from 0 and within `counts`.

    With `return_ids`, an edge list's ends are the codes of names.py instead.
    """

    src: Ids
    dst: Ids
    counts: Counts
    symmetric: bool = False  # whether each edge stands for its reverse too
    # The rest says what the file calls its nodes.
    bipartite: bool = False  # whether source 1 and destination 1 are two nodes
    first_id: int = 0
    declared: tuple[range, range] = (range(0), range(0))  # with edges or without
    names: list[str] = field(default_factory=list)


def listed_both_ways(src: Ids, dst: Ids) -> tuple[int, int] | None:
    """An edge whose reverse is there too, if there is one."""
    lower, upper = src > dst, src < dst
    if not (lower.any() and upper.any()):
        return None
    # A complex number holds a pair of ids exactly, and NumPy can sort it.
    twice = np.intersect1d(src[lower] + 1j * dst[lower], dst[upper] + 1j * src[upper])
    return (int(twice[0].real), int(twice[0].imag)) if len(twice) else None


@dataclass(frozen=True)
class Request:
    counts: Counts | None
    undirected: bool
    return_ids: bool
    bipartite: bool  # whether num_nodes is a pair
    memory: int = field(default_factory=available_memory)
    doubts: list[str] = field(default_factory=list)  # Readers add what to warn of.

    @property
    def limits(self) -> Counts | None:
        """What the caller says that the ids are below."""
        return None if self.return_ids else self.counts

    @property
    def most_nodes(self) -> int:
        return self.memory // _BYTES_PER_NODE

    def check_fits(
        self, nodes: int, edges: int, symmetric: bool = False, name_bytes: int = 0
    ) -> None:
        needed = name_bytes + edges * _BYTES_TO_RENUMBER if self.return_ids else 0
        edges *= 2 if self.undirected or symmetric else 1
        needed += nodes * _BYTES_PER_NODE * (4 if self.return_ids else 1)
        needed += edges * _BYTES_PER_EDGE
        if needed > self.memory:
            raise TooLargeError(
                f"{nodes:,} nodes and {edges:,} edges need about {needed // 10**6:,} MB "
                f"of memory, but {self.memory // 10**6:,} MB is available"
            )
