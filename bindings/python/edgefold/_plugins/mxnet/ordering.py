"""Keeps the collectives of a backward pass in one order on every rank.

MXNet's engine runs them on threads of its own, as soon as their inputs are ready.
"""

import contextlib
import threading
from collections.abc import Iterator

import mxnet as mx

_changed = threading.Condition()
_queue: list[object] = []
_thread = threading.local()


def enqueue(operator: object) -> None:
    """Call this while MXNet plans the pass, since it plans in a valid order."""
    with _changed:
        if operator not in _queue:
            _queue.append(operator)


@contextlib.contextmanager
def turn_of(operator: object) -> Iterator[None]:
    """Surrounds any operator's backward. One that is not in the queue does not wait."""
    with _changed:
        _changed.wait_for(lambda: operator not in _queue[1:])
    _thread.is_the_engines = True
    try:
        yield
    finally:
        with _changed:
            if operator in _queue:
                _queue.remove(operator)
                _changed.notify_all()


def wait() -> None:
    if _queue and not getattr(_thread, "is_the_engines", False):
        try:
            mx.nd.waitall()
        finally:
            _queue.clear()  # A pass that failed leaves some behind.
