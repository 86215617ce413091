"""The two kernels with DGL's broadcasting, and operands that keep the caller's names."""

import functools
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._base import tracing
from .._base.arguments import check_names
from .._base.registry import backend_of
from .._calls.dispatch import common_backend, describe_features, run
from .._calls.kernel_call import output_layouts
from .._calls.known import remember, run_again
from .._calls.vjp import Watched
from .._graph.graph import Graph, check_graph
from .._ops.spellings import refuse_other_spelling

ARITHMETIC = ("add", "sub", "mul", "div")
COPIES = ("copy_lhs", "copy_rhs")
REDUCERS = ("sum", "mean", "max", "min")
TARGETS = ("u", "v", "e", "src", "dst", "edge")

# Its name, target, shape after axis 0, and type.
_Operand = tuple[str, str, tuple[int, ...], str]


def check_choice(argument: str, value: Any, choices: Sequence[str]) -> None:
    check_names(**{argument: value})
    if value not in choices:
        refuse_other_spelling(argument, value, choices)
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{argument} must be one of {listed}, but is {value!r}")


@tracing.opaque
def binary(
    g: Graph,
    reducer: str,
    op: str,
    lhs_target: str,
    rhs_target: str,
    lhs: Any,
    rhs: Any,
    first: str = "x",
    second: str = "y",
) -> Any:
    """`first` and `second` are the caller's names for the operands."""
    key = "ops", reducer, op, lhs_target, rhs_target
    if (out := run_again(key, g, (lhs, rhs))) is not None:
        return out
    check_graph(g, "g")
    same = type(lhs) is type(rhs) and type(lhs) is not Watched
    backend = (
        backend_of(lhs, first) if same else common_backend({first: lhs, second: rhs})
    )
    function = _function(
        reducer,
        op,
        (first, lhs_target, *describe_features(backend, lhs, first)),
        (second, rhs_target, *describe_features(backend, rhs, second)),
    )
    remember(key, function)
    return run(backend, function, g, (lhs, rhs))


@tracing.opaque
def copy(g: Graph, reducer: str, target: str, x: Any, name: str = "x") -> Any:
    if (out := run_again(key := (reducer, target), g, (x,))) is not None:
        return out
    check_graph(g, "g")
    backend = backend_of(x, name)
    features, dtype = describe_features(backend, x, name)
    function = _function(reducer, "copy", (name, target, features, dtype))
    remember(key, function)
    return run(backend, function, g, (x,))


@tracing.opaque
def checked_edge_data(g: Graph, x: Any) -> Any:
    """Returns `x` itself, after the checks that a copy of it would make.

    It does make the copy if the graph may have padding, whose rows must become 0.
    """
    check_graph(g, "g")
    if g._may_have_padding():
        return copy(g, "none", "e", x)
    features, dtype = describe_features(backend_of(x, "x"), x, "x")
    function = _function("none", "copy", ("x", "e", features, dtype))
    output_layouts(function, g._sizes, [x.shape])
    return x


@functools.lru_cache(1024)
def _function(reducer: str, op: str, *operands: _Operand) -> _core.Function:
    if len(operands) == 2:
        _check_shapes(op, *operands)
    if op == "dot" and not any(features for _, _, features, _ in operands):
        op = "mul"  # Of two 1-D operands, which have no axis to sum over or to keep.
    return _core.ReduceFunction.aligned(reducer, op, operands)


def _check_shapes(op: str, lhs: _Operand, rhs: _Operand) -> None:
    (first, _, a, _), (second, _, b, _) = lhs, rhs
    if op == "dot" and (1, *a)[-1] != (1, *b)[-1]:
        wanted = "equal last feature axes for dot"
    elif any(m != n and 1 not in (m, n) for m, n in zip(reversed(a), reversed(b))):
        wanted = "equal sizes, or size 1, on each feature axis, counting from the last"
    else:
        return
    raise ValueError(
        f"{first} and {second} must have {wanted}, but their shapes after axis 0 are "
        f"{a} and {b}"
    )
