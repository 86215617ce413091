"""Collectives that a framework may still be running in the background."""

from collections.abc import Callable

# One for each framework that returns from a call before its work has ended.
waits: list[Callable[[], None]] = []


def wait() -> None:
    """Call this before a collective, so that it cannot overtake those."""
    for wait_for_one in waits:
        wait_for_one()
