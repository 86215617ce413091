"""Puts the library's work in order with a framework's, on a GPU."""

from typing import Any

from .. import _core
from .backend import Backend
from .devices import DEFAULT_STREAM, device_of


def queue_of(backend: Backend, device: str) -> "_core.Queue | None":
    if device == "cpu":
        return None

    def allocate(size: int) -> object:
        return backend.export(backend.empty((size,), "uint8", device))

    return backend.stream(device), allocate


def take_over(backend: Backend, array: Any) -> _core.Array:
    """Exports an array, and makes the default stream wait for its values."""
    taken = _core.Array(backend.export(array))
    if (device := device_of(taken)).startswith("cuda") and _core.has_cuda():
        _core.order_streams(device, backend.stream(device), DEFAULT_STREAM)
    return taken
