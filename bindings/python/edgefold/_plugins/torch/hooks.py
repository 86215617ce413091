"""What must be in place for torch.compile as soon as PyTorch is imported."""

from typing import Any

import torch

from ..interface import image_converters, tracing


def _find_tracer() -> tracing.Tracer | None:
    if not torch.compiler.is_dynamo_compiling():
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


tracing.tracer_finders.append(_find_tracer)
image_converters["torch"] = _as_tensor
