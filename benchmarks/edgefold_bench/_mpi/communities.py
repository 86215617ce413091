"""A graph of communities, any slice of which can be made without the rest."""

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]

COMMUNITY_NODES = 2000
DEGREE = 30
STRAY_SHARE = 0.02  # This fraction of the edges may come from any community.


def edges_into(wanted: range, communities: int) -> tuple[Ids, Ids]:
    """The edges that end in the `wanted` communities, each a range of ids."""
    count = COMMUNITY_NODES * DEGREE
    src, dst = np.empty((2, len(wanted), count), np.int64)
    for i, community in enumerate(wanted):
        rng = np.random.default_rng(community)
        first = community * COMMUNITY_NODES
        src[i], dst[i] = first + rng.integers(COMMUNITY_NODES, size=(2, count))
        strays = rng.random(count) < STRAY_SHARE
        src[i, strays] = rng.integers(communities * COMMUNITY_NODES, size=strays.sum())
    return src.reshape(-1), dst.reshape(-1)
