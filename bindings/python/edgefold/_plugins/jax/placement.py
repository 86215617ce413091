"""Where JAX's arrays are: on which devices, and whether they are committed to them.

A kernel needs whole arrays. So on a mesh its operands are replicated first, and every
device computes the whole result.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.sharding import NamedSharding, PartitionSpec

from ..interface import Layout


def on_first_cpu(arrays: Iterable[Any]) -> bool:
    """A graph's leaf may also be a NumPy array, which is on no device."""
    return all(
        x.devices() == _first_cpu() for x in arrays if not isinstance(x, np.ndarray)
    )


@functools.cache
def _first_cpu() -> set[Any]:
    return {jax.local_devices(backend="cpu")[0]}


def default_device() -> Any:
    default = jax.default_device.value
    if default is None or isinstance(default, str):
        return jax.local_devices(backend=default)[0]
    return default


def concrete(array: Any) -> Any:
    """The array that a value stands for. It is None under jit, or for any other type."""
    if isinstance(array, jax.core.Tracer):
        array = array.to_concrete_value()
    is_concrete = isinstance(array, jax.Array) and not isinstance(
        array, jax.core.Tracer
    )
    return array if is_concrete else None


def device_of(array: Any) -> Any:
    """Its first device. Under jit it has none yet, so this gives the default device."""
    if (array := concrete(array)) is None:
        return default_device()
    return min(array.sharding.addressable_devices, key=lambda device: device.id)


def to_device(values: Any, device: Any = None) -> Any:
    """Gives a concrete array even under jit, and compiles nothing for a new size.

    Without a `device`, the array is not committed.
    """
    with jax.ensure_compile_time_eval():
        return jax.device_put(values, device)


def commitment_of(arrays: Iterable[Any]) -> Any:
    """Where a result of these arrays belongs, or None if it is free to move."""
    for array in map(concrete, arrays):
        if array is not None and array.committed:
            if isinstance(array.sharding, NamedSharding):
                return NamedSharding(array.sharding.mesh, PartitionSpec())
            return device_of(array)
    return None


def replicated(array: Any) -> Any:
    """Gathers an array that is sharded along explicit axes. XLA gathers along others.

    JAX transposes this step, so a gradient is sharded as its input was.
    """
    sharding = jax.typeof(array).sharding
    if sharding.mesh.empty or not any(sharding.spec):
        return array
    return jax.sharding.reshard(array, NamedSharding(sharding.mesh, PartitionSpec()))


def sharded_like(array: Any, model: Any) -> Any:
    """Gives it the model's sharding along explicit axes."""
    own, wanted = (jax.typeof(x).sharding for x in (array, model))
    if own.spec == wanted.spec or wanted.mesh.empty:
        return array
    return jax.sharding.reshard(array, wanted)


def output_types(inputs: Sequence[Any], outputs: Sequence[Layout]) -> list[Any]:
    """The outputs' abstract values, which are replicated on the mesh that is in use."""
    if any(map(_varying_axes, inputs)):
        raise NotImplementedError("edgefold's ops need check_vma=False in shard_map")
    meshes = [jax.sharding.get_abstract_mesh(), *(x.sharding.mesh for x in inputs)]
    mesh = next((mesh for mesh in meshes if not mesh.empty), meshes[0])
    sharding = NamedSharding(mesh, PartitionSpec())
    return [
        jax.core.ShapedArray(shape, jnp.dtype(dtype), sharding=sharding)
        for shape, dtype in outputs
    ]


def run_compiled(primitive: Primitive, *operands: Any, **params: Any) -> Any:
    """Runs a primitive by itself in XLA, which also places the results."""
    with jax.disable_jit(False):
        return _bind(primitive, operands, (*params.items(),))


@functools.partial(jax.jit, static_argnames=["primitive", "params"])
def _bind(primitive: Primitive, operands: Any, params: Any) -> Any:
    return primitive.bind(*operands, **dict(params))


def _varying_axes(aval: Any) -> Any:
    manual = getattr(aval, "manual_axis_type", None)  # From JAX 0.10 on.
    return aval.vma if manual is None else manual.varying
