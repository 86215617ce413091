"""What must be in place for torch.compile as soon as PyTorch is imported."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from edgefold import Message

from ..interface import image_converters, tracing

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


def _meet_tensor(
    cls: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None
) -> Any:
    """Dynamo gives an operator to its tensor operand, whichever side that is on."""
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


def _as_tensor(image: Any) -> Any:
    """Dynamo cannot run this conversion, so every graph makes it beforehand.

    Dynamo can take the NumPy image instead, but not in inference mode or torch.func.
    """
    if image.__dlpack_device__()[0] != 1 and not torch.cuda.is_available():
        return None
    if not torch.is_inference_mode_enabled():
        return torch._C._from_dlpack(image._legacy_capsule())
    with torch.inference_mode(False):  # Otherwise training could not save the tensor.
        return _as_tensor(image)


Message.__torch_function__ = classmethod(_meet_tensor)  # type: ignore[attr-defined]
tracing.tracer_finders.append(_find_tracer)
image_converters["torch"] = _as_tensor
