"""CuPy's arrays."""

from collections.abc import Sequence
from typing import Any

import cupy

from .interface import Array, Backend, Call, device_number, mpi_support, numpy_backend


class CupyBackend(Backend):
    name = "CuPy"
    array_types = (cupy.ndarray,)

    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        return array.shape, array.dtype.name

    def export(self, array: Any) -> object:
        with array.device:
            usable = array if _is_exportable(array) else cupy.ascontiguousarray(array)
            # Work goes on CuPy's current stream, so there is nothing to order.
            return usable.__dlpack__(stream=-1)

    def adopt(self, array: Any, like: Any = None) -> Any:
        own = Array(array)
        if own.device != "cpu":
            with _gpu(own.device):
                return cupy.from_dlpack(own)
        with cupy.cuda.Device() if like is None else like.device:
            return cupy.asarray(numpy_backend.adopt(own))

    def device(self, array: Any) -> str:
        return f"cuda:{array.device.id}"

    def stream(self, device: str) -> int:
        with _gpu(device):
            return int(cupy.cuda.get_current_stream().ptr)

    def empty(self, shape: Sequence[int], dtype: str, device: str) -> Any:
        with _gpu(device):
            return cupy.empty(shape, dtype)

    def is_writable(self, array: Any) -> bool:
        return True

    def overwrite(self, call: Call, inputs: Sequence[Any], out: Any) -> None:
        if _is_exportable(out):
            call.evaluate_into(inputs, out)
            return
        contiguous = self.empty(out.shape, out.dtype.name, self.device(out))
        call.evaluate_into(inputs, contiguous)
        with out.device:
            out[...] = contiguous


def _gpu(device: str) -> Any:
    return cupy.cuda.Device(device_number(device) - 1)


def _is_exportable(array: Any) -> bool:
    """DLPack counts strides in elements, and CuPy 14 garbles negative ones."""
    return all(step >= 0 and step % array.itemsize == 0 for step in array.strides)


backend = CupyBackend()
mpi_support.supports[backend.name] = mpi_support.MpiSupport()
