"""DLPack's structures in ctypes, to hand the library tensors that no framework would."""

import ctypes

import numpy as np

Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_LENT = []


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Legacy(ctypes.Structure):
    NAME = b"dltensor"
    _fields_ = (
        ("tensor", DLTensor),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", Deleter),
    )


class Versioned(ctypes.Structure):
    NAME = b"dltensor_versioned"
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("tensor", DLTensor),
    )


def c_api(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


new_capsule = c_api(
    "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, Deleter
)
# By address, since a capsule that is being destroyed must gain no reference.
is_named = c_api("PyCapsule_IsValid", ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p)
capsule_pointer = c_api(
    "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)


class Producer:
    """Another library's float64 tensor, which counts the calls to its deleter."""

    def __init__(self, kind):
        self.deletions = 0
        self.values = np.arange(6.0).reshape(2, 3)
        shape = (ctypes.c_int64 * 2)(*self.values.shape)
        tensor = DLTensor(self.values.ctypes.data, 1, 0, 2, 2, 64, 1, shape)
        self.managed = kind(tensor=tensor, deleter=Deleter(self._delete))
        if kind is Versioned:
            self.managed.major = 1
        self._destructor = Deleter(self._drop)

    def capsule(self):
        _LENT.append(self)  # A consumer may call the deleter at any later time.
        managed = self.managed
        return new_capsule(ctypes.addressof(managed), managed.NAME, self._destructor)

    def __dlpack__(self, **_options):
        return self.capsule()

    def _delete(self, _managed):
        self.deletions += 1

    def _drop(self, capsule):
        if is_named(capsule, self.managed.NAME):
            self._delete(None)
