"""PyTorch, on the CPU or a GPU."""

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from .._contest import Call


def convert(values: NDArray[Any], dtype: str, device: str) -> Tensor:
    return torch.from_numpy(values).to(device, getattr(torch, dtype))


def make_call(
    function: Callable[..., Tensor],
    graph: Any,
    operands: tuple[Tensor, ...],
    upstream: Tensor | None,
) -> Call:
    leaves = tuple(operand.detach().requires_grad_() for operand in operands)

    def forward() -> tuple[Tensor, ...]:
        return (function(graph, *operands),)

    def forward_and_backward() -> tuple[Tensor, ...]:
        result = function(graph, *leaves)
        return (result, *torch.autograd.grad(result, leaves, upstream))

    return forward if upstream is None else forward_and_backward
