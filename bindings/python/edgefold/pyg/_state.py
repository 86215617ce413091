"""The settings, what each thread is in the middle of, and when to leave work to PyG."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._base.arguments import as_integer

FLOATING = (torch.float32, torch.float64, torch.bfloat16, torch.float16)
_HOOKS = [
    "_forward_pre_hooks",
    "_forward_hooks",
    "_backward_pre_hooks",
    "_backward_hooks",
]
_GLOBAL_HOOKS = [getattr(torch.nn.modules.module, f"_global{name}") for name in _HOOKS]
_PLAIN = (Tensor, torch.nn.Parameter)


class Declined(Exception):
    """edgefold does not do this, so PyG or PyTorch must. It never reaches the user."""


class Settings(NamedTuple):
    gpu: bool
    min_edges: int | None

    def pays(self, edges: int, width: int, least_elements: int) -> bool:
        if self.min_edges is None:
            return edges * width >= least_elements
        return edges >= max(self.min_edges, 1)

    def takes(self, x: Tensor) -> bool:
        if x.is_cpu:
            return True
        # The rules know only the CPU's lists of operations that autocast changes.
        return self.gpu and x.is_cuda and not torch._C._is_any_autocast_enabled()


def checked_settings(gpu: Any, min_edges: Any) -> Settings:
    if gpu is not None and not isinstance(gpu, bool):
        raise TypeError(f"gpu must be True, False or None, but is {gpu!r}")
    if min_edges is not None:
        min_edges = as_integer(min_edges, "min_edges")
        if min_edges < 0:
            raise ValueError(f"min_edges must be at least 0, but is {min_edges}")
    return Settings(bool(gpu), min_edges)


class LayerCall:
    """One call of a layer."""

    def __init__(
        self,
        layer: Any,
        arguments: Any,
        settings: Settings,
        least_edges: int,
        is_trusted: bool,
    ) -> None:
        self.layer, self.arguments, self.settings = layer, arguments, settings
        self.least_edges = max(least_edges, 1)  # A smaller graph is left to PyG.
        # Whether the call runs PyG's own code, which is known to keep its attention
        # weights and its new edge_index to itself, and not to change them.
        self.is_trusted = is_trusted
        self.capture: Any = None  # That of the latest propagate or edge_updater.
        self.scales: list[Tensor] | None = None  # See _degree_scalers.py.
        self.row: Any = None  # Its row of the report, if `explain` is running.


class _Thread(threading.local):
    call: LayerCall | None = None
    capture: Any = None  # The Capture that is seeing this thread's operations.
    open_row: Callable[[Any], Any] | None = None  # Set while `explain` runs.


settings: Settings | None = None
thread = _Thread()


def current_settings() -> Settings | None:
    """None if this thread's work is to be left to PyG."""
    if thread.open_row is None:
        return settings
    return Settings(settings is not None and settings.gpu, 0)


def transform() -> str | None:
    """Names whatever is tracing or transforming PyTorch's operations."""
    if torch._C._are_functorch_transforms_active():
        return "a torch.func transform"
    if forward_ad._current_level >= 0:
        return "forward-mode differentiation"
    if torch._C._len_torch_dispatch_stack() or torch._C._is_tracing():
        return "a tracer or a dispatch mode"
    return None


def autocast_type() -> torch.dtype | None:
    """The type in which the CPU's autocast multiplies matrices, if it is on."""
    if not torch._C._is_any_autocast_enabled():
        return None
    one = torch.ones(1, 1, dtype=torch.float32, device="cpu")
    return None if (dtype := (one @ one).dtype) is torch.float32 else dtype


def has_hooks(module: torch.nn.Module) -> bool:
    """Whether calling `module` does more than run its `forward`."""
    own = [getattr(module, name) for name in _HOOKS]
    return any(own) or any(_GLOBAL_HOOKS) or "forward" in vars(module)


def is_plain(x: Any) -> bool:
    """Whether `x` is a dense tensor with no behaviour of its own."""
    return type(x) in _PLAIN and x.layout is torch.strided and not x.is_nested
