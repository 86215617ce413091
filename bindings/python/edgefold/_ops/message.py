"""Messages: values on every edge, written as arithmetic and not yet computed.

A Message is plain Python, so that torch.compile can read the code that builds one. Each
is a step of the Script in kernels/message/script.h, which has the rules of shapes.
"""

import functools
import numbers
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from .. import _core
from .._base import tracing
from .._base.arguments import as_integer, as_real
from .._base.registry import backend_of, find_backend
from .._calls.dispatch import describe_features
from .indexing import resolve_index
from .seeds import seed_array

# The values of Form in script.h. Users see only the first two.
_MESSAGE, _MASK, _SHARED, _NUMBER = range(4)


class Message:
    """A value on every edge, which acts as one edge's array. `fold` computes it.

    `src`, `dst` and `edge` make one. Its operands may be Messages, numbers, or arrays
    that every edge shares. See docs/messages.md.
    """

    __slots__ = (
        "_arrays",
        "_form",
        "_integers",
        "_like",
        "_number",
        "_op",
        "_operands",
        "_shape",
    )
    __array_ufunc__ = None  # NumPy then leaves `array * message` to this class.
    __hash__ = object.__hash__

    def __init__(self, *, _op: str = "") -> None:
        if not _op:
            raise TypeError("make a Message with ef.src, ef.dst or ef.edge")
        self._op, self._form = _op, _MESSAGE
        self._shape: tuple[int, ...] = ()
        self._operands: tuple[Message, ...] = ()
        self._integers: tuple[int, ...] = ()
        self._number: Any = 0.0
        self._arrays: tuple[Any, ...] = ()  # An array and its map, or a seed.
        self._like: Any = None  # One of the arrays that it reads.

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one edge's value."""
        return self._shape

    def __repr__(self) -> str:
        return f"Message(shape={self._shape})"

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a Message has a value on every edge, so it is neither true nor false; "
            "combine masks with &, | and ~, and choose with ef.where"
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError('a Message is not an array; ef.fold("none", graph, message) is')

    def __add__(self, other: Any) -> "Message":
        return _operator("add", self, other)

    def __radd__(self, other: Any) -> "Message":
        return _operator("add", other, self)

    def __sub__(self, other: Any) -> "Message":
        return _operator("sub", self, other)

    def __rsub__(self, other: Any) -> "Message":
        return _operator("sub", other, self)

    def __mul__(self, other: Any) -> "Message":
        return _operator("mul", self, other)

    def __rmul__(self, other: Any) -> "Message":
        return _operator("mul", other, self)

    def __truediv__(self, other: Any) -> "Message":
        return _operator("div", self, other)

    def __rtruediv__(self, other: Any) -> "Message":
        return _operator("div", other, self)

    def __matmul__(self, other: Any) -> "Message":
        return _operator("matmul", self, other)

    def __eq__(self, other: object) -> "Message":  # type: ignore[override]
        return _operator("eq", self, other)

    def __ne__(self, other: object) -> "Message":  # type: ignore[override]
        return _operator("ne", self, other)

    def __lt__(self, other: Any) -> "Message":
        return _operator("lt", self, other)

    def __le__(self, other: Any) -> "Message":
        return _operator("le", self, other)

    def __gt__(self, other: Any) -> "Message":
        return _operator("lt", other, self)

    def __ge__(self, other: Any) -> "Message":
        return _operator("le", other, self)

    def __and__(self, other: Any) -> "Message":
        return _operator("and", self, other)

    def __or__(self, other: Any) -> "Message":
        return _operator("or", self, other)

    def __invert__(self) -> "Message":
        return _step("not", (self,))

    def __neg__(self) -> "Message":
        return _step("neg", (self,))

    def __abs__(self) -> "Message":
        return _step("abs", (self,))

    def __pow__(self, exponent: float) -> "Message":
        return _step("pow", (self, _number(as_real(exponent, "the exponent"))))

    # A Message never changes, but torch.compile does not fall back as Python does.
    __iadd__, __isub__, __imul__, __itruediv__ = __add__, __sub__, __mul__, __truediv__
    __imatmul__, __ipow__, __iand__, __ior__ = __matmul__, __pow__, __and__, __or__

    def exp(self) -> "Message":
        return _step("exp", (self,))

    def log(self) -> "Message":
        return _step("log", (self,))

    def sqrt(self) -> "Message":
        return _step("sqrt", (self,))

    def sin(self) -> "Message":
        return _step("sin", (self,))

    def cos(self) -> "Message":
        return _step("cos", (self,))

    def tanh(self) -> "Message":
        return _step("tanh", (self,))

    def sigmoid(self) -> "Message":
        return _step("sigmoid", (self,))

    def relu(self) -> "Message":
        """Its derivative at 0 is 0."""
        return _step("relu", (self,))

    def silu(self) -> "Message":
        return _step("silu", (self,))

    def softplus(self) -> "Message":
        return _step("softplus", (self,))

    def gelu(self) -> "Message":
        """The exact one, not the approximation by tanh."""
        return _step("gelu", (self,))

    def stop_gradient(self) -> "Message":
        """The same value, as a constant for every derivative."""
        return _step("stop_gradient", (self,))

    def edge_softmax(self) -> "Message":
        """The softmax over each destination's edges, for each element by itself."""
        return _step("edge_softmax", (self,))

    def elu(self, alpha: float = 1.0) -> "Message":
        return _step("elu", (self, _number(as_real(alpha, "alpha"))))

    def leaky_relu(self, negative_slope: float = 0.01) -> "Message":
        slope = _number(as_real(negative_slope, "negative_slope"))
        return _step("leaky_relu", (self, slope))

    def clip(self, min: Any = None, max: Any = None) -> "Message":
        """Its derivative at a bound is 1."""
        raised = (
            self if min is None else _step("at_least", (self, to_operand(min, "min")))
        )
        return (
            raised
            if max is None
            else _step("at_most", (raised, to_operand(max, "max")))
        )

    def maximum(self, other: Any) -> "Message":
        """A tie splits the derivative evenly, as in `minimum`."""
        return _step("maximum", (self, to_operand(other, "other")))

    def minimum(self, other: Any) -> "Message":
        return _step("minimum", (self, to_operand(other, "other")))

    def sum(
        self, axis: int | Sequence[int] | None = None, keepdims: bool = False
    ) -> "Message":
        """Sums feature axes, which by default are all of them."""
        return _step("sum", (self,), (int(bool(keepdims)), *self._axes(axis)))

    def mean(
        self, axis: int | Sequence[int] | None = None, keepdims: bool = False
    ) -> "Message":
        return _step("mean", (self,), (int(bool(keepdims)), *self._axes(axis)))

    def softmax(self, axis: int = -1) -> "Message":
        """The softmax over a feature axis. See also `edge_softmax`."""
        return _step("softmax", (self,), _integers((axis,), "axis"))

    def reshape(self, *shape: Any) -> "Message":
        """Takes sizes, or one sequence of them. One size may be -1."""
        sizes = (
            shape[0]
            if len(shape) == 1 and isinstance(shape[0], (tuple, list))
            else shape
        )
        return _step("reshape", (self,), _integers(sizes, "shape"))

    def __getitem__(self, index: Any) -> "Message":
        slices, shape = resolve_index(index, self._shape)
        result = self
        for integers in slices:
            result = _step("slice", (result,), integers)
        return _step("reshape", (result,), shape)

    def dropout(self, p: float, seed: Any = None) -> "Message":
        """Drops a fraction `p` of the elements, and scales the rest by `1 / (1 - p)`.

        `seed` is as in `dot_attention`. If it is left out it is drawn now, so every use
        of the result has the same mask.
        """
        p = as_real(p, "p")
        if not 0 <= p < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, but is {p}")
        if p == 0:
            return self
        result = _step("dropout", (self,))
        result._number, result._arrays = p, (_seed_beside(self._like, seed),)
        return result

    def _become(self, other: "Message") -> None:
        """Every Message that is built on this one then reads `other`, of the same value."""
        for name in self.__slots__:
            setattr(self, name, getattr(other, name))

    def _axes(self, axis: Any) -> tuple[int, ...]:
        if axis is None:
            return tuple(range(len(self._shape)))
        return _integers(axis if isinstance(axis, (tuple, list)) else (axis,), "axis")


