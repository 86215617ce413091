"""JAX's arrays. The primitives are in primitive.py and user_functions.py."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..interface import (
    Call,
    CompilingBackend,
    Layout,
    device_name,
    has_cuda,
    xla_gpu_handler,
    xla_handler,
)
from . import primitive, user_functions
from .pytree import leaf_of, to_device

_OLDEST = (0, 9)  # Whose FFI headers a wheel is built with.
if jax.__version_info__ < _OLDEST:
    raise ImportError(f"edgefold needs JAX 0.9 or later, but found {jax.__version__}")

jax.ffi.register_ffi_target("edgefold", xla_handler(), platform="cpu")
if has_cuda():
    jax.ffi.register_ffi_target("edgefold", xla_gpu_handler(), platform="CUDA")


class JaxBackend(CompilingBackend):
    name = "JAX"
    array_types = (jax.Array, jax.core.Tracer)

    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        return array.shape, array.dtype.name

    def export(self, array: Any) -> object:
        return array.__dlpack__()

    def adopt(self, array: Any, like: Any = None) -> Any:
        if array._dtype == "int64" and self.index_type() != "int64":
            adopted = self.as_array(np.from_dlpack(array))
        else:
            adopted = jax.dlpack.from_dlpack(array)
        if like is None or _device_of(like) == _device_of(adopted):
            return adopted
        return to_device(adopted, _device_of(like))

    def device(self, array: Any) -> str:
        return device_name(_device_of(array))

    def apply(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        if call._is_native:
            return primitive.bind(call, inputs)[: call.num_results]
        return [user_functions.apply(call, inputs)]

    def as_result(self, value: Any) -> Any:
        # A transform hands NumPy arguments on as they came.
        return (
            jnp.asarray(value) if isinstance(value, np.ndarray | np.generic) else value
        )

    def draw_seed(self) -> Any:
        raise ValueError(
            "seed must be given, since JAX has no global generator; pass "
            "one such as jax.random.bits(key)"
        )

    def is_traced(self, array: Any) -> bool:
        return isinstance(array, jax.core.Tracer)

    def as_array(self, values: Any) -> Any:
        if isinstance(values, jax.Array):
            return values
        values = np.asarray(values)
        narrowed = values.astype(jax.dtypes.canonicalize_dtype(values.dtype))
        if (narrowed != values).any():
            raise ValueError(
                f"ids must fit in {narrowed.dtype} unless jax_enable_x64 is set, but "
                f"one is {values[narrowed != values][0]}"
            )
        return to_device(narrowed)

    def image_of(self, graph: Any) -> Any:
        return leaf_of(graph)

    def index_type(self) -> str:
        return str(jax.dtypes.canonicalize_dtype(np.int64).name)

    def trace_call(
        self,
        name: str,
        sizes: Sequence[int],
        inputs: Sequence[Any],
        outputs: Sequence[Layout],
        ordered: bool = False,
    ) -> Sequence[Any]:
        if ordered:
            from . import ordering  # Only when needed: it uses JAX's private modules.

            return [ordering.trace_call(name, sizes, inputs, *outputs)]
        types = [jax.ShapeDtypeStruct(shape, jnp.dtype(t)) for shape, t in outputs]
        call = jax.ffi.ffi_call("edgefold", types, vmap_method="sequential")
        return call(*inputs, name=name, sizes=np.array(sizes, np.int64))


def _device_of(array: Any) -> Any:
    """Under jit an array has none yet, so it is taken to be on the default device."""
    if isinstance(array, jax.core.Tracer):
        array = array.to_concrete_value()
    if isinstance(array, jax.Array) and not isinstance(array, jax.core.Tracer):
        return min(array.devices(), key=lambda device: device.id)
    default = jax.default_device.value
    if default is None or isinstance(default, str):
        return jax.local_devices(backend=default)[0]
    return default


backend = JaxBackend()
