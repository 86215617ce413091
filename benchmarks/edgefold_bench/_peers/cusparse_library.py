"""The few functions and constants of cusparse.h that the peer needs."""

import ctypes
import functools
from ctypes import c_int, c_int64, c_void_p

NON_TRANSPOSE, TRANSPOSE = 0, 1
INDEX_32I, BASE_ZERO, REAL_32F, ORDER_ROW = 2, 0, 0, 2
SPMM_ALGORITHMS = {"ALG_DEFAULT": 0, "CSR_ALG1": 4, "CSR_ALG2": 6, "CSR_ALG3": 12}
SDDMM_ALGORITHM = 0

# Each step of a product takes the handle, opA, opB, alpha, A, B, beta, C, the type, the
# algorithm, and a pointer to the buffer or to its size.
_PRODUCT = [c_void_p, c_int, c_int, *[c_void_p] * 5, c_int, c_int, c_void_p]
_SIGNATURES = {
    "Create": [c_void_p],
    "SetStream": [c_void_p, c_void_p],
    "CreateCsr": [c_void_p, *[c_int64] * 3, *[c_void_p] * 3, *[c_int] * 4],
    "CreateDnMat": [c_void_p, *[c_int64] * 3, c_void_p, c_int, c_int],
    "SpMatSetValues": [c_void_p, c_void_p],
    "DnMatSetValues": [c_void_p, c_void_p],
    "DestroySpMat": [c_void_p],
    "DestroyDnMat": [c_void_p],
} | {
    product + step: _PRODUCT
    for product in ("SpMM", "SDDMM")
    for step in ("_bufferSize", "_preprocess", "")
}


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL("libcusparse.so.12")  # PyTorch has loaded it already.
    for name, arguments in _SIGNATURES.items():
        getattr(library, f"cusparse{name}").argtypes = arguments
    library.cusparseGetErrorString.restype = ctypes.c_char_p
    return library


def call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), "cusparse" + name)(*arguments):
        reason = _library().cusparseGetErrorString(status).decode()
        raise RuntimeError(f"cusparse{name} failed: {reason}")


def create(name: str, *arguments: object) -> c_void_p:
    created = c_void_p()
    call("Create" + name, ctypes.byref(created), *arguments)
    return created


@functools.cache
def handle(device: int) -> c_void_p:
    """A handle belongs to the GPU that is current, whose number `device` must be."""
    return create("")
