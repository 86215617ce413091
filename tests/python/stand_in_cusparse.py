"""cuSPARSE's generic API on host memory, written from its documentation.

The functions are C callbacks with cusparse.h's prototypes, so a caller that declares
the wrong types, or passes arguments in the wrong order, gets wrong results here too.
"""

import collections
import ctypes
import types
from ctypes import POINTER, c_float, c_int, c_int32, c_int64, c_size_t, c_void_p

import numpy as np

_INVALID_VALUE = 3
_OUT, _SCALAR = POINTER(c_void_p), POINTER(c_float)
_PRODUCT = [c_void_p, c_int, c_int, _SCALAR, c_void_p, c_void_p, _SCALAR, c_void_p]
_PRODUCT += [c_int, c_int]
_CSR_ALG2 = 6


def _array(pointer, kind, *shape):
    return np.ctypeslib.as_array(ctypes.cast(pointer, POINTER(kind)), shape)


class Cusparse:
    def __init__(self):
        self.calls, self._objects, self._active = collections.Counter(), [None], {}
        self.cusparseGetErrorString = lambda status: b"invalid value"
        self._export("Create", self._new, _OUT)
        self._export("SetStream", lambda handle, stream: None, c_void_p, c_void_p)
        sizes = [_OUT, *[c_int64] * 3]
        self._export("CreateCsr", self._csr, *sizes, *[c_void_p] * 3, *[c_int] * 4)
        self._export("CreateDnMat", self._dense, *sizes, c_void_p, c_int, c_int)
        for kind in ("SpMat", "DnMat"):
            self._export(kind + "SetValues", self._set_values, c_void_p, c_void_p)
            self._export("Destroy" + kind, lambda matrix: None, c_void_p)
        for name, product in (("SpMM", self._spmm), ("SDDMM", self._sddmm)):
            self._export(name + "_bufferSize", self._size, *_PRODUCT, POINTER(c_size_t))
            self._export(name + "_preprocess", self._preprocess, *_PRODUCT, c_void_p)
            self._export(name, product, *_PRODUCT, c_void_p)

    def _export(self, name, function, *prototype):
        def with_status(*arguments):
            self.calls[name] += 1
            try:
                function(*arguments)
            except (AssertionError, LookupError, ValueError):
                return _INVALID_VALUE
            return 0

        callback = ctypes.CFUNCTYPE(c_int, *prototype)(with_status)
        setattr(self, "cusparse" + name, callback)

    def _new(self, out, **fields):
        out[0] = len(self._objects)
        self._objects.append(types.SimpleNamespace(**fields))

    def _csr(self, out, rows, columns, count, indptr, indices, values, *kinds):
        assert kinds == (2, 2, 0, 0)  # These mean int32, int32, base 0 and float32.
        row_ids = np.arange(rows).repeat(np.diff(_array(indptr, c_int32, rows + 1)))
        entries = row_ids, _array(indices, c_int32, count)
        self._new(out, size=(rows, columns), entries=entries, at=values, shape=(count,))

    def _dense(self, out, rows, columns, stride, values, dtype, order):
        assert (stride, dtype, order) == (columns, 0, 2)  # The order is row-major.
        self._new(out, at=values, shape=(rows, columns))

    def _set_values(self, matrix, values):
        self._objects[matrix].at = values

    def _size(self, *arguments):
        arguments[-1][0] = 64

    def _preprocess(self, handle, op_a, op_b, alpha, a, b, beta, c, *rest):
        self._active[a, b, c] = rest

    def _operands(self, a, b, c, rest):
        assert self._active[a, b, c] == rest  # The algorithm and buffer may not change.
        matrices = [self._objects[x] for x in (a, b, c)]
        return [_array(x.at, c_float, *x.shape) for x in matrices]

    def _spmm(self, handle, op_a, op_b, alpha, a, b, beta, c, *rest):
        values, x, out = self._operands(a, b, c, rest)
        assert (op_a, op_b, self._objects[a].size) == (0, 0, (len(out), len(x)))
        rows, columns = self._objects[a].entries
        # One algorithm keeps a NaN that it finds in the output, as a real one might.
        out[:] = beta[0] * out if beta[0] or rest[1] == _CSR_ALG2 else 0
        np.add.at(out, rows, alpha[0] * values[:, None] * x[columns])

    def _sddmm(self, handle, op_a, op_b, alpha, a, b, beta, c, *rest):
        x, y, out = self._operands(a, b, c, rest)
        assert (op_a, op_b, beta[0]) == (0, 1, 0)
        rows, columns = self._objects[c].entries
        out[:] = alpha[0] * (x[rows] * y[columns]).sum(axis=1)
