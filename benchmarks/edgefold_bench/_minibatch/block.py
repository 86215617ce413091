"""A sampled graph, as a neighbour sampler hands it over."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .._graphs import EdgeList


@dataclass(frozen=True)
class Block:
    """Edges grouped by destination. The first sources are the destinations themselves."""

    src: Tensor
    dst: Tensor
    indptr: Tensor
    num_src: int
    num_dst: int

    @classmethod
    def sample(cls, edges: EdgeList, batch_size: int, fanout: int) -> Self:
        """Up to `fanout` distinct neighbours for each of some random nodes."""
        rng = np.random.default_rng(0)
        seeds = rng.permutation(np.flatnonzero(edges.in_degrees))[:batch_size]
        degrees = edges.in_degrees[seeds]
        starts = (np.cumsum(edges.in_degrees) - edges.in_degrees)[seeds]
        offsets = [rng.choice(n, min(n, fanout), replace=False) for n in degrees]
        counts = np.minimum(degrees, fanout)
        drawn = edges.src[starts.repeat(counts) + np.concatenate(offsets)]
        sources = np.append(seeds, np.setdiff1d(drawn, seeds))
        number = np.empty(edges.num_nodes, np.int64)
        number[sources] = np.arange(len(sources))
        ids = (
            number[drawn],
            np.arange(len(seeds)).repeat(counts),
            np.append(0, counts.cumsum()),
        )
        src, dst, indptr = map(torch.from_numpy, ids)
        return cls(src, dst, indptr, len(sources), len(seeds))

    @property
    def sizes(self) -> tuple[int, int]:
        return self.num_src, self.num_dst

    def padded(self) -> EdgeList:
        """Returns the edges as a square graph, with as many destinations as sources."""
        return EdgeList(self.num_src, self.src.numpy(), self.dst.numpy())
