"""What an index of integers, slices, None and ... does to a Message."""

import operator
from typing import Any

# An axis, a start, a step and a count.
_Slice = tuple[int, int, int, int]


def resolve_index(
    index: Any, shape: tuple[int, ...]
) -> tuple[list[_Slice], tuple[int, ...]]:
    """Returns the slices to take, which keep every axis, and then the final shape."""
    slices: list[_Slice] = []
    sizes, axis = [], 0
    for entry in _without_ellipsis(
        index if isinstance(index, tuple) else (index,), shape
    ):
        if entry is None:
            sizes.append(1)
            continue
        if isinstance(entry, slice):
            bounds = [
                None if x is None else _as_index(x)
                for x in (entry.start, entry.stop, entry.step)
            ]
            taken = range(shape[axis])[slice(*bounds)]
            count = len(taken)
            step = taken.step if count > 1 else 1
            if (count, step) != (shape[axis], 1):
                slices.append((axis, taken.start, step, count))
            sizes.append(count)
        else:
            position = _as_index(entry)
            if not -shape[axis] <= position < shape[axis]:
                raise IndexError(
                    f"index {position} is out of range for axis {axis} of a Message of shape {shape}"
                )
            if shape[axis] > 1:
                slices.append((axis, position % shape[axis], 1, 1))
        axis += 1
    return slices, tuple(sizes)


def _without_ellipsis(entries: tuple[Any, ...], shape: tuple[int, ...]) -> list[Any]:
    ellipses = [i for i, entry in enumerate(entries) if entry is Ellipsis]
    axes = len([entry for entry in entries if entry is not None]) - len(ellipses)
    if len(ellipses) > 1:
        raise IndexError("an index may have only one ...")
    if axes > len(shape):
        raise IndexError(
            f"{axes} indices are too many for a Message of shape {shape}, which is the "
            "shape of one edge's value"
        )
    at = ellipses[0] if ellipses else len(entries)
    return [*entries[:at], *[slice(None)] * (len(shape) - axes), *entries[at + 1 :]]


def _as_index(value: Any) -> int:
    try:
        if isinstance(value, bool) or len(getattr(value, "shape", ())) > 0:
            raise TypeError
        return operator.index(value)
    except TypeError:
        raise TypeError(
            "a Message is indexed by integers, slices, None and ..., but got "
            f"{type(value).__name__}"
        ) from None
