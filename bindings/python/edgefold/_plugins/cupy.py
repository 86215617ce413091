"""CuPy's arrays."""

from collections.abc import Sequence
from typing import Any

import cupy

from .interface import (
    Array,
    Backend,
    Call,
    device_number,
    gpu_user_finders,
    mpi_support,
    numpy_backend,
)


class CupyBackend(Backend):
    name = "CuPy"
    array_types = (cupy.ndarray,)

    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        return array.shape, array.dtype.name

    def export(self, array: Any) -> object:
        with array.device:
            usable = array
            if not _is_exportable(array):
                self._refuse_copy_in_capture(array)
                usable = cupy.ascontiguousarray(array)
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

    def _lends_memory(self, device: str) -> bool:
        # CuPy's pool knows nothing of captures. It would hand scratch memory to later
        # arrays, which every replay would then overwrite.
        with _gpu(device):
            return not cupy.cuda.get_current_stream().is_capturing()

    def _refuse_copy_in_capture(self, array: Any) -> None:
        if not self._lends_memory(self.device(array)):
            raise ValueError(
                f"an array with strides {array.strides} needs a temporary copy, which a "
                "CUDA graph cannot keep; pass a contiguous array during a capture"
            )

    def is_writable(self, array: Any) -> bool:
        return True

    def overwrite(self, call: Call, inputs: Sequence[Any], out: Any) -> None:
        if _is_exportable(out):
            call.evaluate_into(inputs, out)
            return
        self._refuse_copy_in_capture(out)
        contiguous = self.empty(out.shape, out.dtype.name, self.device(out))
        call.evaluate_into(inputs, contiguous)
        with out.device:
            out[...] = contiguous


def _gpu(device: str) -> Any:
    return cupy.cuda.Device(device_number(device) - 1)


def _is_exportable(array: Any) -> bool:
    """DLPack counts strides in elements, and CuPy 14 garbles negative ones."""
    return all(step >= 0 and step % array.itemsize == 0 for step in array.strides)


def _find_gpu_user(device: str) -> Backend | None:
    # Changing to another GPU and back would give the current one a context.
    is_current = cupy.cuda.Device().id == device_number(device) - 1
    return (
        backend if is_current and cupy.get_default_memory_pool().total_bytes() else None
    )


backend = CupyBackend()
gpu_user_finders.append(_find_gpu_user)
mpi_support.supports[backend.name] = mpi_support.MpiSupport()
