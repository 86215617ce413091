"""From an index to its groups, on the kernels if they can serve it."""

from typing import TypeAlias

from torch import Tensor

from . import _arguments as arguments
from ._kernel_groups import KernelGroups, kernels_take
from ._torch_groups import TorchGroups

Groups: TypeAlias = KernelGroups | TorchGroups


def groups_of(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None
) -> Groups:
    """The groups of a scatter function. `out` overrules `dim_size`."""
    dim = arguments.checked_dim(dim, src)
    if out is not None:
        dim_size = arguments.check_out(out, src, dim)
    return by_index(src, index, dim, src.size(dim), dim_size)


def by_index(
    src: Tensor, index: Tensor, dim: int, entries: int, size: int | None
) -> Groups:
    """`src` has a row along `dim` for each entry or, in a gather, for each group."""
    index = arguments.checked_ids(index, src, "index")
    rank = src.dim()
    if index.shape != (entries,):
        own = arguments.aligned_shape(index, rank, dim)
        shape = arguments.resized(src.shape, dim, entries)
        arguments.check_stretches(own, shape, "index")
        index = index.view(own).expand(arguments.resized(own, dim, entries))
        index = _without_repeats(index, dim)
    size = arguments.count_groups(index, size)
    if index.dim() == 1 and kernels_take(src):
        return KernelGroups.from_index(index, size, dim, rank)
    return TorchGroups(index.view(arguments.aligned_shape(index, rank, dim)), dim, size)


def _without_repeats(index: Tensor, dim: int) -> Tensor:
    """The 1-D index that `index` is a broadcast of, if there is one; else `index`."""
    if not arguments.is_readable(index):
        return index
    others = [axis for axis in range(index.dim()) if axis != dim]
    if index.numel() and all(index.size(i) == 1 or not index.stride(i) for i in others):
        return index.as_strided((index.size(dim),), (index.stride(dim),))
    return index
