"""JAX's arrays. The primitives are in primitive.py and user_functions.py."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..interface import Call, CompilingBackend, Layout, device_name, numpy_backend
from . import custom_call, hooks, placement, primitive, user_functions
from .pytree import leaf_of

hooks.register_handlers()

_DLPACK_CPU = 1


class JaxBackend(CompilingBackend):
    name = "JAX"
    array_types = (jax.Array, jax.core.Tracer)
    _frees_on_stream = False

    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        return array.shape, array.dtype.name

    def export(self, array: Any) -> object:
        if len(array.devices()) > 1:
            array = placement.to_device(array, placement.device_of(array))
        return array.__dlpack__()

    def adopt(self, array: Any, like: Any = None) -> Any:
        if array._dtype == "int64" and self.index_type() != "int64":
            adopted = self.as_array(np.from_dlpack(array))
        elif _is_on_host(array) and placement.default_device().platform == "cpu":
            # This copies nothing either, and unlike from_dlpack it does not commit.
            adopted = placement.to_device(numpy_backend.adopt(array))
        else:
            adopted = jax.dlpack.from_dlpack(array)
        if like is None:
            return adopted
        target = placement.commitment_of([like])
        if target is None and self.device(like) != self.device(adopted):
            target = placement.device_of(like)
        return adopted if target is None else placement.to_device(adopted, target)

    def device(self, array: Any) -> str:
        return device_name(placement.device_of(array))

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
        if values.dtype == object:  # It holds symbolic sizes.
            return jax.numpy.array(values.tolist())
        narrowed = values.astype(jax.dtypes.canonicalize_dtype(values.dtype))
        if (narrowed != values).any():
            raise ValueError(
                f"ids must fit in {narrowed.dtype} unless jax_enable_x64 is set, but "
                f"one is {values[narrowed != values][0]}"
            )
        return placement.to_device(narrowed)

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
        return custom_call.bind(name, sizes, inputs, outputs)


def _is_on_host(array: Any) -> bool:
    return bool(array.__dlpack_device__()[0] == _DLPACK_CPU)


backend = JaxBackend()
