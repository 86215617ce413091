"""A user's Function under JAX's transforms.

custom_vjp would forbid forward mode. So the jvp is a linear primitive whose
transpose is `backward`: reverse mode runs exactly what the user wrote, and forward
mode transposes it.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ..interface import Call
from .placement import sharded_like

# Its operands are `count` primals, the last of them the output, and then tangents.
# `backward(primals, gradient)` gives a gradient for each tangent.
_pushforward = Primitive("edgefold_pushforward")


def apply(call: Call, inputs: Sequence[Any]) -> Any:
    held, rebuild = _split_off_tracers(call)
    first = len(held)

    @jax.custom_jvp
    def function(*xs: Any) -> Any:
        return rebuild(xs[:first]).evaluate([*map(jnp.asarray, xs[first:])])[0]

    def jvp(xs: Any, tangents: Any) -> tuple[Any, Any]:
        # A zero tangent is left out, as its input's gradient may well be NaN.
        wanted = [not isinstance(t, SymbolicZero) for t in tangents[first:]]

        def backward(primals: Sequence[Any], gradient: Any) -> list[Any]:
            own = [*map(jnp.asarray, primals[first:])]
            gradients = rebuild(primals[:first]).backward(
                own, [jnp.asarray(gradient)], wanted
            )
            kept = [(g, x) for g, x, keep in zip(gradients, own, wanted) if keep]
            return [
                jnp.zeros_like(x) if g is None else sharded_like(g, x) for g, x in kept
            ]

        y = function(*xs)
        moving = [t for t, keep in zip(tangents[first:], wanted) if keep]
        return y, _pushforward.bind(
            *xs, y, *moving, backward=backward, count=len(xs) + 1
        )

    function.defjvp(jvp, symbolic_zeros=True)
    return function(*map(jax.lax.stop_gradient, held), *inputs)


def _split_off_tracers(
    call: Call,
) -> tuple[list[Any], Callable[[Sequence[Any]], Call]]:
    """The Function's traced attributes, such as a graph, and a way to put others in.

    The rules may run after their trace has ended, so they must be operands.
    """
    attributes, with_attributes = call._split()
    leaves, structure = jax.tree.flatten(attributes)
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, jax.core.Tracer)]

    def rebuild(values: Sequence[Any]) -> Call:
        if not places:
            return call
        replaced = dict(zip(places, values, strict=True))
        merged = [replaced.get(i, leaf) for i, leaf in enumerate(leaves)]
        return with_attributes(jax.tree.unflatten(structure, merged))

    return [leaves[i] for i in places], rebuild


def _push(*operands: Any, backward: Any, count: int) -> Any:
    primals = operands[:count]
    _, push = jax.vjp(functools.partial(backward, primals), jnp.zeros_like(primals[-1]))
    return push([*operands[count:]])[0]


def _jvp(operands: Any, tangents: Any, **params: Any) -> Any:
    moving = {i: t for i, t in enumerate(tangents) if not isinstance(t, ad.Zero)}

    def push(changed: dict[int, Any]) -> Any:
        return _push(*[changed.get(i, x) for i, x in enumerate(operands)], **params)

    return jax.jvp(push, ({i: operands[i] for i in moving},), (moving,))


def _transpose(gradient: Any, *operands: Any, backward: Any, count: int) -> list[Any]:
    gradients = backward(operands[:count], ad.instantiate_zeros(gradient))
    linear = map(ad.is_undefined_primal, operands[count:])
    return [None] * count + [g if keep else None for g, keep in zip(gradients, linear)]


def _vmap(operands: Any, dims: Any, *, backward: Any, count: int) -> tuple[Any, int]:
    size = next(x.shape[dim] for x, dim in zip(operands, dims) if dim is not None)
    inputs = count - 1  # These keep their axes. The output's and the tangents' lead.
    leading = [
        jnp.broadcast_to(x, (size, *jnp.shape(x)))
        if d is None
        else jnp.moveaxis(x, d, 0)
        for x, d in zip(operands[inputs:], dims[inputs:])
    ]
    mapped = jax.vmap(backward, ((*dims[:inputs], 0), 0))
    return _pushforward.bind(
        *operands[:inputs], *leading, backward=mapped, count=count
    ), 0


_pushforward.def_impl(_push)
_pushforward.def_abstract_eval(lambda *operands, backward, count: operands[count - 1])
mlir.register_lowering(_pushforward, mlir.lower_fun(_push, multiple_results=False))
ad.primitive_jvps[_pushforward] = _jvp
ad.primitive_transposes[_pushforward] = _transpose
batching.primitive_batchers[_pushforward] = _vmap
