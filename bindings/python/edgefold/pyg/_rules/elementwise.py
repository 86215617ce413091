"""Arithmetic, activations and masks."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..._ops.message import Message, where
from .._propagation import Propagation, Value, edge_message
from .._state import FLOATING, Declined
from .operands import align, floating, on_edges
from .table import rule

_Unary = Callable[..., Message]


def _unary(names: str, function: _Unary) -> None:
    """`function` takes the Message, and then the operation's other arguments."""

    @rule(*names.split())
    def apply(route: Propagation, input: Any, /, *args: Any, **kwargs: Any) -> Value:
        x = floating(route, input)
        if kwargs.pop("inplace", False):
            raise Declined
        for number in (*args, *kwargs.values()):
            if not isinstance(number, (int, float, str, type(None))):
                raise Declined("a parameter is a tensor")
        return x.like(function(x.message, *args, **kwargs))


@functools.cache
def _slope_at_bound(has_min: bool, has_max: bool) -> float:
    """The derivative of `clamp` at a bound, which depends on the version of PyTorch."""
    with torch.inference_mode(False), torch.enable_grad():
        x = torch.tensor(0.0 if has_min else 1.0, device="cpu", requires_grad=True)
        # No hook of the user's, such as a checkpoint's, should see this saved tensor.
        with torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda x: x):
            y = x.clamp(0.0 if has_min else None, 1.0 if has_max else None)
        return float(torch.autograd.grad(y, x)[0])


def _bounded(
    m: Message, low: float | None, high: float | None, slope: float
) -> Message:
    """`slope` is the derivative at a bound."""
    if (low is None and high is None) or (None not in (low, high) and not low < high):  # type: ignore[operator]
        raise Declined("its bounds leave no interval")
    if slope == 1:
        return m.clip(low, high)
    if slope == 0:
        m = m if low is None else where(m <= low, low, m)
        return m if high is None else where(m >= high, high, m)
    m = m if low is None else m.maximum(low)
    return m if high is None else m.minimum(high)


def clamp(m: Message, min: float | None = None, max: float | None = None) -> Message:
    return _bounded(m, min, max, _slope_at_bound(min is not None, max is not None))


def _softplus(m: Message, beta: float = 1, threshold: float = 20) -> Message:
    scaled = m if beta == 1 else m * beta
    smooth = scaled.softplus() if beta == 1 else scaled.softplus() / beta
    return smooth if threshold == math.inf else where(scaled > threshold, m, smooth)


@rule("softplus")
def _softplus_rule(
    route: Propagation, input: Any, beta: float = 1, threshold: float = 20
) -> Value:
    x = floating(route, input)
    # Above 17, softplus is the identity to within float32's rounding.
    is_moot = threshold >= 17 and x.dtype is not torch.float64
    return x.like(_softplus(x.message, beta, math.inf if is_moot else threshold))


def _gelu(m: Message, approximate: str = "none") -> Message:
    if approximate == "none":
        return m.gelu()
    if approximate != "tanh":
        raise Declined
    return m * (math.sqrt(8 / math.pi) * (m + 0.044715 * m**3)).sigmoid()


for _name in [
    "exp",
    "log",
    "sqrt",
    "sin",
    "cos",
    "tanh",
    "sigmoid",
    "relu",
    "silu",
    "elu",
    "leaky_relu",
]:
    _unary(_name, getattr(Message, _name))
_unary("neg negative", operator.neg)
_unary("abs absolute", operator.abs)
_unary("clone", lambda m: m)
_unary("square", lambda m: m * m)
_unary("rsqrt", lambda m: 1 / m.sqrt())
_unary("reciprocal", lambda m: 1 / m)
_unary("pow __pow__", lambda m, exponent: m**exponent)
_unary("clamp clip", clamp)
_unary("clamp_min", lambda m, min: clamp(m, min))
_unary("clamp_max", lambda m, max: clamp(m, None, max))
_unary("hardtanh", lambda m, min_val=-1, max_val=1: _bounded(m, min_val, max_val, 0))
_unary("relu6", lambda m: _bounded(m, 0, 6, 0))
_unary("gelu", _gelu)
_unary("selu", lambda m: 1.0507009873554805 * m.elu(1.6732632423543772))
_unary("celu", lambda m, alpha=1.0: alpha * (m / alpha).elu())
_unary("mish", lambda m: m * m.softplus().tanh())
_unary("logsigmoid", lambda m: -(-m).softplus())


def _binary(names: str, function: Callable[[Message, Message], Message]) -> None:
    @rule(*names.split())
    def apply(route: Propagation, input: Any, other: Any) -> Value:
        both = align(route, input, other)
        if both.dtype not in FLOATING:
            raise Declined("it is not floating-point")
        return both.value(function(*both.messages))


