"""Gradients for frameworks that have no autograd of their own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from .._base.array import asarray
from .._base.backend import FEATURE_TYPES, Backend, Call
from .._base.registry import (
    backend_of,
    find_backend,
    mixed_frameworks,
    register_backend,
)

# From a cotangent to the gradient of each argument, by the argument's position.
_Pullback = Callable[[Any], Iterator[tuple[int, Any]]]


def vjp(
    function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Calls an op on NumPy arrays or Arrays; returns its result and a pullback.

    The pullback takes the result's gradient, and returns one gradient for each
    positional floating array. It may be called many times, and reads the arrays as
    they are when it is called.
    """
    floating = [i for i, value in enumerate(args) if _is_floating(value)]
    watched = list(args)
    for i in floating:
        watched[i] = Watched(args[i], _argument_pullback(i))
    result = function(*watched, **kwargs)
    out = unwatched(result)

    def pullback(grad_out: Any) -> tuple[Any, ...]:
        cotangent = _as_cotangent(grad_out, out)
        totals: dict[int, Any] = {}
        if isinstance(result, Watched):
            for i, gradient in result.pullback(cotangent):
                totals[i] = totals[i] + gradient if i in totals else gradient
        return tuple(totals[i] if i in totals else _zeros(args[i]) for i in floating)

    return out, pullback


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise TypeError(
        "vjp differentiates only edgefold's ops; do other work on its arguments, on "
        "its result, or in an edgefold.Function"
    )


class Watched:
    """Stands in for an argument of `vjp`, to record the ops that it is passed to."""

    def __init__(self, value: Any, pullback: _Pullback) -> None:
        self.value, self.pullback = value, pullback
        self.shape, self.dtype, self.ndim = value.shape, value.dtype, value.ndim

    __array__ = __getitem__ = __neg__ = __matmul__ = __rmatmul__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = _refuse
    __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse


class _WatchedBackend(Backend):
    """Runs each op on the backend of the arrays inside, and keeps its pullback."""

    name = "edgefold.vjp"
    array_types = (Watched,)

    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        value = unwatched(array)
        return backend_of(value, argument).describe(value, argument)

    def export(self, array: Any) -> NoReturn:
        _refuse()

    def adopt(self, array: Any, like: Any = None) -> Any:
        return backend_of(unwatched(like), "like").adopt(array, unwatched(like))

    def device(self, array: Any) -> str:
        return backend_of(unwatched(array), "an array").device(unwatched(array))

    def is_writable(self, array: Any) -> bool:
        raise ValueError("out cannot be used while vjp is recording a gradient")

    def apply(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        values = [*map(unwatched, inputs)]
        call = replace(call, backend=backend_of(values[0], "an input"))  # type: ignore[type-var]
        outputs = call.forward(values)
        earlier = [x.pullback if isinstance(x, Watched) else None for x in inputs]
        wanted = [step is not None for step in earlier]
        primals = zip([*values, *outputs], call.saves(wanted), strict=True)
        saved = [x if keep else None for x, keep in primals]

        def pullback(cotangent: Any) -> Iterator[tuple[int, Any]]:
            gradients = call.backward(saved, [cotangent], wanted)
            for step, gradient in zip(earlier, gradients, strict=True):
                if step is not None and gradient is not None:
                    yield from step(gradient)

        return [Watched(outputs[0], pullback)]


watched_backend = _WatchedBackend()
register_backend(watched_backend)


def _argument_pullback(position: int) -> _Pullback:
    return lambda cotangent: iter([(position, cotangent)])


def unwatched(value: Any) -> Any:
    return value.value if isinstance(value, Watched) else value


def _is_floating(value: Any) -> bool:
    backend = find_backend(value)
    if backend is None or backend.describe(value, "an array")[1] not in FEATURE_TYPES:
        return False
    if backend is watched_backend:
        raise TypeError("vjp does not nest; take higher derivatives in PyTorch or JAX")
    if type(backend).apply is not Backend.apply:
        raise TypeError(
            f"vjp takes arrays that have no autograd, but got one of {backend.name}, "
            "whose own autograd differentiates edgefold's ops"
        )
    return True


def _zeros(like: Any) -> Any:
    backend = backend_of(like, "an array")
    zeros = asarray(np.zeros(*backend.describe(like, "an array")))
    return backend.adopt(zeros, like)


def _as_cotangent(grad_out: Any, out: Any) -> Any:
    backend = backend_of(out, "the result")
    grad_out = backend.as_result(grad_out)
    if (other := backend_of(grad_out, "grad_out")) is not backend:
        raise mixed_frameworks("the result", backend, "grad_out", other)
    wanted_shape, wanted_dtype = backend.describe(out, "the result")
    shape, dtype = backend.describe(grad_out, "grad_out")
    if dtype not in FEATURE_TYPES:
        raise TypeError(
            f"grad_out must be floating, but is {dtype}; convert it first, as with "
            f"astype({wanted_dtype!r})"
        )
    if shape != wanted_shape:
        raise ValueError(
            f"grad_out must have shape {wanted_shape}, but has shape {shape}"
        )
    return grad_out if dtype == wanted_dtype else backend.cast(grad_out, wanted_dtype)
