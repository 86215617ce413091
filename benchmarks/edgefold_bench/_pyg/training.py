"""One model on one dataset, and the training step that every contender shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgefold import pyg

from .._timing import WithSetup
from .batches import Batch, Dataset
from .models import EDGE_DATA, Network


@dataclass(frozen=True)
class Task:
    model: str
    width: int
    data: Dataset

    @cached_property
    def batches(self) -> list[Batch]:
        return self.data.batches(self.width, EDGE_DATA.get(self.model))

    def network(self, **options: Any) -> Network:
        return Network(self.model, self.width, self.data, **options)


class Step(WithSetup):
    """Forward, loss, backward and Adam. It returns the logits, loss and gradients.

    Only edgefold's step has `enable`, which turns edgefold on. The peers' turn it off.
    """

    def __init__(
        self,
        network: nn.Module,
        batches: Sequence[Batch],
        *,
        enable: Callable[[], None] | None = None,
        forward: Callable[..., Tensor] | None = None,
    ) -> None:
        self._forward = forward or network
        self._parameters = list(network.parameters())
        self._optimizer = torch.optim.Adam(self._parameters)
        self._switch = enable or pyg.disable
        self._batches = cycle(batches)
        self._next: list[Batch] = []

    def set_up(self) -> None:
        self._switch()
        batch = next(self._batches)
        # edgefold remembers an edge_index while it lives, so molecules come as copies.
        self._next.append(batch if batch.molecule is None else batch.clone())

    def __call__(self) -> tuple[Any, ...]:
        batch = self._next.pop()
        self._optimizer.zero_grad()
        logits = self._forward(batch.x, batch.graph, batch.edge_data, batch.molecule)
        loss = F.cross_entropy(logits, batch.labels)
        loss.backward()
        self._optimizer.step()
        return logits.detach(), loss.detach(), *(x.grad for x in self._parameters)

    def run(self) -> tuple[Any, ...]:
        self.set_up()
        return self()