def src(x: Any, map: Any = None) -> Message:
    """Each edge's row of `x`, which has one for each source.

    With a `map`, `x` may have any number of rows, and source `i` has row `map[i]`.
    """
    return _read("src", x, map)


def dst(x: Any, map: Any = None) -> Message:
    """As `src`, for an array with a row for each destination."""
    return _read("dst", x, map)


def edge(x: Any, map: Any = None) -> Message:
    """As `src`, for an array with a row for each edge, or with a `map` for each type."""
    return _read("edge", x, map)


def where(mask: Message, a: Any, b: Any) -> Message:
    """`a` where the mask holds, else `b`. The other passes nothing on, not even NaN."""
    return _step(
        "where", (to_operand(mask, "mask"), to_operand(a, "a"), to_operand(b, "b"))
    )


def concat(messages: Iterable[Any], axis: int = -1) -> Message:
    """Joins Messages along a feature axis."""
    if isinstance(messages, Message):
        raise TypeError("messages must be a list of Messages, but is one Message")
    parts = tuple(to_operand(part, "each of messages") for part in messages)
    return _step("concat", parts, _integers((axis,), "axis"))


def _read(op: str, x: Any, map: Any) -> Message:
    result = Message(_op=op)
    if tracing.active_tracer() is None:
        shape = describe_features(backend_of(x, "x"), x, "x")[0]
    else:
        shape = x.shape[1:]  # The fold checks the rest.
    result._shape, result._like = _integers(shape, "shape"), x
    result._arrays = (x,) if map is None else (x, map)
    return result


