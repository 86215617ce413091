"""A seed, as an array of the caller's framework or as an integer."""

from typing import Any

import numpy as np

from .. import _core
from .._base.arguments import as_integer, is_symbolic_integer
from .._base.array import Array
from .._base.backend import Backend, CompilingBackend
from .._base.registry import backend_of, find_backend, mixed_frameworks
from .._base.streams import take_over


def seed_array(backend: Backend, seed: Any, like: Any, on_gpu: bool) -> Any:
    """Gives one integer, or its two halves so that a 32-bit framework can hold it."""
    if seed is None and isinstance(backend, CompilingBackend):
        seed = backend.draw_seed_beside(like)
    elif seed is None:
        seed = backend.draw_seed()
    if isinstance(backend, CompilingBackend) and is_symbolic_integer(seed):
        return backend.as_array(seed)
    if (own := find_backend(seed)) is not None:
        _check_is_one_integer(own, seed)
        if own is backend:
            return seed
        if isinstance(own, CompilingBackend) and own.is_traced(seed):
            raise mixed_frameworks("v", backend_of(like, "v"), "seed", own)
    halves = np.array([seed_value(seed)], "<u8").view(np.int32)
    if isinstance(backend, CompilingBackend):
        return backend.as_array(halves)
    # A GPU's kernel takes a seed from the host by value, so it needs no copy.
    return Array(halves) if on_gpu else backend.adopt(_core.Array(halves), like)


def seed_value(seed: Any) -> int:
    """Gives the 64 bits of an integer, or of an array that holds one and is not traced."""
    if (backend := find_backend(seed)) is not None:
        _check_is_one_integer(backend, seed)
        seed = np.from_dlpack(take_over(backend, seed)._copy_to("cpu")).item()
    return as_integer(seed, "seed", bits=65) % 2**64


def _check_is_one_integer(backend: Backend, seed: Any) -> None:
    shape, dtype = backend.describe(seed, "seed")
    if shape != () or not dtype.startswith(("int", "uint")):
        raise TypeError(f"seed must be one integer, but is {dtype} of shape {shape}")
