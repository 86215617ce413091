"""JAX on the CPU: jitted beforehand, with the graph as an argument."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from numpy.typing import NDArray

from .._contest import Call
from .._openmp import OnOwnThreads
from . import numpy


def convert(values: NDArray[Any], dtype: str, device: str) -> jax.Array:
    if dtype == "float64":
        jax.config.update("jax_enable_x64", True)
    array: jax.Array = jax.device_put(
        numpy.convert(values, dtype, device), jax.devices("cpu")[0]
    )
    return array.block_until_ready()


def make_call(
    function: Callable[..., Any], graph: Any, operands: tuple[Any, ...], upstream: Any
) -> Call:
    def step(graph: Any, operands: tuple[Any, ...], upstream: Any) -> tuple[Any, ...]:
        if upstream is None:
            return (function(graph, *operands),)
        result, pullback = jax.vjp(partial(function, graph), *operands)
        return (result, *pullback(upstream))

    jitted = jax.jit(step)
    jitted.lower(graph, operands, upstream).compile()  # fills the cache of `jitted`

    def call() -> tuple[Any, ...]:
        outputs: tuple[Any, ...] = jitted(graph, operands, upstream)
        for output in jax.tree_util.tree_leaves(outputs):  # A result may be a tuple.
            output.block_until_ready()
        return outputs

    return OnOwnThreads(call)
