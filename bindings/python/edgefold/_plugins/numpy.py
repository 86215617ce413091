"""NumPy's arrays."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._backend import Backend

# Before 2.1, NumPy cannot export a read-only array, and imports only read-only ones.
_HAS_READ_ONLY_FLAG = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class NumpyBackend(Backend):
    name = "NumPy"

    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        masked = sys.modules.get("numpy.ma")
        if masked is not None and isinstance(array, masked.MaskedArray):
            raise TypeError(
                f"{argument} must not be a masked array, since the mask would be "
                "ignored; convert it first, with filled()"
            )
        return array.shape, _name_of(array.dtype)

    def export(self, array: Any) -> object:
        if not _is_exportable(array):
            array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        if _name_of(array.dtype) == "bfloat16":
            return _core.Array(self.export(array.view(np.uint16))).as_bfloat16()
        if _HAS_READ_ONLY_FLAG:
            return array.__dlpack__(max_version=(1, 0))
        return (array if array.flags.writeable else _writable(array)).__dlpack__()

    def adopt(self, array: _core.Array, like: Any = None) -> Any:
        if array.dtype == "bfloat16":  # An input had it, so ml_dtypes has named it.
            return self.adopt(array.as_uint16()).view("bfloat16")
        result = np.from_dlpack(array)
        return result if result.flags.writeable else _writable(result)

    def apply_into(
        self,
        function: _core.Function,
        graph: _core.Graph,
        inputs: Sequence[Any],
        out: Any,
    ) -> None:
        if not out.flags.writeable:
            raise ValueError("out must be writable, but is read-only")
        if not (dtype := _name_of(out.dtype)).startswith(_FEATURE_TYPES):
            raise TypeError(f"out must have the result's floating type, but is {dtype}")
        direct = _is_exportable(out)
        # The library finds overlaps itself, but not those of an array that is copied.
        for name, array in zip(function.input_names, inputs, strict=True):
            if not (direct and _is_exportable(array)) and np.shares_memory(array, out):
                raise ValueError(
                    f"out must not overlap an input, but shares memory with {name}"
                )
        if not direct and _overlaps_itself(out):
            raise ValueError(
                f"out must not overlap itself, but has shape {out.shape} and strides "
                f"{out.strides}"
            )
        target = out if direct else np.empty(out.shape, out.dtype.newbyteorder("="))
        function.forward_into(graph, [*map(self.export, inputs)], [self.export(target)])
        if not direct:
            out[...] = target


_FEATURE_TYPES = ("float16", "bfloat16", "float32", "float64")


@functools.lru_cache(64)
def _name_of(dtype: Any) -> str:
    """`dtype.name`, which takes microseconds."""
    return str(dtype.name)


def _is_exportable(array: Any) -> bool:
    """DLPack has one byte order, and counts strides in elements."""
    return bool(array.dtype.isnative) and (
        array.flags.c_contiguous
        or all(stride % array.itemsize == 0 for stride in array.strides)
    )


def _overlaps_itself(array: Any) -> bool:
    offsets = np.zeros((), np.int64)
    for size, stride in zip(array.shape, array.strides, strict=True):
        offsets = np.add.outer(offsets, np.arange(size) * stride)
    return bool((np.diff(np.sort(offsets, axis=None)) < array.itemsize).any())


class _WritableAlias:
    def __init__(self, array: Any) -> None:
        self._keep_alive = array
        address, _ = array.__array_interface__["data"]
        self.__array_interface__ = array.__array_interface__ | {
            "data": (address, False)
        }


def _writable(array: Any) -> Any:
    """The same memory without its read-only flag: ours, or an input that is only read."""
    return np.asarray(_WritableAlias(array))


backend = NumpyBackend()
