"""Views, slices and concatenations that leave each edge's values together."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._ops.message import concat
from .._propagation import Propagation, Value
from .._state import FLOATING, Declined
from .operands import on_edges
from .table import rule


def _sizes(given: Sequence[Any]) -> list[int]:
    is_packed = len(given) == 1 and isinstance(given[0], (tuple, list))
    return [operator.index(size) for size in (given[0] if is_packed else given)]


@rule("view", "reshape", is_view=True)
def reshape(route: Propagation, input: Value, *shape: Any) -> Value:
    sizes, total = _sizes(shape), math.prod(input.shape)
    if -1 in sizes:
        sizes[sizes.index(-1)] = total // -math.prod(sizes)
    before = math.prod(input.shape[: input.axis])
    for axis, size in enumerate(sizes):
        if size == route.count and math.prod(sizes[:axis]) == before and min(sizes) > 0:
            message = input.message.reshape(sizes[:axis] + sizes[axis + 1 :])
            return Value(message, axis, input.dtype, route.count)
    raise Declined("it mixes the edges with the features")


@rule("view_as", "reshape_as", is_view=True)
def _view_as(route: Propagation, input: Value, other: Any) -> Value:
    return reshape(route, input, other.shape)


@rule("contiguous", is_view=True)
def _contiguous(route: Propagation, input: Value) -> Value:
    return input.like(input.message)


@rule("unsqueeze", is_view=True)
def unsqueeze(route: Propagation, input: Value, dim: int) -> Value:
    dim = range(input.ndim + 1)[dim]
    axis, shape = input.axis + (dim <= input.axis), input.message.shape
    at = dim - (dim > input.axis)
    message = input.message.reshape((*shape[:at], 1, *shape[at:]))
    return Value(message, axis, input.dtype, route.count)


@rule("squeeze", is_view=True)
def _squeeze(route: Propagation, input: Value, dim: Any = None) -> Value:
    every = range(input.ndim)
    dims = every if dim is None else [every[i] for i in _sizes([dim])]
    kept = [size for i, size in enumerate(input.shape) if size != 1 or i not in dims]
    return reshape(route, input, kept)


@rule("flatten", is_view=True)
def _flatten(
    route: Propagation, input: Value, start_dim: int = 0, end_dim: int = -1
) -> Value:
    start, end = range(input.ndim)[start_dim], range(input.ndim)[end_dim]
    if start > end:
        raise Declined
    return reshape(route, input, *input.shape[:start], -1, *input.shape[end + 1 :])


@rule("unflatten", is_view=True)
def _unflatten(route: Propagation, input: Value, dim: int, sizes: Any) -> Value:
    dim = range(input.ndim)[dim]
    return reshape(route, input, *input.shape[:dim], *sizes, *input.shape[dim + 1 :])


@rule("permute", is_view=True)
def _permute(route: Propagation, input: Value, *dims: Any) -> Value:
    order = [range(input.ndim)[dim] for dim in _sizes(dims)]
    features = [dim for dim in order if dim != input.axis]
    long = [dim for dim in features if input.shape[dim] != 1]
    if long != sorted(long) or sorted(order) != list(range(input.ndim)):
        raise Declined("it reorders the features")
    message = input.message.reshape([input.shape[dim] for dim in features])
    return Value(message, order.index(input.axis), input.dtype, route.count)


@rule("transpose", is_view=True)
def _transpose(route: Propagation, input: Value, dim0: int, dim1: int) -> Value:
    order = list(range(input.ndim))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return _permute(route, input, order)


@rule("repeat", "tile")
def _repeat(route: Propagation, input: Any, *repeats: Any) -> Value:
    x, counts = on_edges(route, input), _sizes(repeats)
    if len(counts) != x.ndim or counts.pop(x.axis) != 1:
        raise Declined("it repeats the edges")
    message = x.message
    for axis, count in enumerate(counts):
        message = message if count == 1 else concat([message] * count, axis)
    return x.like(message)


@rule("expand", is_view=True)
def _expand(route: Propagation, input: Value, *sizes: Any) -> Value:
    pairs = list(zip(input.shape, _sizes(sizes), strict=True))
    if any(old != 1 and new not in (-1, old) for old, new in pairs):
        raise Declined
    return _repeat(route, input, [1 if new in (-1, old) else new for old, new in pairs])


@rule("expand_as", is_view=True)
def _expand_as(route: Propagation, input: Value, other: Any) -> Value:
    return _expand(route, input, other.shape)


def select(route: Propagation, input: Value, index: Any) -> Value:
    """Indexing by integers, slices, None and ..., with `:` for the edges."""
    entries = list(index) if isinstance(index, tuple) else [index]
    if not all(x is None or x is ... or type(x) in (int, slice) for x in entries):
        raise Declined("its index is not made of integers and slices")
    if any(isinstance(x, slice) and x.step is not None and x.step < 1 for x in entries):
        raise Declined
    at = entries.index(...) if ... in entries else len(entries)
    missing = input.ndim - sum(x is not None and x is not ... for x in entries)
    entries[at : at + 1] = [slice(None)] * missing
    position = [i for i, x in enumerate(entries) if x is not None][input.axis]
    if entries.pop(position) != slice(None):
        raise Declined("it picks some of the edges")
    axis = sum(not isinstance(x, int) for x in entries[:position])
    return Value(input.message[tuple(entries)], axis, input.dtype, route.count)


@rule("select", is_view=True)
def _select(route: Propagation, input: Value, dim: int, index: Any) -> Value:
    return select(route, input, (*[slice(None)] * range(input.ndim)[dim], index))


@rule("narrow", is_view=True)
def _narrow(
    route: Propagation, input: Value, dim: int, start: int, length: int
) -> Value:
    if not 0 <= start < start + length <= input.shape[dim]:
        raise Declined
    return _select(route, input, dim, slice(start, start + length))


def _parts(route: Propagation, tensors: Sequence[Any]) -> list[Value]:
    axis = next((x.axis for x in tensors if isinstance(x, Value)), 0)
    parts = [on_edges(route, x, axis) for x in tensors]
    if any(x.axis != axis or x.dtype not in FLOATING for x in parts):
        raise Declined("it joins tensors that are not floating-point")
    return parts


@rule(torch.cat, torch.concat, torch.concatenate)
def _cat(route: Propagation, tensors: Sequence[Any], dim: int = 0) -> Value:
    first, *_ = parts = _parts(route, tensors)
    dtype = first.dtype
    for x in parts:
        dtype = torch.promote_types(dtype, x.dtype)
    message = concat([x.message for x in parts], first.feature_axis(dim))
    return Value(message, first.axis, dtype, route.count)


@rule(torch.stack)
def _stack(route: Propagation, tensors: Sequence[Any], dim: int = 0) -> Value:
    return _cat(route, [unsqueeze(route, x, dim) for x in _parts(route, tensors)], dim)


def pieces(function: Any, input: Tensor, *args: Any, **kwargs: Any) -> list[Any]:
    """For `split`, `chunk` or `unbind`, the index of each result."""
    # Each result's offset and shape, in a tensor with no memory, say where it lies.
    whole = torch.empty(input.shape, device="meta")
    results = function(whole, *args, **kwargs)
    is_unbind = function.__name__ == "unbind"
    dim = kwargs.get("dim", args[-1] if len(args) > (not is_unbind) else 0)
    before = [slice(None)] * range(input.ndim)[dim]
    if is_unbind:
        return [(*before, i) for i in range(len(results))]
    starts = [x.storage_offset() // whole.stride(dim) for x in results]
    return [(*before, slice(i, i + x.shape[dim])) for i, x in zip(starts, results)]
