"""The two kernels: from a caller's arguments to a Function and its backend."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from . import _core
from ._arguments import as_integer, check_name, export_optional_ids
from ._backend import Backend
from ._graph import Graph, native_graph
from ._registry import backend_of, mixed_frameworks
from ._vjp import traced_backend

# A Function does not depend on the graph, so a model needs only a few.
_binary_function: Callable[..., _core.ReduceFunction]
_binary_function = functools.lru_cache(1024)(_core.ReduceFunction.binary)
_copy_function: Callable[..., _core.ReduceFunction]
_copy_function = functools.lru_cache(1024)(_core.ReduceFunction.copy)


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
    backend = backend_of(lhs, "lhs")
    if type(rhs) is not type(lhs):
        backend = _common_backend("lhs", lhs, "rhs", rhs)
    signature = (*_describe(backend, lhs, "lhs"), *_describe(backend, rhs, "rhs"))
    try:
        function = _binary_function(reducer, op, lhs_target, rhs_target, *signature)
    except TypeError:
        _check_names(
            reducer=reducer, op=op, lhs_target=lhs_target, rhs_target=rhs_target
        )
        raise
    native = native_graph(graph)
    if not (
        out_size is None and lhs_map is None and rhs_map is None and out_map is None
    ):
        maps = {"lhs_map": lhs_map, "rhs_map": rhs_map}
        function, native = _map(function, native, (lhs, rhs), maps, out_size, out_map)
    return _run(backend, function, native, (lhs, rhs), out)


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
    backend = backend_of(data, "data")
    signature = _describe(backend, data, "data")
    try:
        function = _copy_function(reducer, target, *signature)
    except TypeError:
        _check_names(reducer=reducer, target=target)
        raise
    native = native_graph(graph)
    if not (out_size is None and in_map is None and out_map is None):
        maps = {"in_map": in_map}
        function, native = _map(function, native, (data,), maps, out_size, out_map)
    return _run(backend, function, native, (data,), out)


def _check_names(**names: Any) -> None:
    for argument, value in names.items():
        check_name(value, argument)


def _describe(backend: Backend, array: Any, name: str) -> tuple[tuple[int, ...], str]:
    shape, dtype = backend.describe(array, name)
    if not shape:
        raise ValueError(f"{name} must have an axis for its rows, but has shape ()")
    return shape[1:], dtype


def _common_backend(first: str, a: Any, second: str, b: Any) -> Backend:
    pair = backend_of(a, first), backend_of(b, second)
    if pair[0] is pair[1]:
        return pair[0]
    if traced := traced_backend(*pair):
        return traced
    raise mixed_frameworks(first, pair[0], second, pair[1])


def _map(
    function: _core.ReduceFunction,
    graph: _core.Graph,
    inputs: Sequence[Any],
    maps: dict[str, Any],
    out_size: int | None,
    out_map: Any,
) -> tuple[_core.ReduceFunction, _core.Graph]:
    return function.with_maps(
        graph,
        [array.shape[0] for array in inputs],
        [export_optional_ids(ids, argument) for argument, ids in maps.items()],
        None if out_size is None else as_integer(out_size, "out_size"),
        export_optional_ids(out_map, "out_map"),
    )


def _run(
    backend: Backend,
    function: _core.Function,
    graph: _core.Graph,
    inputs: Sequence[Any],
    out: Any,
) -> Any:
    if out is None:
        return backend.apply(function, graph, inputs)
    if type(out) is not type(inputs[0]):
        name = function.input_names[0]
        common = _common_backend(name, inputs[0], "out", out)
        backend = traced_backend(backend, common) or backend
    backend.describe(out, "out")
    backend.apply_into(function, graph, inputs, out)
    return out
