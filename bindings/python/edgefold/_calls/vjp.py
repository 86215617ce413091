"""Gradients for frameworks that have no autograd of their own."""

import itertools
from collections.abc import Callable, Sequence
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

_ONLY_OPS = (
    "vjp differentiates only edgefold's ops; do other work on its arguments, on "
    "its result, or in an edgefold.Function"
)
_numbers = itertools.count()


class _Recorded:
    """An argument of `vjp`, or a call that depends on one. Later ones have higher numbers."""

    def __init__(self, operands: Sequence[Any] = (), backward: Any = None) -> None:
        self.number = next(_numbers)
        # Where each input came from, or None for a constant.
        self.origins = [x.origin if isinstance(x, Watched) else None for x in operands]
        # From the results' cotangents, by their positions, to the inputs'.
        self.backward = backward


# What gave a value, and which of its results the value is.
_Origin = tuple[_Recorded, int]


def vjp(
    function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Calls an op on NumPy arrays or Arrays; returns its result and a pullback.

    The pullback takes the result's gradient, or a tuple of them if the result is a
    tuple, and returns one gradient for each positional floating array. It may be
    called many times, and reads the arrays as they are when it is called.
    """
    watched = {
        i: Watched(x, (_Recorded(), 0)) for i, x in enumerate(args) if _is_floating(x)
    }
    result = function(*[watched.get(i, x) for i, x in enumerate(args)], **kwargs)
    is_tuple = isinstance(result, tuple)
    results = result if is_tuple else (result,)

    def pullback(grad_out: Any) -> tuple[Any, ...]:
        if is_tuple:
            _check_one_each(grad_out, len(results))
        given = zip(results, grad_out if is_tuple else (grad_out,))
        cotangents = [(y, _as_cotangent(g, unwatched(y))) for y, g in given]
        totals = _propagate(
            [(y.origin, g) for y, g in cotangents if isinstance(y, Watched)]
        )
        return tuple(
            totals[x.origin[0]] if x.origin[0] in totals else _zeros(x.value)
            for x in watched.values()
        )

    return tuple(map(unwatched, results)) if is_tuple else unwatched(result), pullback


def _check_one_each(grad_out: Any, count: int) -> None:
    if not isinstance(grad_out, tuple | list):
        raise TypeError(
            f"grad_out must be a tuple, as the result is, but is {type(grad_out).__name__}"
        )
    if len(grad_out) != count:
        raise ValueError(
            f"grad_out must have {count} entries, one for each result, but has {len(grad_out)}"
        )


def _propagate(cotangents: list[tuple[_Origin, Any]]) -> dict[_Recorded, Any]:
    """Returns the arguments' gradients. Each call is visited once, the latest first."""
    pending: dict[_Recorded, dict[int, Any]] = {}
    totals = {}

    def send(origin: _Origin, gradient: Any) -> None:
        sums, index = pending.setdefault(origin[0], {}), origin[1]
        sums[index] = sums[index] + gradient if index in sums else gradient

    for origin, cotangent in cotangents:
        send(origin, cotangent)
    while pending:
        latest = max(pending, key=lambda recorded: recorded.number)
        sums = pending.pop(latest)
        if latest.backward is None:
            totals[latest] = sums[0]
            continue
        for earlier, gradient in zip(
            latest.origins, latest.backward(sums), strict=True
        ):
            if earlier is not None and gradient is not None:
                send(earlier, gradient)
    return totals


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise TypeError(_ONLY_OPS)


def _leave_to_a_message(self: object, other: object) -> Any:
    """A Message is known by how it opts out of NumPy's arithmetic."""
    return (
        NotImplemented if getattr(other, "__array_ufunc__", True) is None else _refuse()
    )


class Watched:
    """Stands in for an argument of `vjp`, to record the ops that it is passed to."""

    def __init__(self, value: Any, origin: _Origin) -> None:
        self.value, self.origin = value, origin
        self.shape, self.dtype, self.ndim = value.shape, value.dtype, value.ndim

    __array__ = __getitem__ = __neg__ = __matmul__ = __rmatmul__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = _leave_to_a_message

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"an argument of vjp has no {name!r}: {_ONLY_OPS}")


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
        wanted = [isinstance(x, Watched) for x in inputs]
        primals = zip([*values, *outputs], call.saves(wanted), strict=True)
        saved = [x if keep else None for x, keep in primals]
        results = range(call.num_results)

        def backward(cotangents: dict[int, Any]) -> Sequence[Any]:
            return call.backward(saved, [cotangents.get(i) for i in results], wanted)

        recorded = _Recorded(inputs, backward)
        return [Watched(outputs[i], (recorded, i)) for i in results]


watched_backend = _WatchedBackend()
register_backend(watched_backend)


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
