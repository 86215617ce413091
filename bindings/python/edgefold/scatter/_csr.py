"""Reductions of runs of consecutive entries, given by their boundaries."""

import torch
from torch import Tensor

from .._plugins.torch.storage import is_stored
from . import _arguments as arguments
from . import _reductions as reductions
from ._groups import Groups
from ._kernel_groups import KernelGroups, kernels_take
from ._torch_groups import TorchGroups, worst


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces each run of `src` from `indptr[..., i]` up to `indptr[..., i + 1]`.

    Args:
        src: The data.
        indptr: The boundaries, in order along its last axis, which is the axis that is
            reduced. Its other axes are broadcast over the first ones of `src`.
        out: A tensor to overwrite and return.
        reduce: "sum" (or "add"), "mean", "min" or "max". An empty run gets 0.
    """
    arguments.check_reduce(reduce)
    return _reduce(src, indptr, out, reduce)[0]


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each run's sum. See `segment_csr` for the arguments."""
    return _reduce(src, indptr, out, "sum")[0]


def segment_add_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Another name for `segment_sum_csr`."""
    return segment_sum_csr(src, indptr, out)


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each run's mean. Integers are rounded toward 0."""
    return _reduce(src, indptr, out, "mean")[0]


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each run's minimum and its position, as in `segment_max_csr`."""
    value, arg = _reduce(src, indptr, out, "min", with_arg=True)
    assert arg is not None
    return value, arg


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each run's maximum, and its first position in `src`.

    NaN and -inf never win. A run with nothing else gets the lowest finite value, and an
    empty run gets 0. The position of either is the size of `src` along the axis.
    """
    value, arg = _reduce(src, indptr, out, "max", with_arg=True)
    assert arg is not None
    return value, arg


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Repeats entry `i` of `src` from `indptr[..., i]` up to `indptr[..., i + 1]`.

    Outside the runs, the result is 0, or what `out` held.
    """
    dim = arguments.last_dim(indptr, src, "indptr")
    indptr = _checked(indptr, src, dim)
    if src.size(dim) != indptr.size(dim) - 1:
        raise RuntimeError(
            f"src must have an entry for each of indptr's {indptr.size(dim) - 1} runs "
            f"along axis {dim}, but has shape {(*src.shape,)}"
        )
    if out is not None:
        entries = arguments.check_out(out, src, dim)
    else:
        entries = max(int(indptr.max()), 0) if indptr.numel() else 0
    groups = _runs(src, indptr, entries)
    if groups.size == src.size(dim):
        return groups.gather(src) if out is None else out.copy_(groups.gather(src))

    def gather(values: Tensor) -> Tensor:
        margin = values.new_zeros(arguments.resized(values.shape, dim, 1))
        return groups.gather(torch.cat([margin, values, margin], dim))

    if out is None:
        return gather(src)
    return out.copy_(torch.where(gather(torch.ones_like(src)) != 0, gather(src), out))


def _reduce(
    src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str, with_arg: bool = False
) -> tuple[Tensor, Tensor | None]:
    dim = arguments.last_dim(indptr, src, "indptr")
    indptr = _checked(indptr, src, dim)
    size = indptr.size(dim) - 1
    if out is not None:
        arguments.check_out(out, src, dim, size)
    groups, arg = _runs(src, indptr, src.size(dim)), None
    if reduce in ("min", "max"):
        value, arg, won = reductions.contest(groups, src, reduce, None, with_arg)
        if won is not None:
            value = value.masked_fill(~won, worst(src.dtype, reduce))
    elif reduce == "mean":
        value = reductions.mean(groups, src, None, "trunc")
    else:
        value = groups.sum(src)
    if groups.size != size:
        value = value.narrow(dim, 1, size).contiguous()
        arg = None if arg is None else arg.narrow(dim, 1, size).contiguous()
    if out is not None:
        # With no data, torch_scatter leaves `out` as it is.
        value = out.copy_(value) if src.numel() else out
    return value, arg


def _checked(indptr: Tensor, src: Tensor, dim: int) -> Tensor:
    """`indptr` as int64, and with at least one boundary."""
    indptr = arguments.checked_ids(indptr, src, "indptr")
    if dim:
        shape = (*src.shape[:dim], indptr.size(dim))
        arguments.check_stretches(indptr.shape, shape, "indptr")
    return indptr if indptr.size(dim) else indptr.new_zeros((*indptr.shape[:dim], 1))


def _runs(src: Tensor, indptr: Tensor, entries: int) -> Groups:
    """A group for each run, and perhaps one more on each side for entries in no run."""
    dim, rank = indptr.dim() - 1, src.dim()
    if arguments.is_readable(indptr) and is_stored(indptr) and indptr.numel():
        # NumPy's calls are several times quicker than PyTorch's on so little data.
        bounds = indptr.numpy()
        lengths = bounds[..., 1:] - bounds[..., :-1]
        if lengths.size and lengths.min() < 0:
            raise RuntimeError("indptr must not decrease along its last axis, but does")
        first, last = (bounds.min(), bounds.max()) if dim else (bounds[0], bounds[-1])
        if first < 0 or last > entries:
            raise RuntimeError(
                f"indptr must lie between 0 and the number of entries, {entries}, but "
                f"runs from {first} to {last}"
            )
        if lengths.size == lengths.shape[-1] and kernels_take(src):
            counts = torch.from_numpy(lengths.reshape(-1))
            if first > 0 or last < entries:
                margins = counts.new_tensor([first, entries - last])
                counts = torch.cat([margins[:1], counts, margins[1:]])
            return KernelGroups.from_lengths(counts, entries, dim, rank)
    # An entry's group is the number of boundaries at or before it.
    marks = indptr.new_zeros((*indptr.shape[:dim], entries + 1))
    index = marks.scatter_add(dim, indptr, torch.ones_like(indptr)).cumsum(dim)
    index = index[..., :entries]
    index = index.view((*index.shape, *(1,) * (rank - dim - 1)))
    return TorchGroups(index, dim, indptr.size(dim) + 1)
