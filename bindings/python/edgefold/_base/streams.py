"""Puts the library's work and memory in order with a framework's, on a GPU.

Streams are ordered when an array is handed over, so that its values are there. They
must also be ordered when it is released: an allocator reuses memory as soon as its own
stream is done with it, whatever other streams are doing.
"""

from collections.abc import Callable, Iterable
from typing import Any

from .. import _core
from .backend import Backend
from .devices import DEFAULT_STREAM, device_of

# Plugins add these. Each gives its backend if the framework is using the named GPU, and
# so may be holding all of its free memory.
gpu_user_finders: list[Callable[[str], Backend | None]] = []


def queue_of(backend: Backend, device: str) -> "_core.Queue | None":
    if device == "cpu":
        return None

    def allocate(size: int) -> object:
        return backend.export(backend.empty((size,), "uint8", device))

    return backend.stream(device), allocate if backend._lends_memory(device) else None


def has_allocator(backend: Backend) -> bool:
    return type(backend).empty is not Backend.empty


def queue_for_graph(
    device: str, preferred: Iterable[Backend] = ()
) -> "_core.Queue | None":
    """Where to build a graph: with a framework that has an allocator on that GPU."""
    if device == "cpu":
        return None
    with_allocator = filter(has_allocator, preferred)
    in_use = filter(None, (find(device) for find in gpu_user_finders))
    backend = next(with_allocator, None) or next(in_use, None)
    if backend is None:
        return None

    def allocate(size: int) -> object:
        try:
            return backend.export(backend.empty((size,), "uint8", device))
        except RuntimeError as error:
            if type(error).__name__ == "OutOfMemoryError":  # PyTorch's.
                raise MemoryError(str(error)) from error
            raise

    return backend.stream(device), allocate


def order(device: str, first: int, then: int) -> None:
    """Makes later work on the stream `then` wait for the work so far on `first`."""
    if first != then and device.startswith("cuda") and _core.has_cuda():
        _core.order_streams(device, first, then)


def take_over(backend: Backend, array: Any) -> _core.Array:
    """Exports an array for work on the default stream that ends before its release."""
    taken = _core.Array(backend.export(array))
    if (device := device_of(taken)).startswith("cuda"):
        order(device, backend.stream(device), DEFAULT_STREAM)
    return taken


def borrow(backend: Backend, array: Any) -> _core.Array:
    """As `take_over`, for an array that may be released while work on it is pending."""
    taken = take_over(backend, array)
    if not (device := device_of(taken)).startswith("cuda"):
        return taken
    is_ordered = backend._frees_on_stream and backend.stream(device) == DEFAULT_STREAM
    return taken if is_ordered else _core.waiting_on_release(taken)


def lend(array: _core.Array, stream: int) -> _core.Array:
    """One of the library's own arrays, for use on a framework's stream."""
    order(device_of(array), DEFAULT_STREAM, stream)
    return array if stream == DEFAULT_STREAM else _core.waiting_on_release(array)
