"""A part of a graph that is small enough to compute in float64, to check some rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ._graphs import EdgeList, Ids

# The largest hub that is checked has this many times the edges of all the random rows.
_HUB_ALLOWANCE = 2


@dataclass(frozen=True)
class Region:
    edges: EdgeList  # sorted, with its nodes renumbered
    rows: dict[str, Ids]  # For each target, these are the graph's ids of the rows.
    whole: dict[str, Ids]  # For each target, these rows have all of their edges.
    is_everything: bool

    @classmethod
    def of(cls, edges: EdgeList, num_edges: int, coupled: bool) -> Self:
        """Chooses a hub, and random rows that have about `num_edges` edges in all.

        `coupled` says that an edge's gradient depends on its destination's other edges.
        """
        if edges.num_edges <= num_edges:
            sources = destinations = np.ones(edges.num_nodes, bool)
        elif coupled:
            # A source's gradient then needs every edge of each of its destinations.
            costs = np.bincount(edges.src, edges.in_degrees[edges.dst], edges.num_nodes)
            sources = _choose(costs.astype(np.int64), num_edges // 2)
            destinations = _choose(edges.in_degrees, num_edges // 2)
            destinations[edges.dst[sources[edges.src]]] = True
        else:
            sources = _choose(edges.out_degrees, num_edges // 2)
            destinations = _choose(edges.in_degrees, num_edges // 2)
        ids = np.flatnonzero(sources[edges.src] | destinations[edges.dst])
        ids = ids[np.lexsort((edges.src[ids], edges.dst[ids]))]
        src, dst = edges.src[ids], edges.dst[ids]
        used = sources | destinations
        used[src] = used[dst] = True
        nodes, number = np.flatnonzero(used), np.cumsum(used) - 1
        whole = {
            "src": number[sources],
            "dst": number[destinations],
            "edge": np.flatnonzero(destinations[dst]),
        }
        return cls(
            EdgeList(len(nodes), number[src], number[dst]),
            {"src": nodes, "dst": nodes, "edge": ids},
            whole,
            len(ids) == edges.num_edges,
        )


def _choose(costs: Ids, budget: int) -> NDArray[np.bool_]:
    """Chooses random nodes within the budget, a large hub, and the cheapest node."""
    chosen = np.zeros(len(costs), bool)
    candidates = np.random.default_rng(0).permutation(len(costs))
    candidates = candidates[costs[candidates] <= budget // 4]
    chosen[candidates[np.cumsum(costs[candidates] + 1) <= budget]] = True
    chosen[np.where(costs <= 2 * _HUB_ALLOWANCE * budget, costs, 0).argmax()] = True
    chosen[np.where(costs > 0, costs, costs.max() + 1).argmin()] = True
    return chosen
