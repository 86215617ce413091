"""What JAX must know before any op is called. It is imported as soon as JAX is.

A jitted function may take a Graph, and a deserialised program may call the library.
Nothing here starts a backend, since the program may still want to configure one.
"""

import contextlib
import functools

import jax

from ..interface import has_cuda, xla_gpu_handler, xla_handler
from . import (
    pytree,  # noqa: F401 (it registers the Graph)
    serialization,
)

TARGET = "edgefold"  # Stored programs call the handlers by this name.
_OLDEST = (0, 9)  # Whose FFI headers a wheel is built with.


@functools.cache
def register_handlers() -> None:
    if jax.__version_info__ < _OLDEST:
        raise ImportError(
            f"edgefold needs JAX 0.9 or later, but found {jax.__version__}"
        )
    jax.ffi.register_ffi_target(TARGET, xla_handler(), platform="cpu")
    if has_cuda():
        jax.ffi.register_ffi_target(TARGET, xla_gpu_handler(), platform="CUDA")


def export_checks() -> list[object]:
    register_handlers()
    return [jax.export.DisabledSafetyCheck.custom_call(TARGET)]


# The program may never use edgefold with JAX. If it does, backend.py raises the error.
with contextlib.suppress(ImportError, RuntimeError):
    register_handlers()
    serialization.register()
