"""The random arrays that every contender, and the reference, is given."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ._graphs import EdgeList

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Inputs:
    """Values in [-1, 1] on the sources, the destinations and the edges.

    An op's upstream gradient is the array that it does not read: `on_dst` where it
    reduces at the destinations, `on_edge` where it gives one value per edge.
    """

    on_src: Floats  # (nodes, width)
    on_dst: Floats  # (nodes, width)
    on_edge: Floats  # (edges,)


def random_inputs(edges: EdgeList, width: int) -> Inputs:
    rng = np.random.default_rng(width)
    return Inputs(
        on_src=_without_ties(rng, edges.num_nodes, width),
        on_dst=_without_ties(rng, edges.num_nodes, width),
        on_edge=rng.uniform(-1, 1, edges.num_edges).astype(np.float32),
    )


def _without_ties(rng: np.random.Generator, rows: int, width: int) -> Floats:
    """No column repeats a value, so `max` has one gradient under any rule for ties."""
    distinct = rng.permutation(np.linspace(-1, 1, rows + width, dtype=np.float32))
    return sliding_window_view(distinct, width)[rng.permutation(rows)]
