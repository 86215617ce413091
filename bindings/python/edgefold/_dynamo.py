"""Lets torch.compile take a public function whole, without reading its code."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")

functions: dict[str, Callable[..., Any]] = {}


def is_tracing() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.compiler.is_dynamo_compiling())


def opaque(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """For a function from graphs, arrays and constants to graphs and arrays."""
    name = f"{function.__module__}.{function.__qualname__}"
    functions[name] = function

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if is_tracing():
            # Dynamo runs an import for real, so this may be the first use of PyTorch.
            from edgefold._plugins.torch_dynamo import trace

            result: _R = trace(name, args, kwargs)
            return result
        return function(*args, **kwargs)

    return wrapper
