"""How each framework takes arrays, calls an op and differentiates it."""

import importlib
import math
from collections.abc import Callable
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from .._contest import Call

NAMES = ("numpy", "torch", "jax")
_ALIGNMENT = 64


class Framework(Protocol):
    """The functions that each framework's module provides."""

    def convert(self, values: NDArray[Any], dtype: str, device: str) -> Any: ...

    def make_call(
        self,
        function: Callable[..., Any],
        graph: Any,
        operands: tuple[Any, ...],
        upstream: Any,
    ) -> Call:
        """The call returns `function(graph, *operands)`, and then any gradients."""


def load(name: str) -> Framework:
    return cast(Framework, importlib.import_module(f"{__name__}.{name}"))


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Returns an array that is aligned so that PyTorch and JAX need not copy it."""
    size = math.prod(shape) * dtype.itemsize
    block = np.empty(size + _ALIGNMENT, np.uint8)
    start = -block.ctypes.data % _ALIGNMENT
    return block[start : start + size].view(dtype).reshape(shape)


def type_of(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def rows_of(array: Any, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """Some rows of any framework's array."""
    if not hasattr(array, "detach"):
        return np.asarray(array)[rows].astype(np.float64)
    return np.asarray(array.detach()[rows].cpu().double())
