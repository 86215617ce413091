"""Keeps out of torch.compile's way, so that it compiles what it would without edgefold."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch._dynamo import eval_frame

_F = TypeVar("_F", bound=Callable[..., Any])
_set_callback = torch._C._dynamo.eval_frame.set_eval_frame
# Dynamo may still inline such code, but never starts a graph with it.
skip_code = eval_frame.skip_code


def skipped(function: _F) -> _F:
    skip_code(function.__code__)
    return function


@skipped
def under_dynamo() -> bool:
    """True while Dynamo traces, and in the code that it runs between two graphs."""
    if torch.compiler.is_dynamo_compiling():
        return True
    callback = _set_callback(None)
    _set_callback(callback)
    return callback is not None


@skipped
def call_uncompiled(function: Callable[..., Any], *args: Any) -> Any:
    callback = _set_callback(None)
    try:
        return function(*args)
    finally:
        _set_callback(callback)
