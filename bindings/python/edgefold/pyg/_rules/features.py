"""Sums, norms and normalisation over one edge's features."""

from typing import Any

import torch
from torch import Tensor

from ..._ops.message import Message, where
from .._propagation import Propagation, Value
from .._state import Declined
from .elementwise import clamp
from .operands import align, floating
from .table import rule


def _axes(x: Value, dim: Any) -> list[int]:
    if dim is None or dim in ((), []):
        raise Declined("it works across the edges")
    return [
        x.feature_axis(i) for i in (dim if isinstance(dim, (tuple, list)) else [dim])
    ]


def _reduced(x: Value, message: Message, axes: list[int], keepdim: bool) -> Value:
    axis = x.axis if keepdim else x.axis - sum(i < x.axis for i in axes)
    return Value(message, axis, x.dtype, x.shape[x.axis])


def _reduction(name: str) -> None:
    @rule(name)
    def apply(
        route: Propagation,
        input: Any,
        dim: Any = None,
        keepdim: bool = False,
        *,
        axis: Any = None,
    ) -> Value:
        x = floating(route, input)
        axes = _axes(x, axis if dim is None else dim)
        return _reduced(x, getattr(x.message, name)(axes, keepdim), axes, keepdim)


_reduction("sum")
_reduction("mean")


def _norm_of(m: Message, p: Any, axes: list[int], keepdim: bool) -> Message:
    if p == 1:
        return abs(m).sum(axes, keepdim)
    if p not in (2, "fro"):
        raise Declined("only the 1-norm and the 2-norm are fused")
    squares = (m * m).sum(axes, keepdim)
    return where(squares == 0, 0, squares.sqrt())  # PyTorch's derivative at 0 is 0.


@rule("norm")
def _norm(
    route: Propagation,
    input: Any,
    p: Any = "fro",
    dim: Any = None,
    keepdim: bool = False,
    out: None = None,
    dtype: None = None,
) -> Value:
    if out is not None or dtype is not None:
        raise Declined
    x = floating(route, input)
    axes = _axes(x, dim)
    return _reduced(x, _norm_of(x.message, p, axes, keepdim), axes, keepdim)


@rule(torch.linalg.vector_norm, torch.linalg.norm)
def _vector_norm(
    route: Propagation,
    input: Any,
    ord: Any = None,
    dim: Any = None,
    keepdim: bool = False,
) -> Value:
    # Over two axes, linalg.norm is a matrix's.
    return _norm(route, input, 2 if ord is None else ord, [int(dim)], keepdim)


@rule(torch.nn.functional.normalize)
def _normalize(
    route: Propagation, input: Any, p: Any, dim: Any, eps: float, out: None
) -> Value:
    norm = _norm(route, input, p, dim, True, out).message
    x = floating(route, input)
    return x.like(x.message / clamp(norm, eps))


@rule("cosine_similarity")
def _cosine_similarity(
    route: Propagation, x1: Any, x2: Any, dim: int = 1, eps: float = 1e-8
) -> Value:
    both = align(route, floating(route, x1), floating(route, x2))
    (a, b), x = both.messages, both.value(both.messages[0])
    if a.shape != b.shape:
        raise Declined("it broadcasts")
    axes = _axes(x, dim)
    norms = [_norm_of(m, 2, axes, False) for m in (a, b)]
    # PyTorch raises a norm to eps, but differentiates it as if it had not.
    n1, n2 = [n + (n.clip(eps) - n).stop_gradient() for n in norms]
    return _reduced(x, (a * b).sum(axes) / n1 / n2, axes, False)


@rule("softmax")
def _softmax(
    route: Propagation, input: Any, dim: int, dtype: None = None, _stacklevel: int = 0
) -> Value:
    if dtype is not None:
        raise Declined("it changes the type")
    x = floating(route, input)
    return x.like(x.message.softmax(x.feature_axis(dim)))


def _affine(route: Propagation, x: Value, weight: Any, bias: Any) -> Value:
    m, scale, shift = align(
        route, x, 1 if weight is None else weight, 0 if bias is None else bias
    ).messages
    m = m if weight is None else m * scale
    return x.like(m if bias is None else m + shift)


@rule(torch.nn.functional.layer_norm)
def _layer_norm(
    route: Propagation,
    input: Any,
    normalized_shape: Any,
    weight: Any,
    bias: Any,
    eps: float,
) -> Value:
    x, shape = floating(route, input), tuple(normalized_shape)
    if x.shape[-len(shape) :] != shape:
        raise Declined
    axes = _axes(x, list(range(-len(shape), 0)))
    centred = x.message - x.message.mean(axes, keepdims=True)
    variance = (centred * centred).mean(axes, keepdims=True)
    return _affine(route, x.like(centred / (variance + eps).sqrt()), weight, bias)


@rule(torch.nn.functional.batch_norm)
def _batch_norm(
    route: Propagation,
    input: Any,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Value:
    if training:
        raise Declined("its statistics are over all the edges")
    x = floating(route, input)
    if x.axis != 0 or x.shape[1:] != running_mean.shape:
        raise Declined
    scale = (running_var + eps).rsqrt()
    centred = _affine(route, x, None, -running_mean)
    return _affine(route, centred, scale if weight is None else scale * weight, bias)