def _number(value: Any) -> Message:
    result = Message(_op="number")
    result._form, result._number = _NUMBER, value
    return result


def _as_operand(value: Any) -> Message | None:
    if isinstance(value, Message):
        return value
    if isinstance(value, (int, float)):
        return _number(value)
    if tracing.active_tracer() is None:
        if isinstance(value, numbers.Real):
            return _number(value)
        if (backend := find_backend(value)) is None:
            return None
        shape = backend.describe(value, "a shared array")[0]
        is_weak = getattr(value, "weak_type", False)
    elif hasattr(value, "shape"):
        shape = value.shape
        is_weak = isinstance(value, np.ndarray) and value.ndim == 0
    else:
        return None
    # jax.jit makes an array of a number, and torch.compile of a NumPy scalar. Such an
    # array is weak: it takes the type of the others.
    result = Message(_op="weak" if is_weak else "shared")
    result._form, result._shape = _SHARED, _integers(shape, "shape")
    result._arrays = (value,)
    return result


def to_operand(value: Any, argument: str) -> Message:
    if (operand := _as_operand(value)) is None:
        raise TypeError(
            f"{argument} must be a Message, a number or an array, but is {type(value).__name__}"
        )
    return operand


def _operator(op: str, a: Any, b: Any) -> Message:
    x, y = _as_operand(a), _as_operand(b)
    if x is None or y is None:
        return NotImplemented  # type: ignore[no-any-return]
    return _step(op, (x, y))


def _integers(values: Iterable[Any], argument: str) -> tuple[int, ...]:
    """This also makes a compiler's symbolic sizes constant."""
    try:
        return tuple([operator.index(value) for value in values])
    except TypeError:
        raise TypeError(f"{argument} must hold integers, but is {values!r}") from None


def _step(
    op: str, operands: tuple[Message, ...], integers: tuple[int, ...] = ()
) -> Message:
    types = tuple([(operand._form, operand._shape) for operand in operands])
    result = Message(_op=op)
    if (tracer := tracing.active_tracer()) is None:
        result._form, result._shape = _type_of_step(op, types, integers)
    else:
        # After a graph break, the compiler may see an operand's integers as symbols.
        types = tuple(
            [(operator.index(form), _integers(shape, "shape")) for form, shape in types]
        )
        integers = _integers(integers, "shape")
        result._form, result._shape = tracer.constant(
            _TYPE_OF_STEP, op, types, integers
        )
    result._operands, result._integers = operands, integers
    for operand in operands:
        if operand._like is not None:
            result._like = operand._like
    return result


@functools.lru_cache(4096)
def _type_of_step(
    op: str, types: Any, integers: tuple[int, ...]
) -> tuple[int, tuple[int, ...]]:
    for integer in integers:
        as_integer(integer, "an axis or a size")
    form, shape = _core.type_of_step(op, types, integers)
    return form, tuple(shape)


_TYPE_OF_STEP = tracing.name_of(_type_of_step)


@tracing.opaque
def _seed_beside(like: Any, seed: Any) -> Any:
    backend = backend_of(like, "x")
    return seed_array(backend, seed, like, backend.device(like) != "cpu")
