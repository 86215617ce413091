"""edgefold's own arrays."""

from typing import Any

from .interface import Array, Backend, asarray


class ArrayBackend(Backend):
    name = "edgefold.Array"
    array_types = (Array,)

    def describe(self, array: Array, argument: str) -> tuple[tuple[int, ...], str]:
        return array.shape, array._dtype

    def export(self, array: Array) -> object:
        return array

    def adopt(self, array: Any, like: Any = None) -> Array:
        return Array(array) if like is None else Array(array).to(like.device)

    def device(self, array: Array) -> str:
        return array.device

    def cast(self, array: Array, dtype: str) -> Array:
        return asarray(array.to("cpu").__array__(dtype)).to(array.device)

    def is_writable(self, array: Array) -> bool:
        return not array._read_only


backend = ArrayBackend()
