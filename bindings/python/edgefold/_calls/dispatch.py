"""From an op's arguments to the backend that runs it."""

from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._base.arguments import compiler_of_sizes
from .._base.backend import FEATURE_TYPES, Backend
from .._base.registry import backend_of, mixed_frameworks
from .._graph.graph import Graph
from .kernel_call import KernelCall
from .vjp import Watched, unwatched, watched_backend


def common_backend(arrays: Mapping[str, Any]) -> Backend:
    """The one backend of the arrays, which are given by their names."""
    (first, array), *others = arrays.items()
    backend = backend_of(unwatched(array), first)
    for name, other in others:
        if (second := backend_of(unwatched(other), name)) is not backend:
            raise mixed_frameworks(first, backend, name, second)
    watched = any(isinstance(x, Watched) for x in arrays.values())
    return watched_backend if watched else backend


def describe_features(
    backend: Backend, array: Any, name: str
) -> tuple[tuple[int, ...], str]:
    """The shape after axis 0, and the type."""
    shape, dtype = backend.describe(array, name)
    if not shape:
        raise ValueError(f"{name} must have an axis for its rows, but has shape ()")
    for size in shape[1:]:
        if type(size) is not int and compiler_of_sizes([size]):
            raise ValueError(
                f"only axis 0 of {name} may have a symbolic size, but its shape is {shape}"
            )
    return shape[1:], dtype


def run(
    backend: Backend,
    function: _core.Function,
    graph: Graph,
    inputs: Sequence[Any],
    out: Any = None,
) -> Any:
    function, inputs = graph._localise(backend, function, inputs)
    if out is None:
        return backend.apply(KernelCall(backend, function, graph), inputs)[0]
    names = [spec.name for spec in function.inputs]
    backend = common_backend(dict(zip([*names, "out"], [*inputs, out])))
    if (dtype := backend.describe(out, "out")[1]) not in FEATURE_TYPES:
        raise TypeError(f"out must have the result's floating type, but is {dtype}")
    if not backend.is_writable(out):
        raise ValueError(f"out must be writable, but is read-only in {backend.name}")
    backend.overwrite(KernelCall(backend, function, graph), inputs, out)
    return out
