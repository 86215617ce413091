"""The two-layer network, its first weights and its epoch, which every contender shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._contest import Call

FEATURES, CLASSES = 128, 47
HEADS, HEAD_WIDTH = 4, 32  # The other models' hidden layer has as many features in all.


@dataclass(frozen=True)
class Weights:
    """The weights of one layer, for any of the models."""

    neighbours: Tensor  # (out, in)
    own: Tensor  # (out, in), for GraphSAGE
    src: Tensor  # (1, heads, width), for GAT
    dst: Tensor

    @classmethod
    def random(cls, in_features: int, heads: int, width: int) -> Self:
        generator = torch.Generator().manual_seed(width)

        def draw(*size: int) -> Tensor:
            return torch.randn(size, generator=generator) / float(size[-1] ** 0.5)

        matrix, vectors = (heads * width, in_features), (1, heads, width)
        return cls(draw(*matrix), draw(*matrix), draw(*vectors), draw(*vectors))

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of input and output features."""
        return self.neighbours.shape[1], self.neighbours.shape[0]


@dataclass(frozen=True)
class Layer:
    module: nn.Module
    forward: Callable[[Tensor], Tensor]
    gradient: Callable[[], Any]  # of `Weights.neighbours`


MakeLayer = Callable[[Weights], Layer]
Prepare = Callable[[], MakeLayer]  # builds the graph


def load(module: nn.Module, values: dict[str, Tensor]) -> None:
    """Sets the named parameters, and zeroes the rest, which are biases."""
    zeros = {name: torch.zeros_like(x) for name, x in module.state_dict().items()}
    module.load_state_dict(zeros | values)


class Dataset:
    def __init__(self, num_nodes: int, dtype: torch.dtype = torch.float32) -> None:
        generator = torch.Generator().manual_seed(0)
        self.features = torch.randn(num_nodes, FEATURES, generator=generator).to(dtype)
        self.labels = torch.randint(CLASSES, (num_nodes,), generator=generator)


def make_epoch(prepare: Prepare, data: Dataset) -> Call:
    """Forward, loss, backward and Adam. It returns the logits and the first gradient."""
    make_layer = prepare()
    first = make_layer(Weights.random(FEATURES, HEADS, HEAD_WIDTH))
    second = make_layer(Weights.random(HEADS * HEAD_WIDTH, 1, CLASSES))
    modules = nn.ModuleList([first.module, second.module]).to(data.features.dtype)
    optimizer = torch.optim.Adam(modules.parameters(), lr=0.001)

    def epoch() -> tuple[Tensor, ...]:
        optimizer.zero_grad()
        logits = second.forward(F.relu(first.forward(data.features)))
        F.cross_entropy(logits, data.labels).backward()
        optimizer.step()
        return logits.detach(), first.gradient()

    return epoch


def edge_weights(src: Tensor, dst: Tensor) -> Tensor:
    """GCN's normalisation. Every node has a self-loop."""
    return (torch.bincount(src)[src] * torch.bincount(dst)[dst]).float().rsqrt()
