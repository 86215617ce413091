"""A user's Function under JAX's transforms.

custom_vjp would forbid forward mode. So the jvp is a linear primitive whose
transpose is `backward`: reverse mode runs exactly what the user wrote, and forward
mode transposes it.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .._backend import Call

# Its operands are n inputs, the output, and n tangents. `pull(primals, gradient)`
# gives the n gradients.
_pushforward = Primitive("edgefold_pushforward")


def apply(call: Call, inputs: Sequence[Any]) -> Any:
    def pull(primals: Sequence[Any], gradient: Any) -> list[Any]:
        primals = [*map(jnp.asarray, primals)]
        wanted = [True] * (len(primals) - 1)
        shares = call.backward(primals, [jnp.asarray(gradient)], wanted)
        return [jnp.zeros_like(x) if s is None else s for s, x in zip(shares, primals)]

    @jax.custom_jvp
    def function(*xs: Any) -> Any:
        return call.evaluate([*map(jnp.asarray, xs)])[0]

    @function.defjvp
    def _(xs: Any, tangents: Any) -> tuple[Any, Any]:
        y = function(*xs)
        return y, _pushforward.bind(*xs, y, *tangents, pull=pull)

    return function(*inputs)


def _split(operands: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    primals = len(operands) // 2 + 1
    return [*operands[:primals]], [*operands[primals:]]


def _push(*operands: Any, pull: Any) -> Any:
    primals, tangents = _split(operands)
    _, push = jax.vjp(functools.partial(pull, primals), jnp.zeros_like(primals[-1]))
    return push(tangents)[0]


def _shape(*operands: Any, pull: Any) -> Any:
    return _split(operands)[0][-1]


def _jvp(operands: Any, tangents: Any, *, pull: Any) -> Any:
    dense = tuple(map(ad.instantiate_zeros, tangents))
    return jax.jvp(functools.partial(_push, pull=pull), tuple(operands), dense)


def _transpose(gradient: Any, *operands: Any, pull: Any) -> list[Any]:
    primals, tangents = _split(operands)
    shares = pull(primals, ad.instantiate_zeros(gradient))
    linear = map(ad.is_undefined_primal, tangents)
    return [None] * len(primals) + [
        s if keep else None for s, keep in zip(shares, linear)
    ]


def _vmap(operands: Any, dims: Any, *, pull: Any) -> tuple[Any, int]:
    size = next(x.shape[dim] for x, dim in zip(operands, dims) if dim is not None)
    leading = [
        jnp.broadcast_to(x, (size, *jnp.shape(x)))
        if dim is None
        else jnp.moveaxis(x, dim, 0)
        for x, dim in zip(operands, dims)
    ]
    return _pushforward.bind(*leading, pull=jax.vmap(pull)), 0


_pushforward.def_impl(_push)
_pushforward.def_abstract_eval(_shape)
mlir.register_lowering(_pushforward, mlir.lower_fun(_push, multiple_results=False))
ad.primitive_jvps[_pushforward] = _jvp
ad.primitive_transposes[_pushforward] = _transpose
batching.primitive_batchers[_pushforward] = _vmap
