"""The library's own array, for callers with no framework."""

import contextlib
import math
import pickle
from collections.abc import Sequence
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .. import _core
from . import pickles, shared_memory
from .arguments import as_integer, check_names
from .devices import device_name, device_of, restore_device
from .numpy_backend import backend as numpy_backend
from .registry import find_backend
from .streams import borrow, lend

_FORMAT_VERSION = 1


class Array(_core.Array, NDArrayOperatorsMixin):
    """An N-d buffer that any library can read. Make one with `asarray` or `empty`.

    It has DLPack, pickle, and the buffer protocol or on a GPU the CUDA array interface.
    Its operators are NumPy's, so they run on the host.
    """

    __module__ = "edgefold"
    _descriptor: shared_memory.Descriptor | None = None
    _release_guard: _core.Array | None = None

    def __new__(cls, exported: object) -> Self:  # Array.__new__(Array) must fail.
        return super().__new__(cls)

    def __init__(self, exported: object) -> None:
        # A plugin checks what its framework's own `__dlpack__` may not.
        if not isinstance(exported, _core.Array):
            own = find_backend(exported)
            # Without a plugin, there is no knowing on which stream it will be freed.
            exported = (
                borrow(own, exported)
                if own
                else _core.waiting_on_release(_core.Array(exported))
            )
        super().__init__(exported)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> Any:
        """A NumPy dtype; for bfloat16 without ml_dtypes installed, its name."""
        try:
            return _numpy_dtype(self._dtype)
        except ImportError:
            return self._dtype

    @property
    def device(self) -> str:
        return device_of(self)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self.device.startswith("cuda") or self._dtype == "bfloat16":
            raise AttributeError(
                f"{self._dtype} on {self.device} has no __cuda_array_interface__"
            )
        if self._release_guard is None:  # The consumer's stream is not known.
            self._release_guard = _core.waiting_on_release(self)
        return {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "data": (self._address if self.nbytes else 0, self._read_only),
            "stream": 1,  # The legacy default stream.
        }

    def to(self, device: Any) -> "Array":
        """This array, if it is on `device`; otherwise a contiguous copy there."""
        name = device_name(device)
        return self if name == self.device else Array(self._copy_to(name))

    def share_memory(self) -> "Array":
        """A copy in memory that `multiprocessing` hands to other processes uncopied."""
        if self.device != "cpu":
            raise ValueError(
                f"only an array on the cpu can be shared, but this is on {self.device}"
            )
        descriptor = shared_memory.create(self.nbytes)
        shared = _map_array(descriptor, self.shape, self._dtype)
        _bits(shared)[...] = _bits(self)
        return shared

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(np.asarray(self.to("cpu")))

    def __int__(self) -> int:
        """The only element. By default, Python would parse the bytes as text."""
        return int(np.asarray(self.to("cpu")))

    def __float__(self) -> float:
        return float(np.asarray(self.to("cpu")))

    def __complex__(self) -> complex:
        return complex(np.asarray(self.to("cpu")))

    def __repr__(self) -> str:
        return f"Array(shape={self.shape}, dtype={self._dtype}, device={self.device!r})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if self.device != "cpu":
            raise TypeError(
                f"NumPy cannot read an array on {self.device}; call to('cpu') first"
            )
        view = _bits(self).view(_numpy_dtype(self._dtype))
        if copy is False and dtype is not None and dtype != view.dtype:
            raise ValueError(f"{view.dtype} cannot become {dtype} without a copy")
        return view.astype(dtype or view.dtype, copy=bool(copy))

    def __array_ufunc__(
        self, ufunc: Any, method: str, *args: Any, **kwargs: Any
    ) -> Any:
        if method == "at":
            np.asarray(args[0])  # Refuses a GPU's array, whose copy would be changed.
        kwargs = dict(zip(kwargs, _as_numpy([*kwargs.values()])))
        given = kwargs.get("out")
        if given is not None:  # In place, so not by way of a copy on the host.
            kwargs["out"] = tuple(
                x.__array__() if isinstance(x, Array) else x for x in given
            )
        result = getattr(ufunc, method)(*_as_numpy(args), **kwargs)
        if given is not None:
            return given[0] if len(given) == 1 else given
        if isinstance(result, tuple):
            return tuple(self._as_result(x) for x in result)
        return None if result is None else self._as_result(result)

    def _as_result(self, x: Any) -> "Array":
        # A NumPy scalar would give a read-only Array.
        own = np.array(x) if isinstance(x, np.generic) else x
        return asarray(own).to(self.device)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        stays = dl_device is None or dl_device == self.__dlpack_device__()
        if stays and not copy and min(self.strides, default=0) < 0:
            # PyTorch aborts the process on such a tensor.
            raise BufferError(
                "an Array with negative strides needs copy=True for DLPack"
            )
        exported: _core.Array = self
        # None and 1 are the default stream, and -1 asks for no ordering.
        is_on_gpu = stays and self.device.startswith("cuda")
        if is_on_gpu and isinstance(stream, int) and stream not in (0, 1):
            if copy:  # It must be made before the streams are ordered.
                exported, copy = self._copy_to(self.device), None
            exported = (
                lend(exported, stream)
                if stream > 1
                else _core.waiting_on_release(exported)
            )
        return _core.Array.__dlpack__(
            exported, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        raw = np.ascontiguousarray(_bits(self.to("cpu"))).reshape(-1).view(np.uint8)
        data = pickle.PickleBuffer(raw.data) if int(protocol) >= 5 else raw.tobytes()
        device = () if self.device == "cpu" else (self.device,)
        return load_array, (_FORMAT_VERSION, self.shape, self._dtype, data, *device)


def asarray(x: Any) -> Array:
    """An Array over the memory of `x`, which it keeps alive.

    `x` is an array of any framework, a DLPack producer or a buffer. Only a list, or a
    layout that DLPack cannot describe, is copied. The result is read-only if `x` is.
    """
    if isinstance(x, Array):
        return x
    backend = find_backend(x)
    if backend is None:
        if hasattr(x, "__dlpack__"):
            array = Array(x)
            _core.check_dtype(array._dtype, "x")
            return array
        with contextlib.suppress(TypeError):
            x = memoryview(x)
        backend, x = numpy_backend, np.asarray(x)
    _, dtype = backend.describe(x, "x")
    _core.check_dtype(dtype, "x")
    taken = borrow(backend, x)
    return Array(taken if backend.is_writable(x) else taken._as_read_only())


def empty(shape: int | Sequence[int], dtype: Any, device: Any = "cpu") -> Array:
    """An uninitialised, contiguous Array, aligned to 64 bytes."""
    sizes = shape if isinstance(shape, Sequence) or np.ndim(shape) else (shape,)
    extents = [as_integer(size, "shape") for size in sizes]  # type: ignore[union-attr]
    return Array(_core.Array._empty(extents, _dtype_name(dtype), device_name(device)))


def load_array(
    version: int, shape: Sequence[int], dtype: str, data: Any, device: str = "cpu"
) -> Array:
    pickles.check_version("array", version, _FORMAT_VERSION)
    with pickles.refusing_damage("array"):
        extents = [as_integer(size, "its shape") for size in shape]
        if min(extents, default=0) < 0:
            raise ValueError(f"its shape, {shape}, is negative")
        check_names(dtype=dtype, device=device)
        _core.check_dtype(dtype, "its type")
        stored = np.dtype("uint16" if dtype == "bfloat16" else dtype)
        raw = np.frombuffer(data, np.uint8)
        if raw.size != (size := math.prod(extents) * stored.itemsize):
            raise ValueError(f"it needs {size} bytes, but has {raw.size}")
        array = Array(asarray(raw.view(stored).reshape(extents))._view(dtype))
        if device != "cpu":
            return restore_device(_copy(array), device)
    # An out-of-band buffer is used in place. Pickle's own bytes are copied if need be.
    is_usable = raw.flags.writeable and raw.ctypes.data % 64 == 0
    return _copy(array) if type(data) in (bytes, bytearray) and not is_usable else array


# Where pickles find it, whatever becomes of this module.
load_array.__module__, load_array.__qualname__ = "edgefold", "_load_array"


def _dtype_name(dtype: Any) -> str:
    name = str(dtype).removeprefix("torch.")
    if name == "bfloat16":
        return name
    try:
        parsed = np.dtype(name if name != str(dtype) else dtype)
    except TypeError:
        raise TypeError(f"dtype must be a type or its name, but is {dtype!r}") from None
    if dtype is None or not parsed.isnative:
        raise TypeError(f"dtype must be a type in native byte order, but is {dtype!r}")
    return str(parsed.name)


def _numpy_dtype(name: str) -> Any:
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401 (teaches NumPy the name)
    return np.dtype(name)


def _bits(array: Array) -> Any:
    """A NumPy view that needs no ml_dtypes."""
    plain = array._view("uint16") if array._dtype == "bfloat16" else array
    return np.asarray(memoryview(plain))


def _copy(array: Array) -> Array:
    return Array(array._copy_to(array.device))


def _as_numpy(values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(x.to("cpu").__array__() if isinstance(x, Array) else x for x in values)


def _map_array(
    descriptor: shared_memory.Descriptor, shape: Sequence[int], dtype: str
) -> Array:
    with shared_memory.raising_memory_error():
        array = Array(_core.Array._map(descriptor.number, shape, dtype))
    array._descriptor = descriptor
    shared_memory.send_by(Array, _reduce_for_process)
    return array


def _reduce_for_process(array: Array) -> tuple[Any, ...]:
    if array._descriptor is None:
        return array.__reduce_ex__(4)
    return _map_array, (array._descriptor, array.shape, array._dtype)
