"""What every contender is given, and what it must provide."""

from collections.abc import Iterator, Sequence
from itertools import cycle, pairwise
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from .._graphs import EdgeList
from .._training.network import CLASSES, FEATURES, Dataset, Weights


class BlockIds(NamedTuple):
    """A block in plain int64 tensors, for checking."""

    src: Tensor
    dst: Tensor
    src_ids: Tensor
    dst_ids: Tensor
    edge_ids: Tensor


class Contender(Protocol):
    def sample(self, nodes: Tensor) -> Sequence[Any]: ...

    def ids_of(self, block: Any) -> BlockIds: ...

    def network(self) -> nn.Module:
        """GraphSAGE with `Task.weights`. It takes the blocks, and every node's features."""


class Task:
    def __init__(self, edges: EdgeList, batch_size: int, fanouts: list[int]) -> None:
        self.edges, self.fanouts, self.data = edges, fanouts, Dataset(edges.num_nodes)
        generator = torch.Generator().manual_seed(0)
        order = torch.randperm(edges.num_nodes, generator=generator)
        self._batches = order.split(batch_size)[: max(len(order) // batch_size, 1)]

    def batches(self) -> Iterator[Tensor]:
        return cycle(self._batches)

    def weights(self) -> list[Weights]:
        widths = [FEATURES] * len(self.fanouts) + [CLASSES]
        return [Weights.random(a, 1, b) for a, b in pairwise(widths)]
