"""Hands a collective whole to a compiler that reads Python, as `tracing.opaque` does."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .._base import tracing
from ._communicators import describe_for

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _with_comm_by_name(tracer: tracing.Tracer, options: Any) -> dict[str, Any]:
    return {**options, "comm": describe_for(tracer, options.get("comm"))[0]}


def of_array(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """For a function of an array or a scalar, and `comm=`."""
    name = tracing.name_of(function)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (tracer := tracing.active_tracer()) is None:
            return function(*args, **kwargs)
        if args and isinstance(args[0], (int, float, complex)):
            args = (tracer.as_array(args[0]), *args[1:])
        return tracer.call(name, args, _with_comm_by_name(tracer, kwargs))

    return wrapper


def of_tree(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of a model or a tree, and of keywords that include `comm`."""
    name = tracing.name_of(function)

    def wrapper(tree: Any, **options: Any) -> Any:
        if (tracer := tracing.active_tracer()) is None:
            return function(tree, **options)
        return tracer.call_on_tree(name, tree, options, _with_comm_by_name)

    return wrapper
