"""Sums and moments over some axes and over ranks, whose arrays may differ in size.

Each rank reduces its own array in that array's framework, so these are differentiable.
"""

import math
from typing import Any

import numpy as np

from .. import _core
from .._base.arguments import as_integer
from .._base.array import asarray
from .._base.backend import CompilingBackend
from . import _compiling
from ._allreduce import reduce_array
from ._communicators import checks_before_collective, join
from ._operands import Operand, assign, check_out, is_traced, support_of, widened

_Axis = int | tuple[int, ...] | None
_REAL_TYPES = {"complex64": "float32", "complex128": "float64"}


@_compiling.of_array
def sum(
    x: Any,
    axis: _Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    comm: Any = None,
) -> Any:
    """The sum over `axis` and over ranks. The other axes must be equal on all."""
    statistic = _Statistic("sum", x, axis, out, keepdims, comm)
    return statistic.finish(statistic.total(statistic.values))


@_compiling.of_array
def mean(
    x: Any,
    axis: _Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    comm: Any = None,
) -> Any:
    """The mean over `axis` and over ranks, in which every element weighs the same."""
    statistic = _Statistic("mean", x, axis, out, keepdims, comm)
    return statistic.finish(statistic.average(statistic.values))


@_compiling.of_array
def var(
    x: Any,
    axis: _Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    comm: Any = None,
) -> Any:
    """The mean of `|x - mean|^2` over `axis` and over ranks."""
    statistic = _Statistic("var", x, axis, out, keepdims, comm)
    centre = statistic.with_all_axes(statistic.average(statistic.values))
    excess = statistic.values - centre
    if statistic.wide in _REAL_TYPES:
        squares = excess.real * excess.real + excess.imag * excess.imag
    else:
        squares = excess * excess
    return statistic.finish(statistic.average(squares))


@_compiling.of_array
def total_size(x: Any, axis: _Axis = None, *, comm: Any = None) -> Any:
    """How many elements lie along `axis` on all ranks together.

    It is an int or, under a compiler, an integer array of shape ().
    """
    ranks = join(comm)
    with checks_before_collective(ranks):
        operand = Operand(x)
        axes = _axes(axis, len(operand.shape))
    backend, count = operand.backend, math.prod(operand.shape[i] for i in axes)
    purpose = f"total_size over {_name_of(axis, axes)}"
    # Only a traced call gives a communicator by name.
    if isinstance(backend, CompilingBackend) and (
        backend.is_traced(operand.array) or isinstance(comm, str)
    ):
        return reduce_array(ranks, purpose, "sum", backend.as_array(count))
    return _count_now(ranks, purpose, count)


def _count_now(ranks: _core.Communicator, purpose: str, count: int) -> int:
    return int(reduce_array(ranks, purpose, "sum", count))


def _axes(axis: _Axis, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    given = axis if isinstance(axis, tuple | list) else (axis,)
    numbers = [as_integer(number, "axis") for number in given]
    axes = sorted({number % ndim for number in numbers if -ndim <= number < ndim})
    if len(axes) != len(numbers):
        raise ValueError(f"axis must name distinct axes of x's {ndim}, but is {axis}")
    return tuple(axes)


def _name_of(axis: _Axis, axes: tuple[int, ...]) -> str:
    """When all axes are reduced, the ranks' arrays need not have equally many."""
    return "all axes" if axis is None else f"axes {axes}"


class _Statistic:
    """One call: its checked arguments, and the steps that all three share."""

    def __init__(
        self, name: str, x: Any, axis: _Axis, out: Any, keepdims: bool, comm: Any
    ) -> None:
        self.ranks = join(comm)
        with checks_before_collective(self.ranks):
            self.x = Operand(x)
            self.axes = _axes(axis, len(self.x.shape))
            self.is_native = self.x.support.can_sum(self.x.dtype)
            local = (
                self.x if self.is_native else Operand(np.asarray(asarray(x).to("cpu")))
            )
            dtype = local.sum_type() if name == "sum" else local.mean_type()
            self.backend, self.wide = local.backend, widened(dtype)
            self.dtype = _REAL_TYPES.get(dtype, dtype) if name == "var" else dtype
            self.values = local.cast(self.wide)
            self.keepdims = bool(keepdims)
            shape = self._shape(self.keepdims)
            self.out = (
                None if out is None else check_out(out, self.x, shape, self.dtype)
            )
        self.purpose = f"{name} of {dtype} over {_name_of(axis, self.axes)}"
        self.count: Any = None

    def total(self, values: Any) -> Any:
        # Some frameworks take an empty tuple of axes to mean all of them.
        own = support_of(self.backend).sum(values, self.axes) if self.axes else values
        return reduce_array(self.ranks, self.purpose, "sum", own)

    def average(self, values: Any) -> Any:
        total = self.total(values)
        if self.count is None:
            self.count = self._count(total)
        with np.errstate(invalid="ignore"):  # The mean of nothing is NaN.
            return Operand(total / self.count).cast(Operand(total).dtype)

    def _count(self, total: Any) -> Any:
        own = math.prod(self.x.shape[i] for i in self.axes)
        if not is_traced(self.backend, total):
            return _count_now(self.ranks, self.purpose, own)
        # Ranks trace at different times, so they count when the program runs. They count
        # in floats, since the framework's integers may be too narrow.
        assert isinstance(self.backend, CompilingBackend)
        real = _REAL_TYPES.get(self.wide, self.wide)
        count = self.backend.cast(self.backend.as_array(own), real)
        return reduce_array(self.ranks, self.purpose, "sum", count)

    def _shape(self, keepdims: bool) -> tuple[int, ...]:
        return tuple(
            1 if i in self.axes else n
            for i, n in enumerate(self.x.shape)
            if keepdims or i not in self.axes
        )

    def with_all_axes(self, result: Any) -> Any:
        return result.reshape(self._shape(keepdims=True))

    def finish(self, result: Any) -> Any:
        if self.keepdims:
            result = self.with_all_axes(result)
        if self.dtype != widened(self.dtype):
            result = self.backend.cast(result, self.dtype)
        if not self.is_native:
            result = self.x.backend.adopt(asarray(result), self.x.array)
        if self.out is not None:
            assign(self.out, result)
            return self.out.given
        is_scalar = isinstance(result, np.ndarray) and result.ndim == 0
        return self.x.as_given(result[()] if is_scalar else result)
