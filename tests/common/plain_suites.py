"""The conformance suite for the arrays that need no framework."""

import ctypes

import edgefold as ef
from edgefold.testing import Conformance


class NumpySuite(Conformance):
    def from_numpy(self, values):
        return values

    def to_numpy(self, array):
        return array

    def address(self, array):
        return array.ctypes.data


class ArraySuite(Conformance):
    def from_numpy(self, values):
        return ef.asarray(values)

    def to_numpy(self, array):
        return array.__array__()

    def address(self, array):
        get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        capsule = array.__dlpack__()
        tensor = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        return ctypes.c_void_p.from_address(tensor).value  # Its first field.
