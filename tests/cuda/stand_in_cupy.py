"""The few names of CuPy that its plugin uses, with CuPy's meanings, on the emulator.

Importing this file makes it the module `cupy`.
"""

import contextlib
import sys
import types

import edgefold as ef

_current = [0]


class Device(contextlib.ExitStack):
    def __init__(self, number=None):
        super().__init__()
        self.id = _current[-1] if number is None else number

    def __enter__(self):
        _current.append(self.id)
        self.callback(_current.pop)


class ndarray:
    __module__ = "cupy"

    def __init__(self, values):
        self.array = own = ef.asarray(values).to(f"cuda:{_current[-1]}")
        self.shape, self.dtype, self.strides = own.shape, own.dtype, own.strides
        self.itemsize, self.device, self.ndim = own.dtype.itemsize, Device(), own.ndim

    def __dlpack__(self, **options):
        return ef._core.Array.__dlpack__(self.array)


def from_dlpack(array):
    capsule = array.__dlpack__(stream=cupy.stream.ptr or 1)
    return ndarray(ef.Array(ef._core.Array(capsule)))


def empty(shape, dtype):
    """It notes the type of each request."""
    cupy.requests.append(dtype)
    return asarray(ef.empty(shape, dtype))


def asarray(values):
    """What it copies from the host is in its pool, which never takes memory back."""
    array = ndarray(values)
    if array.array is not values:
        cupy.pool.append(array)
    return array


cupy = sys.modules["cupy"] = types.ModuleType("cupy")
cupy.ndarray, cupy.asarray = ndarray, asarray
cupy.from_dlpack, cupy.empty = from_dlpack, empty
cupy.requests, cupy.pool = [], []
cupy.stream = types.SimpleNamespace(ptr=0, is_capturing=lambda: False)
cupy.get_default_memory_pool = lambda: types.SimpleNamespace(
    total_bytes=cupy.pool.__len__
)
cupy.cuda = types.SimpleNamespace(
    Device=Device,
    get_current_stream=lambda: cupy.stream,
)
