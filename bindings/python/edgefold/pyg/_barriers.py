"""Patches to PyTorch, in place only while a Capture runs, for what a mode does not see."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, handle_torch_function

from . import _state
from ._deferred import tensors_in
from ._diversion import Diversion, Patches


def _apply_with_values(apply: Callable[..., Any]) -> Callable[..., Any]:
    """An autograd Function may read its tensors' memory, and needs plain results."""

    def handler(*args: Any, **kwargs: Any) -> Any:
        capture = _state.thread.capture
        if capture is None or not torch._C._is_torch_function_mode_enabled():
            return apply(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            if capture.row is not None:
                capture.row.blame(args[0].__name__)
            capture.build(tensors_in((*args, *kwargs.values())))
        before, capture.is_deferring = capture.is_deferring, False
        try:
            return apply(*args, **kwargs)
        finally:
            capture.is_deferring = before

    return handler


def _enter_without_deferring(enter: Callable[..., Any]) -> Callable[..., Any]:
    """A checkpoint must save the same tensors when it runs again, with no Capture."""

    def handler(hooks: Any) -> Any:
        if (
            capture := _state.thread.capture
        ) and torch._C._is_torch_function_mode_enabled():
            capture.stop("a checkpoint")
        return enter(hooks)

    return handler


class _IndexingSeen:
    """PyTorch 2.3 shows a mode `x[i, j]`, but not `x[i]` or `x[i] = y`."""

    _NAMES = ("__getitem__", "__setitem__")

    def apply(self) -> None:
        for name in self._NAMES:
            setattr(Tensor, name, self._shown(getattr(Tensor, name)))

    def undo(self) -> None:
        for name in self._NAMES:
            delattr(Tensor, name)

    @staticmethod
    def _shown(method: Any) -> Any:
        def shown(*args: Any) -> Any:
            if torch._C._is_torch_function_mode_enabled():
                return handle_torch_function(method, (), *args)
            return method(*args)

        return shown


def _modes_see_indexing() -> bool:
    class Probe(TorchFunctionMode):
        def __torch_function__(self, *_: Any, **__: Any) -> None:
            return None

    x = torch.zeros(1, device="cpu")
    with Probe():
        return x[0] is None


barriers = Patches(
    *([] if _modes_see_indexing() else [_IndexingSeen()]),
    Diversion(vars(torch.autograd.Function)["apply"].__func__, _apply_with_values),
    Diversion(
        torch.autograd.graph.saved_tensors_hooks.__enter__, _enter_without_deferring
    ),
)
