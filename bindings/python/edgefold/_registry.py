"""Finds the plugin for an array by its type, and imports it only then."""

import importlib
from typing import Any

from ._backend import Backend

# From a framework's array class to the module whose `backend` serves it.
_PLUGINS = {
    "numpy.ndarray": "edgefold._plugins.numpy",
    "torch.Tensor": "edgefold._plugins.torch",
}

backends_by_type: dict[type, Backend] = {}


def find_backend(value: Any) -> Backend | None:
    kind = type(value)
    if backend := backends_by_type.get(kind):
        return backend
    for base in kind.__mro__:
        if module := _PLUGINS.get(f"{base.__module__}.{base.__qualname__}"):
            backends_by_type[kind] = importlib.import_module(module).backend
            return backends_by_type[kind]
    return None


def backend_of(array: Any, argument: str) -> Backend:
    if backend := backends_by_type.get(type(array)) or find_backend(array):
        return backend
    raise TypeError(
        f"{argument} must be a NumPy array or a PyTorch tensor, but is "
        f"{type(array).__name__}; convert it first, as with numpy.asarray"
    )


def mixed_frameworks(first: str, a: Backend, second: str, b: Backend) -> TypeError:
    return TypeError(
        f"{first} and {second} must belong to one framework, but belong to {a.name} "
        f"and {b.name}; convert one first, as with torch.from_numpy or tensor.numpy()"
    )
