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


class TooLargeError(ValueError, MemoryError):
    """The file may be wrong or the machine too small, so both kinds of error apply."""


@dataclass(frozen=True)
class Listing:
    """The edges in a file, counted from 0 and within `counts`."""

    src: Ids
    dst: Ids
    counts: Counts
    symmetric: bool = False  # whether each edge stands for its reverse too


@dataclass(frozen=True)
class Request:
    counts: Counts | None
    undirected: bool
    memory: int = field(default_factory=available_memory)

    @property
    def most_nodes(self) -> int:
        return self.memory // _BYTES_PER_NODE

    def check_fits(self, nodes: int, edges: int, symmetric: bool = False) -> None:
        edges *= 2 if self.undirected or symmetric else 1
        needed = nodes * _BYTES_PER_NODE + edges * _BYTES_PER_EDGE
        if needed > self.memory:
            raise TooLargeError(
                f"{nodes:,} nodes and {edges:,} edges need about {needed // 10**6:,} MB "
                f"of memory, but {self.memory // 10**6:,} MB is available"
            )
