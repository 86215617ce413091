"""What a plugin's author supplies, and the comparisons that are built on it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import Array, vjp
from . import _reference

_EPSILON = {"bfloat16": 2**-7, "float16": 2**-10, "float32": 2**-23, "float64": 2**-52}


class Harness:
    #: Where `from_numpy` puts arrays, as `Graph.device` spells it: "cpu", "cuda:0".
    device = "cpu"
    #: The framework's floating types. NumPy knows "bfloat16" once ml_dtypes is imported.
    dtypes: Sequence[str] = ("float16", "float32", "float64")
    #: The type of the indices that `like=` gives.
    index_dtype = "int64"
    #: Whether `gradients` can be nested. If not, nesting it must raise.
    second_order = False
    #: Whether arrays can be `out=`. If not, that must raise ValueError.
    mutable = True

    def from_numpy(self, values: Any) -> Any:
        """An array that needs no gradient, with the same strides if it can have them."""
        raise NotImplementedError

    def to_numpy(self, array: Any) -> Any:
        """Its values in its own type, read without edgefold."""
        raise NotImplementedError

    def address(self, array: Any) -> int:
        """Where its first element is, found without edgefold."""
        raise NotImplementedError

    def gradients(
        self, function: Callable[..., Any], inputs: Sequence[Any], head: Any
    ) -> Sequence[Any]:
        """Each input's gradient, if that of `function(*inputs)` is `head`.

        Override it with the framework's own autograd. An input that gets no gradient
        may have None.
        """
        return vjp(function, *inputs)[1](head)

    def _kernel(self, reducer: str, op: str, *targets: str) -> _reference.Kernel:
        return _reference.Kernel(reducer, op, *targets, device=self.device)

    def _arrays(self, values: Sequence[Any]) -> list[Any]:
        return [*map(self.from_numpy, values)]

    def _assert_close(
        self, array: Any, expected: Any, dtype: str, note: object, precision: str = ""
    ) -> None:
        actual = self.to_numpy(array)
        assert_same((actual.shape, actual.dtype.name), (expected.shape, dtype), note)
        # Allow some roundings in the type of the sums, and two in the narrowest type.
        stored = _EPSILON[precision or dtype]
        error = 16 * min(stored, _EPSILON["float32"]) + stored
        np.testing.assert_allclose(
            actual.astype(np.float64),
            expected,
            rtol=0,
            atol=error * np.abs(expected).max(initial=1),
            err_msg=str(note),
        )

    def _check(
        self,
        function: Callable[..., Any],
        values: Sequence[Any],
        reference: Callable[..., Any],
        head: Any = None,
    ) -> None:
        """The result and the gradients have the reference's values and the right types."""
        types = [x.dtype.name for x in values]
        narrowest = max(types, key=_EPSILON.__getitem__)
        widest = min(types, key=_EPSILON.__getitem__)
        if {*types} == {"float16", "bfloat16"}:
            widest = "float32"
        expected = reference(*[x.astype(np.float64) for x in values])
        inputs = self._arrays(values)
        result = function(*inputs)
        assert_same(type(result), type(inputs[0]), function)
        self._assert_close(result, expected, widest, function)

        if head is None:
            head = _reference.features(expected.shape, widest, seed=9)
        weights = head.astype(np.float64)
        slopes = _reference.gradients(
            lambda *x: (reference(*x) * weights).sum(), values
        )
        gradients = self.gradients(function, inputs, self.from_numpy(head))
        for i, (gradient, slope) in enumerate(zip(gradients, slopes, strict=True)):
            note = f"gradient {i} of {function}"
            if gradient is not None or slope.any():
                assert_same(type(gradient), type(result), note)
                self._assert_close(gradient, slope, types[i], note, narrowest)


def address_of(array: Array) -> int:
    """Where the library says that its first element is."""
    bits: Any = Array(array._view("uint16")) if array._dtype == "bfloat16" else array
    if array.device == "cpu":
        return int(np.asarray(bits).ctypes.data)
    return int(bits.__cuda_array_interface__["data"][0])


def assert_same(actual: object, expected: object, note: object) -> None:
    # Nothing rewrites an assert statement here, and python -O would remove it.
    if actual != expected:
        raise AssertionError(f"{note}: expected {expected}, but got {actual}")


@contextlib.contextmanager
def raises(error: type[Exception], *words: str) -> Iterator[None]:
    try:
        yield
    except error as caught:
        if not all(word in str(caught) for word in words):
            raise AssertionError(f"{caught!r} should mention {words}") from caught
    else:
        raise AssertionError(f"expected {error.__name__}, but nothing was raised")
