"""Gradients for frameworks that have no autograd of their own."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from . import _core
from ._backend import Backend
from ._plugins.numpy import backend as numpy_backend
from ._registry import backend_of, backends_by_type, find_backend, mixed_frameworks

_FLOATING = ("float", "bfloat")

# From a cotangent to its share for each argument, by the argument's position.
_Pullback = Callable[[Any], Iterator[tuple[int, Any]]]


def vjp(
    function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Calls one of edgefold's ops on NumPy arrays; returns its result and a pullback.

    The pullback takes the result's gradient, and returns one gradient for each
    positional floating array. It may be called many times, and reads the arrays as
    they are when it is called.
    """
    floating = [i for i, value in enumerate(args) if _is_floating(value)]
    traced = list(args)
    for i in floating:
        traced[i] = _Traced(args[i], _argument_pullback(i))
    result = function(*traced, **kwargs)
    out = _untraced(result)

    def pullback(grad_out: Any) -> tuple[Any, ...]:
        cotangent = _as_cotangent(grad_out, out)
        totals: dict[int, Any] = {}
        if isinstance(result, _Traced):
            for i, share in result.pullback(cotangent):
                totals[i] = totals[i] + share if i in totals else share
        return tuple(totals[i] if i in totals else _zeros(args[i]) for i in floating)

    return out, pullback


class _Traced:
    """Stands in for an array, so that the op it is passed to is seen."""

    def __init__(self, value: Any, pullback: _Pullback) -> None:
        self.value, self.pullback = value, pullback
        self.shape, self.dtype, self.ndim = value.shape, value.dtype, value.ndim

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            "vjp differentiates only edgefold's ops; do other work on its arguments "
            "or on its result"
        )

    __array__ = __getitem__ = __neg__ = __matmul__ = __rmatmul__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = _refuse
    __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse


class _TracedBackend(Backend):
    name = numpy_backend.name

    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        return numpy_backend.describe(_untraced(array), argument)

    def export(self, array: Any) -> object:
        return numpy_backend.export(_untraced(array))

    def adopt(self, array: _core.Array, like: Any = None) -> Any:
        return numpy_backend.adopt(array)

    def apply_into(
        self,
        function: _core.Function,
        graph: _core.Graph,
        inputs: Sequence[Any],
        out: Any,
    ) -> None:
        raise ValueError("out cannot be used while vjp is recording a gradient")

    def apply(
        self, function: _core.Function, graph: _core.Graph, inputs: Sequence[Any]
    ) -> Any:
        function = function.with_residuals()
        out, *residuals = self.forward(function, graph, inputs)
        earlier = [x.pullback if isinstance(x, _Traced) else None for x in inputs]
        wanted = [step is not None for step in earlier]
        primals = [*map(_untraced, inputs), *residuals]
        needed = function.primals_to_save(wanted)
        saved = [x if keep else None for x, keep in zip(primals, needed, strict=True)]

        def pullback(cotangent: Any) -> Iterator[tuple[int, Any]]:
            shares = function.vjp(numpy_backend, graph, saved, cotangent, wanted)
            for step, share in zip(earlier, shares, strict=True):
                if step is not None:
                    yield from step(share)

        return _Traced(out, pullback)


_backend = backends_by_type[_Traced] = _TracedBackend()


def traced_backend(a: Backend, b: Backend) -> Backend | None:
    """The backend for a call that mixes traced and plain arrays, if this is one."""
    return _backend if {a, b} == {_backend, numpy_backend} else None


def _argument_pullback(position: int) -> _Pullback:
    return lambda cotangent: iter([(position, cotangent)])


def _untraced(value: Any) -> Any:
    return value.value if isinstance(value, _Traced) else value


def _is_floating(value: Any) -> bool:
    backend = find_backend(value)
    if backend is None or not backend.describe(value, "an array")[1].startswith(
        _FLOATING
    ):
        return False
    if backend is _backend:
        raise TypeError("vjp does not nest; take higher derivatives in PyTorch")
    if backend is not numpy_backend:
        raise TypeError(
            f"vjp takes NumPy arrays, but got one of {backend.name}, whose own "
            "autograd differentiates edgefold's ops"
        )
    return True


def _zeros(like: Any) -> Any:
    zeros = like.copy()
    zeros[...] = 0
    return zeros


def _as_cotangent(grad_out: Any, out: Any) -> Any:
    backend = backend_of(grad_out, "grad_out")
    if backend is not numpy_backend:
        raise mixed_frameworks("the result", numpy_backend, "grad_out", backend)
    shape, dtype = backend.describe(grad_out, "grad_out")
    if not dtype.startswith(_FLOATING):
        raise TypeError(
            f"grad_out must be floating, but is {dtype}; convert it first, as with "
            f"astype({out.dtype.name!r})"
        )
    if shape != out.shape:
        raise ValueError(f"grad_out must have shape {out.shape}, but has shape {shape}")
    return grad_out.astype(out.dtype, copy=False)
