"""Sums that PyTorch finishes sooner than a graph can be built and run."""

import torch
from torch import Tensor

from ._arguments import is_intact, is_readable

# The kernels win from about this many elements. Autograd in Python delays that point.
_SMALL, _SMALL_WITH_GRADIENT = 3 << 17, 3 << 18
# With fewer elements than this in a row, building the graph outlasts any sum.
_NARROW = 8


def small_sum(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None
) -> Tensor | None:
    """`scatter_sum` with a 1-D index; or None, if the general code must take the call.

    A call takes microseconds, so PyTorch checks the arguments. If it refuses them, the
    general code says why.
    """
    try:
        if not (is_readable(src) and is_intact(src) and is_intact(index)):
            return None
        small = _SMALL_WITH_GRADIENT if src.requires_grad else _SMALL
        if out is not None:
            # The kernels would also make a result of this size, and add it to `out`.
            small += 4 * out.numel()
        small = max(small, _NARROW * index.numel())
        if not (0 < src.numel() < small and index.dtype is torch.int64):
            return None
        shape, (step,) = [*src.shape], index.stride()
        if index.numel() != shape[dim]:
            return None
        strides = [0] * len(shape)
        strides[dim] = step
        stretched = index.as_strided(shape, strides)
        if out is None:
            shape[dim] = int(index.max()) + 1 if size is None else size
            return src.new_zeros(shape).scatter_add_(dim, stretched, src)
        shape[dim] = out.size(dim)
        if [*out.shape] != shape or out.dtype is not src.dtype or not is_intact(out):
            return None
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
        return None
    # A failure may have changed `out`, so the call cannot be tried again.
    return out.scatter_add_(dim, stretched, src)
