"""Functions of several reductions, which share one set of groups."""

import torch
from torch import Tensor

from ._arguments import resized
from ._groups import Groups, groups_of
from ._reductions import extreme
from ._torch_groups import without_nan

# torch_scatter adds this to the divisor of a variance.
_STD_EPS = 1e-6


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """Each group's standard deviation. See `scatter` for the arguments.

    The squared deviations are added into `out`, but the result is a new tensor.
    """
    if isinstance(src, Tensor) and not (
        src.is_floating_point() or src.dtype.is_complex
    ):
        src = src.to(torch.get_default_dtype())
    groups = groups_of(src, index, dim, out, dim_size)
    deviation = src - groups.gather(groups.mean(src))
    squares = deviation * deviation
    total = groups.sum(squares) if out is None else groups.add_into(out, squares)
    counts = (groups.counts() - (1 if unbiased else 0)).clamp(min=1)
    divisor = counts.to(torch.promote_types(src.dtype, torch.float32)) + _STD_EPS
    return (total / divisor).sqrt().to(src.dtype)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """The logarithm of each group's sum of exponentials, which includes `out`.

    NaN is left out, and a group with no entry above -inf gets 0.
    """
    x, groups = _prepare(src, index, dim, out, dim_size)
    start = x.new_full(resized(x.shape, groups.dim, groups.size), -torch.inf)
    peak, _ = extreme(groups, x, "max", start, with_arg=False)
    total = groups.sum(without_nan(x - groups.gather(peak), "max").exp())
    if out is not None:
        # An infinity here would give `out` a gradient of NaN in an empty group.
        total = total + (out - peak).masked_fill(peak.isneginf(), -torch.inf).exp()
    result = ((total + eps).log() + peak).to(src.dtype).nan_to_num(neginf=0.0)
    return result if out is None else out.copy_(result)


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """The softmax within each group, in the shape of `src`."""
    x, groups = _prepare(src, index, dim, None, dim_size)
    # A shift does not change a softmax, so the peak needs no gradient.
    weights = (x - _peaks(groups, x.detach())).exp()
    return (weights / groups.gather(groups.sum(weights))).to(src.dtype)


def scatter_log_softmax(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    eps: float = 1e-12,
    dim_size: int | None = None,
) -> Tensor:
    """The logarithm of `scatter_softmax`. `eps` is added to each group's sum."""
    x, groups = _prepare(src, index, dim, None, dim_size)
    shifted = x - _peaks(groups, x)
    normalizer = (groups.sum(shifted.exp()) + eps).log()
    return (shifted - groups.gather(normalizer)).to(src.dtype)


def _prepare(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None
) -> tuple[Tensor, Groups]:
    """`src` in at least float32, so that a half result is rounded once; and its groups."""
    groups = groups_of(src, index, dim, out, dim_size)
    if not src.is_floating_point():
        raise ValueError(f"src must have a floating type, but is {src.dtype}")
    return src.to(torch.promote_types(src.dtype, torch.float32)), groups


def _peaks(groups: Groups, x: Tensor) -> Tensor:
    """The maximum of each entry's group."""
    return groups.gather(extreme(groups, x, "max", None, with_arg=False)[0])
