"""binary_reduce and copy_reduce: from a caller's arguments to a Function."""

import functools
from collections.abc import Callable
from typing import Any

from .. import _core
from .._base import tracing
from .._base.arguments import check_names
from .._base.registry import backend_of
from .._calls.dispatch import common_backend, describe_features, run
from .._calls.known import remember, run_again
from .._graph.graph import Graph, check_graph
from .maps import apply_maps
from .spellings import OPS, REDUCERS, TARGETS, refuse_other_spelling, refuse_swapped

# A Function does not depend on the graph, so a model needs only a few.
_binary_function: Callable[..., _core.ReduceFunction]
_binary_function = functools.lru_cache(1024)(_core.ReduceFunction.binary)


@functools.lru_cache(1024)
def _copy_function(reducer: str, *data: Any) -> _core.ReduceFunction:
    return _core.ReduceFunction.aligned(reducer, "copy", [("data", *data)])


def _refuse_other_spellings(reducer: str, **targets: str) -> None:
    refuse_other_spelling("reducer", reducer, REDUCERS)
    for argument, target in targets.items():
        refuse_other_spelling(argument, target, TARGETS)


@tracing.opaque
def binary_reduce(
    reducer: str,
    op: str,
    graph: Graph,
    lhs_target: str,
    rhs_target: str,
    lhs: Any,
    rhs: Any,
    out_size: int | None = None,
    lhs_map: Any = None,
    rhs_map: Any = None,
    out_map: Any = None,
    *,
    out: Any = None,
) -> Any:
    """Reduces, at each destination, the messages `op(lhs, rhs)` of its edges.

    Args:
        reducer: "sum", "mean", "max", "min" or "prod"; or "none" for one output row
            for each edge. A destination with no edges gets 0, or 1 for "prod".
        op: "add", "sub", "mul", "div", or "dot", which sums over the last axis and
            keeps it with size 1.
        graph: The edges.
        lhs_target, rhs_target: What each operand's rows belong to: "src", "dst" or
            "edge" (also "u", "v" or "e").
        lhs, rhs: Floating arrays of one framework. After axis 0, axes of size 1
            stretch; the two have equal ranks unless one is 1-D.
        out_size: The number of output rows, with `out_map`.
        lhs_map, rhs_map: The operand's row for each node or edge of its target.
        out_map: The output row of each destination (with "none", each edge), or -1
            for none.
        out: An array to overwrite and return, if no gradient is being recorded.

    Returns:
        An array of the operands' framework and promoted type, recorded by its autograd.
    """
    key = reducer, op, lhs_target, rhs_target
    is_plain = (
        out_size is None and lhs_map is None and rhs_map is None and out_map is None
    )
    if (
        is_plain
        and out is None
        and (result := run_again(key, graph, (lhs, rhs))) is not None
    ):
        return result
    backend = backend_of(lhs, "lhs")
    if type(rhs) is not type(lhs):
        backend = common_backend({"lhs": lhs, "rhs": rhs})
    signature = (
        *describe_features(backend, lhs, "lhs"),
        *describe_features(backend, rhs, "rhs"),
    )
    try:
        function = _binary_function(reducer, op, lhs_target, rhs_target, *signature)
    except TypeError:
        check_names(
            reducer=reducer, op=op, lhs_target=lhs_target, rhs_target=rhs_target
        )
        raise
    except ValueError:
        refuse_swapped(reducer, op, "reducer, op")
        _refuse_other_spellings(reducer, lhs_target=lhs_target, rhs_target=rhs_target)
        refuse_other_spelling("op", op, OPS)
        raise
    check_graph(graph)
    remember(key, function)
    if not is_plain:
        maps = {"lhs_map": lhs_map, "rhs_map": rhs_map, "out_map": out_map}
        function, graph = apply_maps(function, graph, (lhs, rhs), maps, out_size)
    return run(backend, function, graph, (lhs, rhs), out)


@tracing.opaque
def copy_reduce(
    reducer: str,
    graph: Graph,
    target: str,
    data: Any,
    out_size: int | None = None,
    in_map: Any = None,
    out_map: Any = None,
    *,
    out: Any = None,
) -> Any:
    """Reduces, at each destination, the rows of `data` that its edges pick.

    `target`, `data` and `in_map` are as `lhs_target`, `lhs` and `lhs_map` in
    `binary_reduce`, which describes the other arguments.
    """
    key, is_plain = (
        (reducer, target),
        out_size is None and in_map is None and out_map is None,
    )
    if (
        is_plain
        and out is None
        and (result := run_again(key, graph, (data,))) is not None
    ):
        return result
    backend = backend_of(data, "data")
    signature = describe_features(backend, data, "data")
    try:
        function = _copy_function(reducer, target, *signature)
    except TypeError:
        check_names(reducer=reducer, target=target)
        raise
    except ValueError:
        _refuse_other_spellings(reducer, target=target)
        raise
    check_graph(graph)
    remember(key, function)
    if not is_plain:
        maps = {"in_map": in_map, "out_map": out_map}
        function, graph = apply_maps(function, graph, (data,), maps, out_size)
    return run(backend, function, graph, (data,), out)
