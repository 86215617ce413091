"""Finds the plugin for an array by its type, and imports it only then."""

import importlib
from collections.abc import Iterator
from typing import Any

from . import background
from .backend import Backend

_ENTRY_POINT_GROUP = "edgefold.backends"
# From the package that defines an array class, or one of its bases, to the name of the
# module that has its `backend`. The plugins fill this in.
built_in: dict[str, str] = {}
_registered: dict[type, Backend] = {}
backends_by_type: dict[type, Backend | None] = {}


def register_backend(backend: Backend) -> None:
    """Has `backend` serve its `array_types`, in place of any earlier plugin."""
    if not isinstance(backend, Backend):
        raise TypeError(
            f"backend must be an edgefold.Backend object, but is {backend!r}"
        )
    types = getattr(backend, "array_types", None)
    if not (
        isinstance(types, tuple) and types and all(isinstance(t, type) for t in types)
    ):
        raise TypeError(
            f"backend.array_types must be a tuple of classes, but is {types!r}"
        )
    _registered.update(dict.fromkeys(types, backend))
    backends_by_type.clear()


def find_backend(value: Any) -> Backend | None:
    kind = type(value)
    if kind not in backends_by_type:
        # The most derived class decides, so a plugin can take over a subclass.
        serving = (
            backend
            for base in kind.__mro__
            for backend in _candidates(base)
            if isinstance(value, backend.array_types)
        )
        found = backends_by_type[kind] = next(serving, None)
        waits = found is not None and type(found).wait is not Backend.wait
        if found is not None and waits and found.wait not in background.waits:
            background.waits.append(found.wait)
    return backends_by_type[kind]


def backend_of(array: Any, argument: str) -> Backend:
    if backend := backends_by_type.get(type(array)) or find_backend(array):
        return backend
    raise TypeError(
        f"{argument} must be an array of a framework that edgefold has a plugin for, "
        f"but is {type(array).__name__}; convert it first, as with numpy.asarray"
    )


def mixed_frameworks(first: str, a: Backend, second: str, b: Backend) -> TypeError:
    return TypeError(
        f"{first} and {second} must belong to one framework, but belong to {a.name} "
        f"and {b.name}; convert one first, as with its framework's asarray or "
        "from_dlpack"
    )


def _candidates(kind: type) -> Iterator[Backend]:
    if kind in _registered:
        yield _registered[kind]
    package = kind.__module__.partition(".")[0]
    if package in built_in:
        yield importlib.import_module(built_in[package]).backend
    elif package != "builtins":
        yield from _installed(package)


def _installed(package: str) -> Iterator[Backend]:
    from importlib.metadata import entry_points  # Slow, and seldom needed.

    for entry in entry_points(group=_ENTRY_POINT_GROUP, name=package):
        backend = entry.load()
        if not isinstance(backend, Backend):
            raise TypeError(
                f"the entry point {entry.value} must be an edgefold.Backend object, "
                f"but is {backend!r}"
            )
        yield backend
