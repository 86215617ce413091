"""Devices by name: "cpu", or such as "cuda:0"."""

import warnings
from typing import Any, TypeVar

from .. import _core

# CUDA's legacy default stream, which an Array and the building of a graph use.
DEFAULT_STREAM = 0
# By DLDeviceType. Pinned memory is the host's, and managed memory a GPU's.
_KINDS = {1: "cpu", 2: "cuda", 3: "cpu", 10: "rocm", 11: "cpu", 13: "cuda"}
_USUAL_NAMES = ("cpu", *[f"cuda:{index}" for index in range(16)])

_Movable = TypeVar("_Movable", bound=Any)


def device_name(device: Any) -> str:
    """From a name, or a device of PyTorch, JAX or CuPy, to "cpu" or "cuda:0"."""
    if hasattr(device, "platform"):
        kind = "cuda" if device.platform == "gpu" else device.platform
        name = kind if kind == "cpu" else f"{kind}:{device.local_hardware_id}"
    elif type(device).__module__.startswith("cupy"):
        name = f"cuda:{device.id}"
    elif hasattr(device, "type") and hasattr(device, "index"):
        whole = device.type == "cpu" or device.index is None
        name = device.type if whole else f"{device.type}:{device.index}"
    elif isinstance(device, str):
        name = device
    else:
        raise TypeError(f"device must be a name such as 'cuda:0', but is {device!r}")
    # torch.compile cannot trace parse_device, so the usual names avoid it.
    return str(name) if name in _USUAL_NAMES else _core.parse_device(name)


def device_of(array: _core.Array) -> str:
    kind, number = array.__dlpack_device__()
    name = _KINDS.get(kind, f"dlpack{kind}")
    return name if name == "cpu" else f"{name}:{number}"


def device_number(name: str) -> int:
    """1 + the number of a GPU, or else 0."""
    return int(name.partition(":")[2]) + 1 if name.startswith("cuda") else 0


def device_numbered(number: int) -> str:
    return f"cuda:{number - 1}" if number else "cpu"


def restore_device(loaded: _Movable, device: str) -> _Movable:
    """Moves what was unpickled to its device, or warns if that device is missing."""
    try:
        moved: _Movable = loaded.to(device)
    except (RuntimeError, ValueError) as error:
        warnings.warn(f"loaded on the cpu, and not on {device}: {error}", stacklevel=2)
        return loaded
    return moved
