"""The one JAX primitive that runs every Function. Its rules are the Function's own."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, mlir

from ..interface import Call, background
from . import placement, vectorising

# Its operands are the graph's image and the inputs. Its parameter, `call_on`, gives the
# Call for an image.
_kernel = Primitive("edgefold")
_kernel.multiple_results = True
# The image, `call_on` and Call that this thread is binding. If it runs at once, as it does
# outside jit, its graph need not be found again from the image.
_binding: ContextVar[tuple[Any, Any, Call] | None] = ContextVar("binding", default=None)


def bind(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    image, call_on = call._split()
    operands = [*map(placement.replicated, (image, *inputs))]
    token = _binding.set((image, call_on, call))
    try:
        outputs: Sequence[Any] = _kernel.bind(*operands, call_on=call_on)
    finally:
        _binding.reset(token)
    return outputs


def _run_now(image: Any, *inputs: Any, call_on: Any) -> Any:
    """On the CPU this avoids XLA, which would compile again for each new size."""
    arrays = [x if isinstance(x, jax.Array) else jnp.asarray(x) for x in inputs]
    bound = _binding.get()
    if bound is not None and bound[0] is image and bound[1] is call_on:
        call = bound[2]
    else:
        call = call_on(image)
    if background.waits and call.ordered:
        background.wait()
    if call._graph_device() == "cpu" and placement.on_first_cpu([image, *arrays]):
        outputs = call._outputs(arrays)
        target = placement.commitment_of([*arrays, image])
        return [y if target is None else jax.device_put(y, target) for y in outputs]
    if call.ordered:  # XLA would raise a collective's errors late, and as its own.
        outputs = call._outputs_on_host([*map(np.asarray, arrays)])
        return [jax.device_put(y, arrays[0].sharding) for y in outputs]
    call._check_devices(arrays)
    return placement.run_compiled(_kernel, image, *arrays, call_on=call_on)


def _shapes_and_effects(image: Any, *inputs: Any, call_on: Any) -> tuple[Any, Any]:
    call = call_on(image)
    layouts = call._output_layouts([x.shape for x in inputs])
    shapes = placement.output_types([image, *inputs], layouts)
    if not call.ordered:
        return shapes, frozenset()
    from .ordering import (
        COLLECTIVES,  # Only when needed: it uses JAX's private modules.
    )

    return shapes, {COLLECTIVES}


def _lower(image: Any, *inputs: Any, call_on: Any) -> Any:
    return call_on(image)._traced()._outputs(inputs)


def _jvp(primals: Any, tangents: Any, *, call_on: Any) -> tuple[Any, Any]:
    image, *inputs = primals
    call = call_on(image)
    full = call._with_residuals()
    outputs = bind(full, inputs)
    count = len(outputs) if full is call else call.num_results
    pushed = [*full._jvp([*inputs, *outputs], [*map(_or_none, tangents[1:])])]
    pushed += [None] * (count - len(pushed))
    return outputs[:count], [
        ad.Zero(jax.typeof(y).to_tangent_aval()) if t is None else t
        for y, t in zip(outputs, pushed)
    ]


def _transpose(cotangents: Any, image: Any, *inputs: Any, call_on: Any) -> list[Any]:
    call = call_on(image)
    linear = [ad.is_undefined_primal(x) for x in inputs]
    needed = call.saves(linear)
    primals = [None if unknown else x for x, unknown in zip(inputs, linear)]
    primals += [None] * (len(needed) - len(primals))
    if any(keep and x is None for x, keep in zip(primals, needed)):
        raise NotImplementedError(f"{call_on} is not linear, so has no transpose")
    gradients = [*map(_or_none, cotangents[: call.num_results])]
    gradients = [_beside(image, gradient, call) for gradient in gradients]
    return [None, *call.backward(primals, gradients, linear)]


def _beside(image: Any, gradient: Any, call: Call) -> Any:
    """Moves a gradient to the graph. Outside jit, JAX may make it on another device."""
    backend: Any = call.backend
    if gradient is None or any(map(backend.is_traced, (image, gradient))):
        return gradient
    if backend.device(gradient) == call._graph_device():
        return gradient
    return jax.device_put(gradient, next(iter(image.devices())))


def _vmap_at_once(operands: Any, dims: Any, size: Any, *, call_on: Any) -> Any:
    """The samples can be a feature axis if they share the graph, and their number is known."""
    if dims[0] is not None or jax.export.is_symbolic_dim(size):
        return None
    return call_on(operands[0])._batched(operands[1:], dims[1:], size, jnp, bind)


def _or_none(derivative: Any) -> Any:
    is_zero = isinstance(derivative, ad.Zero) or derivative.dtype == jax.dtypes.float0
    return None if is_zero else derivative


_kernel.def_impl(_run_now)
_kernel.def_effectful_abstract_eval(_shapes_and_effects)
mlir.register_lowering(_kernel, mlir.lower_fun(_lower))
ad.primitive_jvps[_kernel] = _jvp
ad.primitive_transposes[_kernel] = _transpose
vectorising.define(_kernel, _vmap_at_once)
