"""What is timed: a call that returns an op's result and then any gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ._inputs import Floats, Inputs

Call = Callable[[], tuple[Tensor, ...]]


@dataclass(frozen=True)
class Tensors:
    """`Inputs` in memory that PyTorch allocated, and so aligned as a user's would be."""

    on_src: Tensor
    on_dst: Tensor
    on_edge: Tensor

    @classmethod
    def copy_of(cls, inputs: Inputs) -> Self:
        return cls(*map(torch.tensor, (inputs.on_src, inputs.on_dst, inputs.on_edge)))


def make_call(
    op: Callable[..., Tensor], operands: tuple[Tensor, ...], upstream: Tensor | None
) -> Call:
    """`op(*operands)` and, given an upstream gradient, every operand's gradient."""
    if upstream is None:
        return lambda: (op(*operands),)
    leaves = tuple(operand.detach().requires_grad_() for operand in operands)

    def forward_and_backward() -> tuple[Tensor, ...]:
        result = op(*leaves)
        return (result, *torch.autograd.grad(result, leaves, upstream))

    return forward_and_backward


def to_numpy(output: Tensor) -> Floats:
    """A dense output, or the per-edge values of a sparse one."""
    output = output.detach()
    return (output.values() if output.is_sparse_csr else output).numpy()
