"""The one JAX primitive that runs every Function. Its rules are the Function's own."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ..interface import Call, background

# Its operands are the graph's image and the inputs. Its parameter, `call_on`, gives the
# Call for an image.
_kernel = Primitive("edgefold")
_kernel.multiple_results = True


def bind(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    image, call_on = call._split()
    outputs: Sequence[Any] = _kernel.bind(image, *inputs, call_on=call_on)
    return outputs


def _run_now(image: Any, *inputs: Any, call_on: Any) -> Any:
    """On the CPU this avoids XLA, which would compile again for each new size."""
    arrays, call = [*map(jnp.asarray, inputs)], call_on(image)
    if background.waits and call.ordered:
        background.wait()
    if call._graph_device() == "cpu" and all(
        x.devices() == _first_cpu() for x in arrays
    ):
        return call._outputs(arrays)
    if call.ordered:  # XLA would raise a collective's errors late, and as its own.
        outputs = call._outputs_on_host([*map(np.asarray, arrays)])
        return [jax.device_put(y, arrays[0].sharding) for y in outputs]
    call._check_devices(arrays)
    return _run_in_turn((image, *arrays), None, call_on)  # XLA places the results.


@functools.cache
def _first_cpu() -> set[Any]:
    return {jax.local_devices(backend="cpu")[0]}


def _shapes_and_effects(image: Any, *inputs: Any, call_on: Any) -> tuple[Any, Any]:
    if any(map(_varying_axes, (image, *inputs))):
        raise NotImplementedError("edgefold's ops need check_vma=False in shard_map")
    call = call_on(image)
    layouts = call._output_layouts([x.shape for x in inputs])
    shapes = [jax.core.ShapedArray(shape, jnp.dtype(dtype)) for shape, dtype in layouts]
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


def _vmap(operands: Any, dims: Any, *, call_on: Any) -> tuple[Any, Any]:
    size = next(x.shape[dim] for x, dim in zip(operands, dims) if dim is not None)
    if dims[0] is None:  # Every sample has the same graph.
        outputs = call_on(operands[0])._batched(operands[1:], dims[1:], size, jnp, bind)
        if outputs is not None:
            return outputs, [1] * len(outputs)
    outputs = _run_in_turn(tuple(operands), tuple(dims), call_on)
    return outputs, [0] * len(outputs)


# Jitted, so that a loop is compiled once and not on each call.
@functools.partial(jax.jit, static_argnames=["dims", "call_on"])
def _run_in_turn(operands: Any, dims: Any, call_on: Any) -> Any:
    def run_sample(sample: Any) -> Any:
        merged = [x if s is None else s for x, s in zip(operands, sample)]
        return _kernel.bind(*merged, call_on=call_on)

    if dims is None:
        return run_sample(operands)
    samples = [
        None if d is None else jnp.moveaxis(x, d, 0) for x, d in zip(operands, dims)
    ]
    return jax.lax.map(run_sample, samples)


def _varying_axes(aval: Any) -> Any:
    manual = getattr(aval, "manual_axis_type", None)  # From JAX 0.10 on.
    return aval.vma if manual is None else manual.varying


def _or_none(derivative: Any) -> Any:
    is_zero = isinstance(derivative, ad.Zero) or derivative.dtype == jax.dtypes.float0
    return None if is_zero else derivative


_kernel.def_impl(_run_now)
_kernel.def_effectful_abstract_eval(_shapes_and_effects)
mlir.register_lowering(_kernel, mlir.lower_fun(_lower))
ad.primitive_jvps[_kernel] = _jvp
ad.primitive_transposes[_kernel] = _transpose
batching.primitive_batchers[_kernel] = _vmap
