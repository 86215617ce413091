"""Hands a collective whole to a compiler that reads Python, as `tracing.opaque` does."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .._base import tracing
from ._communicators import describe_for

_P = ParamSpec("_P")
_R = TypeVar("_R")


def of_array(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """For a function of an array or a scalar, and `comm=`."""
    name = tracing.name_of(function)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (tracer := tracing.active_tracer()) is None:
            return function(*args, **kwargs)
        if args and isinstance(args[0], (int, float, complex)):
            args = (tracer.as_array(args[0]), *args[1:])
        comm = describe_for(tracer, kwargs.get("comm"))[0]
        return tracer.call(name, args, {**kwargs, "comm": comm})

    return wrapper


def of_tree(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of a model or a tree, and of keywords that include `comm`."""
    name = tracing.name_of(function)

    def wrapper(tree: Any, **options: Any) -> Any:
        if (tracer := tracing.active_tracer()) is None:
            return function(tree, **options)
        comm = describe_for(tracer, options["comm"])[0]
        return tracer.call_on_tree(name, tree, {**options, "comm": comm})

    return wrapper
