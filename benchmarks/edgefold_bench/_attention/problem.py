"""The random arrays that every contender, and the reference, is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from .._contender import Call, make_call
from .suite import Shape

# Takes the operands of a Problem, in their order.
Attend = Callable[..., Tensor]


@dataclass(frozen=True)
class Problem:
    """One attention's operands, and the gradient of its result."""

    kind: str
    shape: Shape
    operands: dict[str, Tensor]
    upstream: Tensor

    @classmethod
    def random(cls, kind: str, shape: Shape, num_nodes: int) -> Self:
        generator = torch.Generator().manual_seed(0)

        def draw(size: tuple[int, ...]) -> Tensor:
            return torch.empty(size).uniform_(-1, 1, generator=generator)

        features, scores = (num_nodes, *shape), (num_nodes, shape.heads)
        sizes: dict[str, dict[str, tuple[int, ...]]] = {
            "dot": {"q": features, "k": features, "v": features},
            "gat": {"src_score": scores, "dst_score": scores, "v": features},
            "gatv2": {"src": features, "dst": features, "weight": shape},
        }
        operands = {name: draw(size) for name, size in sizes[kind].items()}
        return cls(kind, shape, operands, draw(features))

    def call(self, attend: Attend) -> Call:
        """Returns the result, and then the gradient of each operand."""
        return make_call(attend, tuple(self.operands.values()), self.upstream)
