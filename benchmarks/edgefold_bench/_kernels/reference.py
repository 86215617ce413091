"""Each op's result and gradients, in float64 NumPy, with a message for each edge."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._graphs import EdgeList, Ids
from .._problem import Problem
from .._reference import Doubles, Expected

# Adding n zero-mean terms from [-1, 1] errs by about 0.1 * n * epsilon. This allows any
# order of addition, and is far less than one missing edge would change.
_EPSILONS_PER_TERM = 4
_HALF_EPSILON = {"bfloat16": 2.0**-7, "float16": 2.0**-10}
_SMALLEST_FLOAT16 = 2.0**-24

# A sum is its values, the number of terms in each row, and the size of those terms.
_Sum = tuple[Doubles, Any, Any]


def solve(problem: Problem, edges: EdgeList, arrays: list[Doubles]) -> list[Expected]:
    """`edges` are sorted."""
    op = problem.op.removesuffix("_heads")
    operands = arrays[: len(problem.operands)]
    upstream = arrays[-1] if problem.backward else None
    sums = _SOLVERS[op](edges, upstream, *operands)
    expected = [_expected(problem.inputs.dtype, *each) for each in sums]
    if (
        op == "copy_u_max"
        and problem.backward
        and problem.inputs.dtype in _HALF_EPSILON
    ):
        # Each peer has its own rule for ties, so any edge may bring a source a gradient.
        any_share = 2 * edges.out_degrees[:, None].astype(np.float64)
        expected[1] = replace(expected[1], peer_tolerance=any_share)
    return expected


def _expected(dtype: str, values: Doubles, terms: Any, size: Any) -> Expected:
    terms = _column(np.broadcast_to(terms, len(values)), values)
    epsilon = float(np.finfo("f8" if dtype == "float64" else "f4").eps)
    tolerance = size * terms * _EPSILONS_PER_TERM * epsilon
    if dtype not in _HALF_EPSILON:
        return Expected(values, tolerance)
    # The result is rounded, and its terms may be. Some peers round every partial sum.
    half = _HALF_EPSILON[dtype]
    tolerance = tolerance + half * (np.abs(values) + size * np.sqrt(terms))
    tolerance += _SMALLEST_FLOAT16
    return Expected(values, tolerance, tolerance + half * size * terms)


def _column(per_row: Any, like: Doubles) -> Any:
    return per_row.reshape(per_row.shape + (1,) * (like.ndim - per_row.ndim))


def _add(ids: Ids, messages: Doubles, rows: int) -> Doubles:
    width = messages[0].size
    cells = ids[:, None] * width + np.arange(width)
    total = np.bincount(cells.ravel(), messages.ravel(), rows * width)
    return total.reshape(rows, *messages.shape[1:]).astype(np.float64, copy=False)


def _at_dst(edges: EdgeList, messages: Doubles) -> _Sum:
    return _add(edges.dst, messages, edges.num_nodes), edges.in_degrees, 1


def _at_src(edges: EdgeList, messages: Doubles) -> _Sum:
    return _add(edges.src, messages, edges.num_nodes), edges.out_degrees, 1


def _copy_u_sum(edges: EdgeList, grad: Doubles | None, u: Doubles) -> list[_Sum]:
    result = _at_dst(edges, u[edges.src])
    return [result] if grad is None else [result, _at_src(edges, grad[edges.dst])]


def _copy_u_mean(edges: EdgeList, grad: Doubles | None, u: Doubles) -> list[_Sum]:
    degrees = np.maximum(edges.in_degrees, 1)[:, None]
    result = _at_dst(edges, u[edges.src])[0] / degrees, edges.in_degrees, 1 / degrees
    if grad is None:
        return [result]
    return [result, _at_src(edges, (grad / degrees)[edges.dst])]


def _copy_u_max(edges: EdgeList, grad: Doubles | None, u: Doubles) -> list[_Sum]:
    filled, starts = np.unique(edges.dst, return_index=True)
    messages, result = u[edges.src], np.zeros_like(u)
    result[filled] = np.maximum.reduceat(messages, starts)
    if grad is None:
        return [(result, 0, 1)]  # nothing is rounded, so it must match exactly
    # Half types have ties, which the lowest source wins.
    tied = np.where(messages == result[edges.dst], edges.src[:, None], edges.num_nodes)
    winners = np.zeros(u.shape, np.int64)
    winners[filled] = np.minimum.reduceat(tied, starts)
    won = winners[edges.dst] == edges.src[:, None]
    return [(result, 0, 1), _at_src(edges, grad[edges.dst] * won)]


def _u_mul_e_sum(
    edges: EdgeList, grad: Doubles | None, u: Doubles, e: Doubles
) -> list[_Sum]:
    sources, weights = u[edges.src], _column(e, u)
    result = _at_dst(edges, sources * weights)
    if grad is None:
        return [result]
    grad = grad[edges.dst]
    grad_e = (sources * grad).sum(axis=-1).reshape(e.shape), u.shape[-1], 1
    return [result, _at_src(edges, grad * weights), grad_e]


def _u_dot_v(
    edges: EdgeList, grad: Doubles | None, u: Doubles, v: Doubles
) -> list[_Sum]:
    u, v = u[edges.src], v[edges.dst]
    result = (u * v).sum(axis=1, keepdims=True), u.shape[1], 1
    if grad is None:
        return [result]
    return [result, _at_src(edges, grad * v), _at_dst(edges, grad * u)]


def _u_add_v(
    edges: EdgeList, grad: Doubles | None, u: Doubles, v: Doubles
) -> list[_Sum]:
    result = u[edges.src] + v[edges.dst], 1, 1
    if grad is None:
        return [result]
    return [result, _at_src(edges, grad), _at_dst(edges, grad)]


def _edge_softmax(edges: EdgeList, grad: Doubles | None, e: Doubles) -> list[_Sum]:
    weights = np.exp(e)  # of values in [-1, 1], so it cannot overflow
    weights /= _at_dst(edges, weights)[0][edges.dst]
    terms = edges.in_degrees[edges.dst] + 8  # the exponentials err too
    if grad is None:
        return [(weights, terms, weights)]
    mean = _at_dst(edges, weights * grad)[0][edges.dst]
    return [(weights, terms, weights), (weights * (grad - mean), terms, weights)]


_SOLVERS: dict[str, Any] = {
    "copy_u_sum": _copy_u_sum,
    "copy_u_mean": _copy_u_mean,
    "copy_u_max": _copy_u_max,
    "u_mul_e_sum": _u_mul_e_sum,
    "u_dot_v": _u_dot_v,
    "u_add_v": _u_add_v,
    "edge_softmax": _edge_softmax,
}
