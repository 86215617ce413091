"""Products of matrices."""

from typing import Any

import torch
from torch import Tensor

from .._propagation import Propagation, Value
from .._state import FLOATING, Declined, autocast_type
from .operands import align, checked, floating, on_edges
from .shapes import reshape, unsqueeze
from .table import rule


def _product_type(*operands: Any) -> torch.dtype:
    dtypes = {x.dtype for x in operands if x is not None}
    if not dtypes.issubset(FLOATING):
        raise Declined("it is not floating-point")
    if (reduced := autocast_type()) is not None:
        dtypes = {x if x is torch.float64 else reduced for x in dtypes}
    (dtype,) = dtypes
    result: torch.dtype = dtype
    return result


def _times_shared(
    route: Propagation, input: Any, matrix: Any, dtype: torch.dtype
) -> Value:
    x = floating(route, input)
    x.feature_axis(-1)
    if checked(route, matrix).ndim == 1 and matrix.shape[0] == x.shape[-1]:
        return Value((x.message * matrix).sum(-1), x.axis, dtype, route.count)
    return Value(x.message @ matrix, x.axis, dtype, route.count)


@rule("linear")
def _linear(route: Propagation, input: Any, weight: Any, bias: Any = None) -> Value:
    dtype = _product_type(input, weight, bias)
    out = _times_shared(route, input, checked(route, weight).t(), dtype)
    if bias is None:
        return out
    if checked(route, bias).shape != out.shape[-1:]:
        raise Declined("its bias is not a vector")
    return out.like(out.message + bias)


@rule("matmul")
def _matmul(route: Propagation, input: Any, other: Any) -> Value:
    dtype = _product_type(input, other)
    if isinstance(other, Tensor) and other.ndim <= 2:
        return _times_shared(route, input, other, dtype)
    if min(input.ndim, other.ndim) < 3 or input.shape[-1] != other.shape[-2]:
        raise Declined("it works across the edges")
    if input.ndim == other.ndim == 3 and input.shape[0] == other.shape[0]:
        a, b = on_edges(route, input), on_edges(route, other)
        if a.axis == b.axis == 0:
            return Value(a.message @ b.message, 0, dtype, route.count)
    # A matrix for each head.
    both = align(route, _unsqueezed(route, input, -1), _unsqueezed(route, other, -3))
    terms = both.value(both.messages[0] * both.messages[1], dtype)
    if terms.axis >= terms.ndim - 3:
        raise Declined("it works across the edges")
    return terms.like(terms.message.sum(-2))


def _unsqueezed(route: Propagation, x: Any, dim: int) -> Any:
    return unsqueeze(route, x, dim) if isinstance(x, Value) else x.unsqueeze(dim)


@rule("mm")
def _mm(route: Propagation, input: Any, mat2: Any) -> Value:
    if not input.ndim == mat2.ndim == 2:
        raise Declined
    return _matmul(route, input, mat2)


@rule("bmm")
def _bmm(route: Propagation, input: Any, mat2: Any) -> Value:
    if not input.ndim == mat2.ndim == 3 or input.shape[0] != mat2.shape[0]:
        raise Declined
    return _matmul(route, input, mat2)


@rule(torch.einsum)
def _einsum(route: Propagation, equation: str, first: Any, second: Any) -> Value:
    """Two operands and an explicit result, with the edges first in the result."""
    dtype = _product_type(first, second)
    given, result = equation.replace(" ", "").split("->")
    left, right = given.split(",")
    for term, rank in ((left, first.ndim), (right, second.ndim), (result, len(result))):
        if not term.isalpha() or not len(set(term)) == len(term) == rank:
            raise Declined("its equation has an ellipsis or a diagonal")
    is_matrix = isinstance(second, Tensor) and len(right) == 2 and left[-1] in right
    if is_matrix and left[:-1] + right.replace(left[-1], "") == result:
        matrix = second if right[0] == left[-1] else second.t()
        return _times_shared(route, first, matrix, dtype)

    # Otherwise it is a broadcast product and a sum, if no Message has to be transposed.
    for order in (left + right, right + left, result + left + right):
        labels = "".join(dict.fromkeys(order))
        fixed = [t for t, x in ((left, first), (right, second)) if isinstance(x, Value)]
        if all(sorted(t, key=labels.index) == list(t) for t in [*fixed, result]):
            break
    else:
        raise Declined("it reorders the features")
    both = align(
        route,
        _spread(route, first, left, labels),
        _spread(route, second, right, labels),
    )
    terms = both.value(both.messages[0] * both.messages[1], dtype)
    summed = [terms.feature_axis(i) for i, x in enumerate(labels) if x not in result]
    if terms.axis != 0 or not set(result) <= set(left + right):
        raise Declined
    return terms.like(terms.message.sum(summed) if summed else terms.message)


def _spread(route: Propagation, x: Any, own: str, labels: str) -> Any:
    """Gives `x` an axis for each of `labels`."""
    sizes = [x.shape[own.index(label)] if label in own else 1 for label in labels]
    if isinstance(x, Value):
        return reshape(route, x, sizes)
    return x.permute([own.index(label) for label in labels if label in own]).reshape(
        sizes
    )
