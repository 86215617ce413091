"""Patches to PyTorch, in place only while a Capture runs, for what a mode does not see."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks
from torch.overrides import TorchFunctionMode, handle_torch_function

from . import _state
from ._deferred import tensors_in
from ._diversion import Attribute, Diversion, Patch, Patches

_mode_is_on = torch._C._is_torch_function_mode_enabled


def _with_values(apply: Callable[..., Any]) -> Callable[..., Any]:
    """An autograd Function may hand its tensors' memory to C++."""

    def handler(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (capture := _state.thread.capture) and _mode_is_on():
            with torch._C.DisableTorchFunction():
                if capture.row is not None:
                    capture.row.blame(cls.__name__)
                capture.build(tensors_in((*args, *kwargs.values())))
        return apply(cls, *args, **kwargs)

    return handler


def _function_apply() -> Patch:
    apply = vars(torch.autograd.Function)["apply"]
    if isinstance(apply, classmethod):
        return Diversion(apply.__func__, _with_values)
    # Newer versions of PyTorch have it in C.
    return Attribute(torch.autograd.Function, "apply", classmethod(_with_values(apply)))


def _without_deferring(enter: Callable[..., Any]) -> Callable[..., Any]:
    """A checkpoint must save the same tensors when it runs again, with no Capture."""

    def handler(hooks: Any) -> Any:
        if (capture := _state.thread.capture) and _mode_is_on():
            capture.stop("a checkpoint")
        return enter(hooks)

    return handler


def _shown_to_modes(method: Callable[..., Any]) -> Callable[..., Any]:
    def shown(*args: Any) -> Any:
        return (
            handle_torch_function(method, (), *args) if _mode_is_on() else method(*args)
        )

    return shown


def _indexing() -> list[Patch]:
    """PyTorch 2.3 shows a mode `x[i, j]`, but not `x[i]` or `x[i] = y`."""

    class Probe(TorchFunctionMode):
        def __torch_function__(self, *_: Any, **__: Any) -> None:
            return None

    x = torch.zeros(1, device="cpu")
    with Probe():
        if x[0] is None:
            return []
    names = "__getitem__", "__setitem__"
    return [Attribute(Tensor, x, _shown_to_modes(getattr(Tensor, x))) for x in names]


barriers = Patches(
    _function_apply(),
    Diversion(saved_tensors_hooks.__enter__, _without_deferring),
    *_indexing(),
)
