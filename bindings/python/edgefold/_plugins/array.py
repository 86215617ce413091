"""edgefold's own arrays."""

from typing import Any

from .._array import Array, asarray
from .._backend import Backend


class ArrayBackend(Backend):
    name = "edgefold.Array"
    array_types = (Array,)

    def describe(self, array: Array, argument: str) -> tuple[tuple[int, ...], str]:
        return array.shape, array._dtype

    def export(self, array: Array) -> object:
        return array

    def adopt(self, array: Any, like: Any = None) -> Array:
        return Array(array)

    def cast(self, array: Array, dtype: str) -> Array:
        return asarray(array.__array__(dtype))

    def is_writable(self, array: Array) -> bool:
        return not array._read_only


backend = ArrayBackend()
