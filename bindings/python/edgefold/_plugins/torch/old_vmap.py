"""Gradients under `is_grads_batched=True`, whose vmap takes no rules from extensions."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def is_batch(x: Tensor | None) -> bool:
    """Before PyTorch 2.4, only its dispatch keys tell such a tensor from torch.func's."""
    if x is None or torch._C._has_storage(x):
        return False
    return re.search(r"\bBatched\b", str(torch._C._dispatch_keys(x))) is not None


def for_each(
    backward: Callable[[Any], Sequence[Tensor | None]], gradients: Sequence[Any]
) -> list[Tensor | None]:
    """Calls `backward` on each sample of the gradients, and batches what it gives."""
    level = torch._C._vmapmode_increment_nesting() - 1
    torch._C._vmapmode_decrement_nesting()
    size = len(torch._remove_batch_dim(next(filter(is_batch, gradients)), level, 1, 0))
    batches: list[Any] = [
        [None] * size if g is None else torch._remove_batch_dim(g, level, size, 0)
        for g in gradients
    ]
    return [
        None if each[0] is None else torch._add_batch_dim(torch.stack(each), 0, level)
        for each in zip(*map(backward, zip(*batches)))
    ]
