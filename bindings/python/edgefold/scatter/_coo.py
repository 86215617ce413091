"""Reductions by a sorted index, along its last axis."""

from torch import Tensor

from . import _reductions as reductions
from ._arguments import check_out, check_reduce, last_dim
from ._groups import by_index, groups_of
from ._scatter import scatter, scatter_max, scatter_min, scatter_sum


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """As `scatter` with `dim=index.dim() - 1`, but `reduce` cannot be "mul"."""
    check_reduce(reduce)
    if reduce == "mean":
        return segment_mean_coo(src, index, out, dim_size)
    return scatter(src, index, last_dim(index, src, "index"), out, dim_size, reduce)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter_sum` along the last axis of `index`."""
    return scatter_sum(src, index, last_dim(index, src, "index"), out, dim_size)


def segment_add_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Another name for `segment_sum_coo`."""
    return segment_sum_coo(src, index, out, dim_size)


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter_mean` along the last axis of `index`, but integers round toward 0."""
    groups = groups_of(src, index, last_dim(index, src, "index"), out, dim_size)
    return reductions.mean(groups, src, out, "trunc")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`scatter_min` along the last axis of `index`."""
    return scatter_min(src, index, last_dim(index, src, "index"), out, dim_size)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`scatter_max` along the last axis of `index`."""
    return scatter_max(src, index, last_dim(index, src, "index"), out, dim_size)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """The entries of `src` that `index` picks along its last axis. Overwrites `out`."""
    dim = last_dim(index, src, "index")
    if out is not None:
        check_out(out, src, dim, index.size(dim))
    result = by_index(src, index, dim, index.size(dim), src.size(dim)).gather(src)
    return result if out is None else out.copy_(result)
