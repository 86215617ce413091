"""Reductions by an index in any order."""

from torch import Tensor

from . import _reductions as reductions
from ._arguments import broadcast, check_reduce  # noqa: F401 (programs import it here)
from ._groups import groups_of
from ._small_sums import small_sum


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the entries of `src` along `dim` that have the same `index`.

    Args:
        src: The data.
        index: Each entry's group. If it is 1-D, it lies along `dim`. Otherwise it lines
            up with the first axes of `src`, and is broadcast over the rest.
        dim: The axis to reduce.
        out: A tensor that takes part in the reduction, and is updated and returned.
        dim_size: The number of groups, without `out`. By default, `index.max() + 1`.
        reduce: "sum" (or "add"), "mul", "mean", "min" or "max".

    Returns:
        The shape of `src`, with the groups along `dim`. An empty group gets 0, or 1
        for "mul".
    """
    check_reduce(reduce, "mul")
    if reduce in ("min", "max"):
        groups = groups_of(src, index, dim, out, dim_size)
        return reductions.extreme(groups, src, reduce, out, with_arg=False)[0]
    if reduce == "mean":
        return scatter_mean(src, index, dim, out, dim_size)
    if reduce == "mul":
        return scatter_mul(src, index, dim, out, dim_size)
    return scatter_sum(src, index, dim, out, dim_size)


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Each group's sum, plus `out`. See `scatter` for the arguments."""
    if (total := small_sum(src, index, dim, out, dim_size)) is not None:
        return total
    groups = groups_of(src, index, dim, out, dim_size)
    return groups.sum(src) if out is None else groups.add_into(out, src)


def scatter_add(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Another name for `scatter_sum`."""
    return scatter_sum(src, index, dim, out, dim_size)


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Each group's product, times `out`. See `scatter` for the arguments."""
    groups = groups_of(src, index, dim, out, dim_size)
    product = groups.product(src)
    if out is not None:
        return out.mul_(product)
    # torch_scatter gives an empty group 1, but 0 if every group is empty.
    return product if src.numel() else product * 0


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """`scatter_sum` over each group's size. Integers are rounded down."""
    groups = groups_of(src, index, dim, out, dim_size)
    return reductions.mean(groups, src, out, "floor")


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Each group's minimum and its position, as in `scatter_max`."""
    groups = groups_of(src, index, dim, out, dim_size)
    return reductions.extreme_and_arg(groups, src, "min", out)


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Each group's maximum, and its first position along `dim`.

    NaN and -inf never win, nor does an entry that fails to beat `out`. A group with no
    winner keeps `out` or gets 0, and its position is `src.size(dim)`.
    """
    groups = groups_of(src, index, dim, out, dim_size)
    return reductions.extreme_and_arg(groups, src, "max", out)
