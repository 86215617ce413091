"""cuSPARSE as a peer, with each of its SpMM algorithms as a form.

Descriptors, buffers and preprocessing are made on the first call and then reused.
"""

import ctypes
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._problem import Problem
from . import csr_products
from . import cusparse_library as lib
from .csr_products import Kernels, Way
from .torch_kernels import Pattern

_ONE, _ZERO = ctypes.c_float(1), ctypes.c_float(0)


class _Plan:
    """One product for one pattern and width. Only the arrays of values may change.

    The arrays are A, B and C in cuSPARSE's order: the sparse matrix's values come first
    for SpMM and last for SDDMM. A plan shares no descriptor with another, because
    preprocessing ties a buffer to the sparse matrix's descriptor.
    """

    def __init__(
        self, product: str, algorithm: int, pattern: Pattern, *arrays: Tensor
    ) -> None:
        self._product = product
        self._kinds = ["SpMat" if x.ndim == 1 else "DnMat" for x in arrays]
        self._matrices = a, b, c = [_describe(pattern, x) for x in arrays]
        for kind, matrix in zip(self._kinds, self._matrices):
            weakref.finalize(self, lib.call, "Destroy" + kind, matrix)
        handle = lib.handle(torch.cuda.current_device())
        lib.call("SetStream", handle, torch.cuda.current_stream().cuda_stream)
        op_b = lib.TRANSPOSE if product == "SDDMM" else lib.NON_TRANSPOSE
        alpha, beta = ctypes.byref(_ONE), ctypes.byref(_ZERO)
        operands = (handle, lib.NON_TRANSPOSE, op_b, alpha, a, b, beta, c)
        common = (*operands, lib.REAL_32F, algorithm)
        size = ctypes.c_size_t()
        lib.call(f"{product}_bufferSize", *common, ctypes.byref(size))
        self._buffer = arrays[0].new_empty(max(size.value, 1), dtype=torch.uint8)
        self._arguments = (*common, self._buffer.data_ptr())
        lib.call(f"{product}_preprocess", *self._arguments)
        # An algorithm that multiplies the output by a beta of 0 keeps any NaN in it.
        # Only such an algorithm is made to pay for zeroing its output.
        self._needs_zeros = False
        self.run(arrays[0], arrays[1], arrays[2].fill_(float("nan")))
        self._needs_zeros = bool(arrays[2].isnan().any())

    def run(self, a: Tensor, b: Tensor, out: Tensor) -> Tensor:
        if self._needs_zeros:
            out.zero_()
        for kind, matrix, x in zip(self._kinds, self._matrices, (a, b, out)):
            lib.call(kind + "SetValues", matrix, x.data_ptr())
        lib.call(self._product, *self._arguments)
        return out


def _describe(pattern: Pattern, x: Tensor) -> ctypes.c_void_p:
    if x.ndim == 2:
        rows, width = x.shape
        layout = (lib.REAL_32F, lib.ORDER_ROW)
        return lib.create("DnMat", rows, width, width, x.data_ptr(), *layout)
    pointers = (pattern.indptr.data_ptr(), pattern.indices.data_ptr(), x.data_ptr())
    types = (lib.INDEX_32I, lib.INDEX_32I, lib.BASE_ZERO, lib.REAL_32F)
    return lib.create("Csr", *pattern.shape, len(x), *pointers, *types)


@dataclass(frozen=True)
class _PlannedPattern(Pattern):
    plans: dict[tuple[str, int, int], _Plan] = field(default_factory=dict)

    def matrix(self, values: Tensor) -> Any:
        return _Matrix(self, values.contiguous())

    def run(self, product: str, algorithm: int, *arrays: Tensor) -> Tensor:
        key = product, algorithm, arrays[1].shape[1]
        if key not in self.plans:
            self.plans[key] = _Plan(product, algorithm, self, *arrays)
        return self.plans[key].run(*arrays)


@dataclass(slots=True)
class _Matrix:
    """Stands in for a sparse tensor, which takes PyTorch microseconds to construct."""

    pattern: _PlannedPattern
    entries: Tensor

    def values(self) -> Tensor:
        return self.entries


def _spmm(algorithm: int, a: Any, x: Tensor) -> Tensor:
    out = x.new_empty(a.pattern.shape[0], x.shape[1])
    product: Tensor = a.pattern.run("SpMM", algorithm, a.entries, x.contiguous(), out)
    return product


def _sddmm(a: Any, u: Tensor, v: Tensor) -> Any:
    arrays = v.contiguous(), u.contiguous(), torch.empty_like(a.entries)
    return _Matrix(a.pattern, a.pattern.run("SDDMM", lib.SDDMM_ALGORITHM, *arrays))


class Peer(csr_products.Peer):
    kernels = Kernels(
        {name: partial(_spmm, number) for name, number in lib.SPMM_ALGORITHMS.items()},
        {"SDDMM": _sddmm},
        [(name, "SDDMM") for name in lib.SPMM_ALGORITHMS],
    )
    pattern_type, index_types = _PlannedPattern, ("int32",)

    def ways(self, problem: Problem) -> Iterable[Way]:
        return super().ways(problem) if problem.inputs.dtype == "float32" else ()
