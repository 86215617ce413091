"""vmap, for the primitives that run the library's kernels."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching
from jax.sharding import NamedSharding, PartitionSpec

from .placement import replicated


def define(primitive: Primitive, at_once: Callable[..., Any] | None = None) -> None:
    """Gives the primitive a rule that runs the samples in turn.

    `at_once(operands, dims, size, **params)` is tried first. It gives the outputs with
    their samples on axis 1, or else None.
    """

    def rule(operands: Any, dims: Any, **params: Any) -> tuple[Any, Any]:
        first, axis = next((x, d) for x, d in zip(operands, dims) if d is not None)
        operands = tuple(map(replicated, operands))
        outputs, dim = None, 1
        if at_once is not None:
            outputs = at_once(operands, dims, first.shape[axis], **params)
        if outputs is None:
            outputs = _in_turn(primitive, operands, tuple(dims), (*params.items(),))
            dim = 0
        sharding = jax.typeof(first).sharding
        if sharding.spec[axis]:  # vmap requires the same of the outputs' samples.
            spec = PartitionSpec(*[None] * dim, sharding.spec[axis])
            outputs = jax.sharding.reshard(outputs, NamedSharding(sharding.mesh, spec))
        return outputs, [dim] * len(outputs)

    batching.primitive_batchers[primitive] = rule


# Jitted, so that a loop is compiled once and not on each call.
@functools.partial(jax.jit, static_argnames=["primitive", "dims", "params"])
def _in_turn(primitive: Primitive, operands: Any, dims: Any, params: Any) -> Any:
    def run_sample(sample: Any) -> Any:
        merged = [x if s is None else s for x, s in zip(operands, sample)]
        return primitive.bind(*merged, **dict(params))

    samples = [
        None if d is None else jnp.moveaxis(x, d, 0) for x, d in zip(operands, dims)
    ]
    return jax.lax.map(run_sample, samples)
