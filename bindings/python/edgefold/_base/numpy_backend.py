"""NumPy's arrays."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .backend import Backend, Call

# Before 2.1, NumPy cannot export a read-only array, and imports only read-only ones.
_HAS_READ_ONLY_FLAG = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class NumpyBackend(Backend):
    name = "NumPy"
    array_types = (np.ndarray,)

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
            return _core.Array(self.export(array.view(np.uint16)))._view("bfloat16")
        if _HAS_READ_ONLY_FLAG:
            return array.__dlpack__(max_version=(1, 0))
        return (array if array.flags.writeable else _writable(array)).__dlpack__()

    def adopt(self, array: Any, like: Any = None) -> Any:
        if (
            array._dtype == "bfloat16"
        ):  # ml_dtypes is loaded, as an input had this type.
            return self.adopt(array._view("uint16")).view("bfloat16")
        result = np.from_dlpack(array)
        return result if result.flags.writeable else _writable(result)

    def device(self, array: Any) -> str:
        return "cpu"

    def as_result(self, value: Any) -> Any:
        return np.asarray(value) if isinstance(value, np.generic) else value

    def is_writable(self, array: Any) -> bool:
        return bool(array.flags.writeable)

    def overwrite(self, call: Call, inputs: Sequence[Any], out: Any) -> None:
        direct = _is_exportable(out)
        # The library finds overlaps itself, but not those of an array that is copied.
        for i, array in enumerate(inputs):
            if not (direct and _is_exportable(array)) and np.shares_memory(array, out):
                raise ValueError(
                    f"out must not overlap an input, but shares memory with input {i}"
                )
        if not direct and _overlaps_itself(out):
            raise ValueError(
                f"out must not overlap itself, but has shape {out.shape} and strides "
                f"{out.strides}"
            )
        target = out if direct else np.empty(out.shape, out.dtype.newbyteorder("="))
        call.evaluate_into(inputs, target)
        if not direct:
            out[...] = target


@functools.lru_cache(64)
def _name_of(dtype: Any) -> str:
    """Caches `dtype.name`, which takes microseconds."""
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
    """Drops the read-only flag, from our own result or an input that is only read."""
    return np.asarray(_WritableAlias(array))


backend = NumpyBackend()