def _comparison(name: str, function: Callable[[Message, Message], Message]) -> None:
    @rule(name, f"__{name}__")
    def apply(route: Propagation, input: Any, other: Any) -> Value:
        both = align(route, input, other)
        # PyTorch rounds a number to 16 bits before it compares, and a fold does not.
        if both.dtype not in (torch.float32, torch.float64):
            raise Declined("it does not compare float32 or float64")
        return both.value(function(*both.messages), torch.bool)


_binary("add", operator.add)
_binary("sub subtract", operator.sub)
_binary("mul multiply", operator.mul)
_binary("div divide true_divide", operator.truediv)
_binary("__rsub__ rsub", lambda a, b: b - a)
_binary("__rdiv__", lambda a, b: b / a)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _comparison(_name, getattr(operator, _name))


def _extreme(names: str, function: Callable[[Message, Message], Message]) -> None:
    @rule(*names.split())
    def apply(route: Propagation, input: Any, other: Any) -> Value:
        both = align(route, input, other)
        if isinstance(other, (int, float)) or both.dtype not in FLOATING:
            raise Declined("it reduces over the features")  # As `x.max(1)` does.
        return both.value(function(*both.messages))


_extreme("maximum max", Message.maximum)
_extreme("minimum min", Message.minimum)


def _logical(names: str, function: Callable[..., Message]) -> None:
    @rule(*names.split())
    def apply(route: Propagation, *masks: Any) -> Value:
        if any(mask.dtype is not torch.bool for mask in masks):
            raise Declined("it is not boolean")
        every = align(route, *masks)
        return every.value(function(*every.messages))


_logical("__and__ logical_and", operator.and_)
_logical("__or__ logical_or", operator.or_)
_logical("__invert__ logical_not", operator.invert)


@rule(torch.where)
def _where(route: Propagation, condition: Any, input: Any, other: Any) -> Value:
    every = align(route, condition, input, other)
    if condition.dtype is not torch.bool or every.dtype not in FLOATING:
        raise Declined("it does not choose floating-point values by a mask")
    return every.value(where(*every.messages))


@rule(Tensor.where)
def _where_method(route: Propagation, input: Any, condition: Any, other: Any) -> Value:
    return _where(route, condition, input, other)


@rule("masked_fill")
def _masked_fill(route: Propagation, input: Any, mask: Any, value: Any) -> Value:
    return _where(route, mask, value, input)


@rule("prelu")
def _prelu(route: Propagation, input: Any, weight: Tensor) -> Value:
    slope = weight.reshape(-1, *[1] * (input.ndim - 2))  # It runs along axis 1.
    both = align(route, floating(route, input), slope)
    m, slopes = both.messages
    return both.value(where(m > 0, m, m * slopes), input.dtype)


@rule("detach", is_view=True)
def _detach(route: Propagation, input: Value) -> Value:
    return input.like(input.message.stop_gradient())


def _converted(route: Propagation, input: Value, dtype: torch.dtype) -> Value:
    """Gives `input` itself if nothing changes, as PyTorch does."""
    if dtype is input.dtype:
        return input
    if input.dtype is not torch.bool or dtype not in FLOATING:
        raise Declined("it changes the type")
    return Value(input.message * 1, input.axis, dtype, route.count)


@rule(Tensor.to, Tensor.type)
def _to(route: Propagation, input: Any, *args: Any, **kwargs: Any) -> Value:
    dtype = input.dtype
    for given in (*args, *kwargs.values()):
        if isinstance(given, (torch.dtype, Value)):
            dtype = given if isinstance(given, torch.dtype) else given.dtype
        elif isinstance(given, Tensor) and given.device == route.device:
            dtype = given.dtype
        elif not isinstance(given, torch.device) or given != route.device:
            raise Declined
    if not isinstance(input, Value) or not (args or kwargs):
        raise Declined
    return _converted(route, input, dtype)


rule(Tensor.type_as)(_to)
rule(Tensor.float)(lambda route, input: _to(route, input, torch.float32))
rule(Tensor.double)(lambda route, input: _to(route, input, torch.float64))


def seeded_dropout(
    input: Tensor, p: float, seed: Tensor, route: Propagation, axis: int
) -> Tensor:
    """Stands for PyTorch's dropout, so that a fold and a built tensor have one mask."""
    message = edge_message(input, axis).dropout(p, seed)
    return route.fold(["none"], Value(message, axis, input.dtype, route.count))[0]


@rule(seeded_dropout)
def _dropout(route: Propagation, input: Any, p: float, seed: Tensor, *_: Any) -> Value:
    x = on_edges(route, input)
    return x.like(x.message.dropout(p, seed))
