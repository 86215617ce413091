"""PyTorch's broadcasting and type promotion, for operands of which some are on edges."""

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._ops.message import Message, to_operand
from .._propagation import Propagation, Value, edge_message
from .._state import FLOATING, Declined, is_plain


def checked(route: Propagation, x: Any) -> Tensor:
    if not is_plain(x) or x.device != route.device or x.is_complex():
        raise Declined("an operand is not a dense, real tensor on the graph's device")
    tensor: Tensor = x
    return tensor


def on_edges(route: Propagation, x: Any, axis: int = 0) -> Value:
    """A Value as it is, or a plain tensor that has the edges along `axis`."""
    if isinstance(x, Value):
        return x
    if checked(route, x).shape[axis] != route.count:
        raise Declined("an operand has no row for each edge")
    return Value(edge_message(x, axis), axis, x.dtype, route.count)


def floating(route: Propagation, x: Any) -> Value:
    if x.dtype not in FLOATING:
        raise Declined("it is not floating-point")
    return on_edges(route, x)


class Aligned(NamedTuple):
    messages: list[Message]
    axis: int
    dtype: torch.dtype
    edges: int

    def value(self, message: Message, dtype: torch.dtype | None = None) -> Value:
        dtype = dtype or self.dtype
        if dtype not in FLOATING and dtype is not torch.bool:
            raise Declined("it gives integers")
        return Value(message, self.axis, dtype, self.edges)


def align(route: Propagation, *operands: Any) -> Aligned:
    """Makes Messages of Values, tensors and numbers that broadcast together."""
    arrays = [x for x in operands if not isinstance(x, (int, float))]
    rank = max([x.ndim for x in arrays])
    values = [x for x in arrays if isinstance(x, Value)]
    lead = values[0] if values else _first_on_edges(route, arrays, rank)
    axis = values[0].axis + rank - lead.ndim if values else 0
    # A tensor with no axes does not widen the others.
    dtype = functools.reduce(_promote, [x.dtype for x in arrays if x.ndim])

    messages = []
    for x in operands:
        if isinstance(x, (int, float)):
            messages.append(to_operand(x, "a number"))
            continue
        own = axis - (rank - x.ndim)
        if not isinstance(x, Value):
            x = checked(route, x)
            if x.dtype is not dtype and dtype in FLOATING and x.dtype is not torch.bool:
                x = x.to(dtype)
            if x is not lead and (own < 0 or x.shape[own] == 1):
                messages.append(_shared(x if own < 0 else x.squeeze(own), dtype))
                continue
            x = on_edges(route, x, own)
        if x.axis != own:
            raise Declined("it pairs each edge with every other")
        extra = (1,) * (rank - x.ndim)
        messages.append(
            x.message.reshape(extra + x.message.shape) if extra else x.message
        )
    return Aligned(messages, axis, dtype, route.count)


def _first_on_edges(route: Propagation, arrays: list[Tensor], rank: int) -> Tensor:
    for x in arrays:
        if x.ndim == rank and x.shape[0] == route.count:
            return x
    raise Declined("no operand has a row for each edge")


def _promote(a: torch.dtype, b: torch.dtype) -> torch.dtype:
    return a if a is b else torch.promote_types(a, b)


def _shared(x: Tensor, dtype: torch.dtype) -> Message:
    return to_operand(x.to(dtype) if x.dtype is torch.bool else x, "an operand")
