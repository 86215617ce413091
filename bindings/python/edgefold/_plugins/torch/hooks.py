"""What must be in place for torch.compile and torch.export as soon as PyTorch is imported."""

import operator
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from edgefold import Message, SampledBlock

from ..interface import Backend, Graph, device_number, gpu_user_finders, tracing
from . import pytree  # noqa: F401 (it registers itself)
from .operators import is_exporting

# For each of a tensor's operators, the Message's that takes the same two operands.
# The keys are names, since Dynamo in PyTorch 2.16 does not find a function in a dict.
_MIRRORS = {
    Tensor.add.__name__: "__radd__",
    Tensor.sub.__name__: "__rsub__",
    Tensor.mul.__name__: "__rmul__",
    Tensor.div.__name__: "__rtruediv__",
    Tensor.__rsub__.__name__: "__sub__",
    Tensor.__rdiv__.__name__: "__truediv__",
    Tensor.__rmatmul__.__name__: "__matmul__",
    Tensor.lt.__name__: "__gt__",
    Tensor.le.__name__: "__ge__",
    Tensor.gt.__name__: "__lt__",
    Tensor.ge.__name__: "__le__",
    Tensor.eq.__name__: "__eq__",
    Tensor.__eq__.__name__: "__eq__",
    Tensor.ne.__name__: "__ne__",
}
# Under export, Dynamo passes Python's own operator. These are the Message's for it,
# when the Message is on the left and when it is on the right.
_ARITHMETIC = (
    operator.add,
    operator.sub,
    operator.mul,
    operator.truediv,
    operator.matmul,
)
_OPERATORS = {
    getattr(operator, prefix + name): (f"__{name}__", f"__r{name}__")
    for name in (function.__name__ for function in _ARITHMETIC)
    for prefix in ("", "i")
} | {
    getattr(operator, name): (f"__{name}__", f"__{mirror}__")
    for pair in [("lt", "gt"), ("le", "ge"), ("eq", "eq"), ("ne", "ne")]
    for name, mirror in (pair, pair[::-1])
}


def _meet_tensor(
    cls: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None
) -> Any:
    """Dynamo gives an operator to its tensor operand, whichever side that is on."""
    if is_exporting() and function in _OPERATORS:
        side = 0 if isinstance(args[0], Message) else 1
        return getattr(args[side], _OPERATORS[function][side])(args[1 - side])
    mirror = _MIRRORS.get(function.__name__)
    if mirror is None or kwargs or len(args) != 2 or not isinstance(args[1], Message):
        return NotImplemented
    return getattr(args[1], mirror)(args[0])


def _find_tracer() -> tracing.Tracer | None:
    if not is_dynamo_compiling():
        return None
    # It is slow to import. Dynamo runs an import for real, even while it traces.
    from edgefold._plugins.torch.dynamo import tracer

    return tracer


def _find_gpu_user(device: str) -> Backend | None:
    # Wrapping a graph's image initialises CUDA too, so only memory shows real use.
    index = device_number(device) - 1
    if not torch.cuda.is_initialized() or index >= torch.cuda.device_count():
        return None
    if not torch.cuda.memory_reserved(index):
        return None
    from .backend import backend

    # While PyTorch traces, a new tensor may have no memory.
    is_tracing = torch._C._len_torch_dispatch_stack() or torch._C._is_tracing()
    return None if is_tracing else backend


gpu_user_finders.append(_find_gpu_user)
Message.__torch_function__ = classmethod(_meet_tensor)  # type: ignore[attr-defined]
tracing.tracer_finders.append(_find_tracer)
# An exported program keeps its example inputs, which PyTorch loads as weights.
if torch.__version__ >= (2, 6):  # type: ignore[operator]
    # Given with their names, they outlast a user's `with safe_globals([ef.Graph])`,
    # which removes the class when it ends.
    torch.serialization.add_safe_globals(
        [(kind, f"edgefold.{kind.__name__}") for kind in (Graph, SampledBlock)]
    )
elif hasattr(torch.serialization, "add_safe_globals"):
    torch.serialization.add_safe_globals([Graph, SampledBlock])
