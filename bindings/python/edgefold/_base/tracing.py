"""Hooks for a compiler that reads Python bytecode, as torch.compile does.

It cannot follow a call into C++, so it is handed each `opaque` function whole.
"""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")


class Tracer(Protocol):
    """What a plugin gives for such a compiler. A `name` is a key of `functions`."""

    def call(self, name: str, args: Any, kwargs: Any) -> Any:
        """Traces a function from graphs, arrays and constants to graphs and arrays."""

    def call_on_tree(self, name: str, tree: Any, options: Any, convert: Any) -> Any:
        """Traces a function of nested arrays, with `convert(self, options)`, if it can."""

    def call_eagerly(self, name: str, args: Any, kwargs: Any) -> Any:
        """Runs a function between two compiled programs, without reading it."""

    def call_user_function(self, function: Any, inputs: Any) -> Any: ...

    def constant(self, name: str, *args: Any) -> Any:
        """Runs a function now, and keeps its result in the program."""

    def as_array(self, scalar: Any) -> Any: ...

    def image_of(self, graph: Any) -> Any: ...


# A compiled program can hold a string, but not a function.
functions: dict[str, Callable[..., Any]] = {}
# Each gives its plugin's Tracer if that is reading the caller now, and otherwise None.
tracer_finders: list[Callable[[], Tracer | None]] = []


def active_tracer() -> Tracer | None:
    for find in tracer_finders:
        if (tracer := find()) is not None:
            return tracer
    return None


def name_of(function: Callable[..., Any]) -> str:
    """Adds it to `functions`."""
    functions[name := f"{function.__module__}.{function.__qualname__}"] = function
    return name


def opaque(function: Callable[_P, _R]) -> Callable[_P, _R]:
    name = name_of(function)

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        for find in tracer_finders:  # This is active_tracer, inlined for small calls.
            if (tracer := find()) is not None:
                return tracer.call(name, args, kwargs)  # type: ignore[no-any-return]
        return function(*args, **kwargs)

    return wrapper


def eager(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """For a function that no program can hold, as its results' sizes are not known."""
    name = name_of(function)

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if (tracer := active_tracer()) is not None:
            return tracer.call_eagerly(name, args, kwargs)  # type: ignore[no-any-return]
        return function(*args, **kwargs)

    return wrapper
