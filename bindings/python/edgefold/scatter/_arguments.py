"""Checks of the arguments. They raise the types of error that torch_scatter raises."""

import operator
from collections.abc import Sequence

import torch
from torch import Tensor

from .._plugins.torch import storage

_compiling = torch.compiler.is_compiling
_transforms_active = torch._C._are_functorch_transforms_active
_modes = torch._C._len_torch_dispatch_stack
_jit_trace = torch._C._is_tracing


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """`src` stretched to the shape of `other`. If it is 1-D, it lies along `dim`."""
    dim = checked_dim(dim, other)
    return src.view(aligned_shape(src, other.dim(), dim)).expand_as(other)


def aligned_shape(index: Tensor, rank: int, dim: int) -> tuple[int, ...]:
    """The shape of `index`, with the axes of size 1 that bring it up to `rank`."""
    shape = (1,) * (dim if index.dim() == 1 else 0) + tuple(index.shape)
    return shape + (1,) * (rank - len(shape))


def resized(shape: Sequence[int], dim: int, size: int) -> tuple[int, ...]:
    return (*shape[:dim], size, *shape[dim + 1 :])


def is_readable(ids: Tensor) -> bool:
    """Whether reading the values waits for no GPU, and disturbs no tracer."""
    if _compiling():
        return False
    return ids.is_cpu and not (_transforms_active() or _modes() or _jit_trace())


def is_plain(tensor: Tensor) -> bool:
    return type(tensor) in (Tensor, torch.nn.Parameter)


def is_intact(tensor: Tensor) -> bool:
    """Whether it has memory of its own, or is a message that `edgefold.pyg` deferred.

    Asking such a message for its storage would make it be computed.
    """
    return hasattr(type(tensor), "_is_deferred") or storage.is_stored(tensor)


def checked_dim(dim: int, src: Tensor) -> int:
    """`dim` as a count from the first axis."""
    _check_tensor(src, "src")
    if not -src.dim() <= dim < src.dim():
        error = RuntimeError if 0 < src.dim() <= dim else IndexError
        raise error(f"dim must be an axis of src's shape {(*src.shape,)}, but is {dim}")
    return dim % src.dim()


def last_dim(ids: Tensor, src: Tensor, name: str) -> int:
    """The axis that a segment function works along, which is the last one of `ids`."""
    _check_tensor(src, "src")
    _check_tensor(ids, name)
    if not 1 <= ids.dim() <= src.dim():
        raise RuntimeError(
            f"{name} must have at least one axis, and no more than src's {src.dim()}, "
            f"but has shape {(*ids.shape,)}"
        )
    return ids.dim() - 1


def checked_ids(ids: Tensor, src: Tensor, name: str) -> Tensor:
    """`ids` as int64."""
    _check_tensor(ids, name)
    if ids.device != src.device:
        raise RuntimeError(
            f"{name} must be on src's device, {src.device}, but is on {ids.device}"
        )
    if is_plain(src) and is_readable(ids):
        ids = storage.stored(ids, name)
    if ids.dtype == torch.int64:
        return ids
    if ids.dtype != torch.int32:
        raise RuntimeError(f"{name} must be int64 or int32, but is {ids.dtype}")
    return ids.long()


def check_stretches(own: Sequence[int], shape: Sequence[int], name: str) -> None:
    if len(own) != len(shape) or any(a != 1 and a != b for a, b in zip(own, shape)):
        raise RuntimeError(
            f"{name} must broadcast to shape {(*shape,)}, but lines up with src as "
            f"{(*own,)}"
        )


def count_groups(index: Tensor, size: int | None) -> int:
    """`size`, or else as many groups as `index` needs. Checks the range of `index`."""
    if size is not None and not isinstance(size, (int, torch.SymInt)):
        size = operator.index(size)
    if size is not None and size < 0:
        raise RuntimeError(f"dim_size must not be negative, but is {size}")
    if index.numel() == 0:
        return 0 if size is None else size
    if not is_readable(index):
        return int(index.max()) + 1 if size is None else size
    low, high = map(int, torch.aminmax(index))
    if low < 0:
        raise RuntimeError(f"index must not be negative, but holds {low}")
    if size is not None and high >= size:
        raise RuntimeError(
            f"index must be below the number of groups, {size}, but holds {high}"
        )
    return high + 1 if size is None else size


def check_out(out: Tensor, src: Tensor, dim: int, size: int | None = None) -> int:
    """Returns the size of `out` along `dim`, which must be `size` if that is given."""
    _check_tensor(out, "out")
    if (out.dtype, out.device) != (src.dtype, src.device):
        raise RuntimeError(
            f"out must be {src.dtype} on {src.device}, like src, but is {out.dtype} on "
            f"{out.device}"
        )
    if size is None:
        size = out.size(dim) if out.dim() > dim else src.size(dim)
    if tuple(out.shape) != (shape := resized(src.shape, dim, size)):
        raise RuntimeError(f"out must have shape {shape}, but has {(*out.shape,)}")
    return size


def check_reduce(reduce: str, *others: str) -> None:
    if reduce not in (known := ("sum", "add", "mean", "min", "max", *others)):
        raise ValueError(f"reduce must be one of {', '.join(known)}, but is {reduce!r}")


def _check_tensor(value: object, name: str) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, but is {type(value).__name__}")
    if is_readable(value) and not is_intact(value):
        storage.check_not_freed(value, name)
