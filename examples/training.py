"""The data and the training loop that the PyTorch examples share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from planetoid import Citations
from torch import Tensor, nn

# Given the epoch, its training loss and its validation accuracy.
OnEpoch = Callable[[int, float, float], None]


@dataclass(frozen=True)
class Dataset:
    """A node classification task."""

    src: Tensor  # (edges,); an undirected graph has both directions and no self-loops
    dst: Tensor  # (edges,)
    features: Tensor  # (nodes, features), dense or sparse COO
    labels: Tensor  # (nodes,)
    train: Tensor  # the ids of the nodes in each split
    validation: Tensor
    test: Tensor

    @classmethod
    def from_numpy(cls, data: Citations) -> Self:
        tensors = {name: torch.from_numpy(array) for name, array in vars(data).items()}
        return cls(**tensors | {"features": tensors["features"].to_sparse()})

    @property
    def num_classes(self) -> int:
        return int(self.labels.max()) + 1

    def edges_with_self_loops(self) -> tuple[Tensor, Tensor]:
        nodes = torch.arange(len(self.labels))
        return torch.cat([self.src, nodes]), torch.cat([self.dst, nodes])


def dropout(x: Tensor, training: bool, p: float = 0.5) -> Tensor:
    """Dropout that, on a sparse tensor, spends no time on the zeros."""
    if not x.is_sparse:
        return F.dropout(x, p, training)
    values = F.dropout(x.values(), p, training)
    return torch.sparse_coo_tensor(
        x.indices(), values, x.shape, is_coalesced=True, check_invariants=False
    )


def fit(
    model: nn.Module,
    inputs: tuple[object, ...],
    optimizer: torch.optim.Optimizer,
    data: Dataset,
    epochs: int,
    on_epoch: OnEpoch | None = None,
) -> float:
    """Trains `model(*inputs)`, which gives the logits of every node.

    Returns the test accuracy of the epoch with the lowest validation loss.
    """

    def loss_on(nodes: Tensor, logits: Tensor) -> Tensor:
        return F.cross_entropy(logits[nodes], data.labels[nodes])

    def accuracy_on(nodes: Tensor, logits: Tensor) -> float:
        return (logits[nodes].argmax(dim=1) == data.labels[nodes]).float().mean().item()

    best_loss, best_logits = float("inf"), None
    for epoch in range(1, epochs + 1):
        model.train()
        optimizer.zero_grad()
        loss = loss_on(data.train, model(*inputs))
        torch.autograd.backward(loss)
        optimizer.step()

        model.eval()
        with torch.no_grad():
            logits = model(*inputs)
        validation_loss = loss_on(data.validation, logits).item()
        if validation_loss < best_loss:
            best_loss, best_logits = validation_loss, logits
        if on_epoch:
            on_epoch(epoch, loss.item(), accuracy_on(data.validation, logits))
    if best_logits is None:
        raise RuntimeError("no epoch had a finite validation loss")
    return accuracy_on(data.test, best_logits)
