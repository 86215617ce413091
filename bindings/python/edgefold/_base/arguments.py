"""Numbers, ids and masks, in whatever form a caller gives them."""

import numbers
import operator
from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from .. import _core
from .backend import Backend, CompilingBackend
from .numpy_backend import backend as numpy_backend
from .registry import find_backend
from .streams import take_over


def is_symbolic_integer(value: Any) -> bool:
    """Whether it is a size that PyTorch or JAX traces, found without importing them."""
    return type(value).__name__ in ("SymInt", "_DimExpr")


def compiler_of_sizes(sizes: Iterable[Any]) -> CompilingBackend | None:
    """JAX, if any size is one of its symbols, which cannot be made constants."""
    for size in sizes:
        if (
            type(size) is not int
            and is_symbolic_integer(size)
            and hasattr(size, "__jax_array__")
        ):
            return cast(CompilingBackend, find_backend(size.__jax_array__()))
    return None


def as_integer(value: Any, argument: str, bits: int = 64) -> int:
    """Checks only that the value fits in `bits`. C++ checks its range."""
    if is_symbolic_integer(value):  # Reading its value would make it a constant.
        return value  # type: ignore[no-any-return]
    try:
        if isinstance(value, bool):
            raise TypeError
        integer = operator.index(value)
    except TypeError:
        raise TypeError(f"{argument} must be an integer, but is {value!r}") from None
    if integer.bit_length() >= bits:
        raise ValueError(
            f"{argument} must fit in a signed {bits // 8 * 8}-bit integer, but is {integer}"
        )
    return integer


def as_real(value: Any, argument: str) -> float:
    is_symbolic = type(value).__name__ in ("SymFloat", "SymInt")
    if not (type(value) is float or is_symbolic or isinstance(value, numbers.Real)):
        raise TypeError(
            f"{argument} must be a plain number, but is {type(value).__name__}; it has "
            "no gradient, and cannot be traced"
        )
    return float(value)


def check_names(**names: Any) -> None:
    for argument, value in names.items():
        if not isinstance(value, str):
            raise TypeError(f"{argument} must be a string, but is {value!r}")


def checked_ids(ids: Any, argument: str) -> tuple[Backend, Any]:
    """Integers of any framework, or a list of them, as an array and its backend."""
    backend, ids = _as_array(ids, argument, "integers")
    shape, dtype = backend.describe(ids, argument)
    if dtype.startswith(("int", "uint")):
        return backend, ids
    if shape == (0,):  # An empty list has no type, and NumPy guesses float64.
        return numpy_backend, np.empty(0, np.int64)
    raise TypeError(
        f"{argument} must hold integers, but is {dtype}; convert it to int64 first"
    )


def checked_mask(mask: Any, edges: int) -> tuple[Backend, Any]:
    """A boolean for each edge, in any framework or a list, as an array and its backend."""
    backend, mask = _as_array(mask, "mask", "booleans")
    shape, dtype = backend.describe(mask, "mask")
    if dtype != "bool" and shape != (0,):
        raise TypeError(
            f"mask must hold booleans, but is {dtype}; convert it to bool first"
        )
    if tuple(shape) != (edges,):
        raise ValueError(
            f"mask must have shape ({edges},), an entry for each edge, but has shape {tuple(shape)}"
        )
    return (backend, mask) if dtype == "bool" else (numpy_backend, np.empty(0, bool))


def export_ids(ids: Any, argument: str) -> _core.Array:
    backend, array = checked_ids(ids, argument)
    return take_over(backend, array)


def _as_array(values: Any, argument: str, entries: str) -> tuple[Backend, Any]:
    backend = find_backend(values)
    if backend is None:
        array = _as_numpy(values, argument, entries)
        if array.dtype == object and (compiler := compiler_of_sizes(array.flat)):
            return compiler, compiler.as_array(values)
        return numpy_backend, array
    # PyG's EdgeIndex, and the Index that a row of it is, are tensors with no memory of
    # their own. They are found by their module, so that PyG need not be installed.
    if type(values).__module__.startswith("torch_geometric."):
        values = values.as_tensor()
    return backend, values


def _as_numpy(ids: Any, argument: str, entries: str) -> Any:
    if hasattr(ids, "__dlpack__") and not hasattr(ids, "__array__"):
        return np.from_dlpack(ids)
    try:
        array = np.asarray(ids)
    except ValueError as error:
        raise ValueError(
            f"{argument} must be a 1-D list of {entries}: {error}"
        ) from None
    if array.dtype.kind in "fO" and array.ndim == 1:
        if any(map(is_symbolic_integer, ids)) and not compiler_of_sizes(ids):
            # torch.compile made a list's entries symbolic. This makes them constants.
            return np.array([*map(operator.index, ids)])
        # NumPy gives these types to lists of integers that are too large for it.
        for i, value in enumerate(ids):
            if isinstance(value, int):
                as_integer(value, f"{argument}[{i}]")
    return array
