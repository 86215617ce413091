"""A collective's argument, be it a scalar or an array of any plugin."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.backend import Backend, CompilingBackend
from .._base.mpi_support import MpiSupport, supports
from .._base.numpy_backend import backend as numpy_backend
from .._base.registry import backend_of, mixed_frameworks
from .._calls.kernel_call import KernelCall
from .._graph.graph import Graph

SCALARS = (bool, int, float, complex, np.generic)
_WIDER = {"float16": "float32", "bfloat16": "float32"}


class _Numpy(MpiSupport):
    def assign(self, out: Any, value: Any) -> bool:
        out[...] = value
        return True


class _Unknown(MpiSupport):
    """For a plugin that has only a Backend."""

    def can_sum(self, dtype: str) -> bool:
        return False


supports[numpy_backend.name] = _Numpy()


def support_of(backend: Backend) -> MpiSupport:
    return supports.get(backend.name) or _Unknown()


class Operand:
    """An array with its backend. Scalars and lists become NumPy's arrays."""

    def __init__(self, x: Any, argument: str = "x") -> None:
        self.given = x
        if isinstance(x, (*SCALARS, list, tuple)):
            x = np.asarray(x)
        self.backend = backend_of(x, argument)
        self.shape, self.dtype = self.backend.describe(x, argument)
        _core.check_dtype(self.dtype, argument)
        if self.backend is numpy_backend and not x.dtype.isnative:
            x = x.astype(x.dtype.newbyteorder("="))
        self.array = x

    @property
    def support(self) -> MpiSupport:
        return support_of(self.backend)

    @property
    def device(self) -> str:
        return self.backend.device(self.array)

    def call_of(self, function: _core.Function) -> KernelCall:
        """For a Function of a whole array, on this one's device."""
        return KernelCall(self.backend, function, _no_graph(self.device))

    def cast(self, dtype: str) -> Any:
        same = dtype == self.dtype
        return self.array if same else self.backend.cast(self.array, dtype)

    def as_given(self, result: Any) -> Any:
        """A result as the kind of scalar that was given, if one was."""
        if isinstance(self.given, np.generic):
            return result[()]
        return result.item() if isinstance(self.given, SCALARS) else result

    def sum_type(self) -> str:
        """The type of a sum, which for booleans is a count."""
        return self.dtype if self.dtype != "bool" else f"int{_widest(self.backend)}"

    def mean_type(self) -> str:
        is_exact = self.dtype.startswith(("bool", "int", "uint"))
        return f"float{_widest(self.backend)}" if is_exact else self.dtype


@functools.cache
def _no_graph(device: str) -> Graph:
    """Every call runs on a graph, which gives these Functions only their device."""
    return Graph.from_edges([], [], 0).to(device)


def _widest(backend: Backend) -> int:
    """The bits of the framework's widest types, which may be 32."""
    narrow = isinstance(backend, CompilingBackend) and backend.index_type() == "int32"
    return 32 if narrow else 64


def widened(dtype: str) -> str:
    """The type in which sums of `dtype` are accumulated."""
    return _WIDER.get(dtype, dtype)


def is_traced(backend: Backend, array: Any) -> bool:
    return isinstance(backend, CompilingBackend) and backend.is_traced(array)


def fixed(shape: Sequence[int]) -> tuple[int, ...]:
    """Makes a symbolic shape constant, since the ranks must compare shapes."""
    return tuple(map(int, shape))


def is_mutable(x: Operand) -> bool:
    if isinstance(x.given, (*SCALARS, list, tuple)):
        return False
    return x.support.is_mutable(x.given) and x.backend.is_writable(x.given)


def check_out(out: Any, x: Operand, shape: Sequence[int], dtype: str) -> Operand:
    """Checks that `out` can take a result, of that shape and type, that comes from `x`."""
    target = Operand(out, "out")
    if target.backend is not x.backend:
        raise mixed_frameworks("x", x.backend, "out", target.backend)
    if not is_mutable(target):
        raise ValueError(f"out must be writable, but is read-only in {x.backend.name}")
    if target.device != x.device:
        raise ValueError(
            f"out must be on {x.device}, as x is, but is on {target.device}"
        )
    if fixed(target.shape) != fixed(shape):
        raise ValueError(f"out must have shape {shape}, but has {target.shape}")
    kinds = ("int", "float", "complex")
    if [kind in target.dtype for kind in kinds] > [kind in dtype for kind in kinds] or (
        target.dtype == "bool"
    ):
        raise TypeError(f"out must be able to hold {dtype}, but is {target.dtype}")
    return target


def assign(target: Operand, value: Any) -> None:
    """Overwrites a mutable array with one of its framework and shape."""
    backend, out, source = target.backend, target.given, Operand(value)
    if not target.support.assign(out, value):  # A broadcast among one rank is a copy.
        alone = _core.Communicator.alone()
        copy = alone.broadcast_function("", 0, target.shape, target.dtype)
        backend.overwrite(target.call_of(copy), [source.cast(target.dtype)], out)
