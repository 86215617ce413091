"""Users' own ops."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._base import tracing
from .._base.backend import FEATURE_TYPES, Backend, Call
from .._base.registry import backend_of, mixed_frameworks
from .dispatch import common_backend


class Function(ABC):
    """An op that is written once, and is differentiable in every framework.

    Subclass it, and call an instance on real floating arrays. Both methods get arrays
    of the caller's framework. Forward mode and higher derivatives come from
    differentiating `backward`.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for reserved in ("jvp", "vmap"):
            if hasattr(cls, reserved):
                raise TypeError(
                    f"{cls.__name__} must not define {reserved}: it is reserved"
                )

    @abstractmethod
    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """One floating array."""

    @abstractmethod
    def backward(self, inputs: Any, output: Any, grad: Any) -> Sequence[Any]:
        """A tuple of the inputs' gradients, given the output's. None means zero."""

    def __call__(self, *inputs: Any) -> Any:
        if (tracer := tracing.active_tracer()) is not None:
            return tracer.call_user_function(self, inputs)
        if not inputs:
            raise TypeError(
                f"{type(self).__name__} must be called on at least one array"
            )
        named = {f"input {i}": x for i, x in enumerate(inputs)}
        backend = common_backend(named)
        for name, x in named.items():
            _check_floating(backend, x, name)
        return backend.apply(UserCall(backend, self), inputs)[0]


@dataclass(frozen=True, slots=True, eq=False)
class UserCall(Call):
    backend: Backend
    function: Function

    def evaluate(self, inputs: Sequence[Any]) -> Sequence[Any]:
        name = f"the result of {type(self.function).__name__}.forward"
        return [self._checked(self.function.forward(*inputs), name)]

    forward = evaluate

    def saves(self, wanted: Sequence[bool]) -> Sequence[bool]:
        return [True] * (len(wanted) + 1)

    def backward(
        self, primals: Sequence[Any], gradients: Sequence[Any], wanted: Sequence[bool]
    ) -> Sequence[Any]:
        *inputs, output = primals
        if gradients[0] is None:
            return [None] * len(inputs)
        method = f"{type(self.function).__name__}.backward"
        returned = self.function.backward(tuple(inputs), output, gradients[0])
        if not isinstance(returned, tuple | list):
            raise TypeError(
                f"{method} must return a tuple, but returned {type(returned).__name__}"
            )
        if len(returned) != len(inputs):
            raise ValueError(
                f"{method} must return {len(inputs)} gradients, one for each input, "
                f"but returned {len(returned)}"
            )
        return [
            self._gradient(gradient, x, f"gradient {i} of {method}") if keep else None
            for i, (gradient, x, keep) in enumerate(zip(returned, inputs, wanted))
        ]

    def _split(self) -> tuple[Any, Callable[[Any], Call]]:
        def rebuild(attributes: Any) -> Call:
            function = copy.copy(self.function)
            vars(function).update(attributes)
            return UserCall(self.backend, function)

        return vars(self.function), rebuild

    def _checked(self, array: Any, name: str) -> Any:
        array = self.backend.as_result(array)
        if (backend := backend_of(array, name)) is not self.backend:
            raise mixed_frameworks("the inputs", self.backend, name, backend)
        _check_floating(backend, array, name)
        return array

    def _gradient(self, gradient: Any, x: Any, name: str) -> Any:
        if gradient is None:
            return None
        gradient = self._checked(gradient, name)
        shape, dtype = self.backend.describe(gradient, name)
        wanted_shape, wanted_dtype = self.backend.describe(x, name)
        if shape != wanted_shape:
            raise ValueError(
                f"{name} must have its input's shape, {wanted_shape}, but has shape {shape}"
            )
        return (
            gradient
            if dtype == wanted_dtype
            else self.backend.cast(gradient, wanted_dtype)
        )


def _check_floating(backend: Backend, array: Any, name: str) -> None:
    if (dtype := backend.describe(array, name)[1]) not in FEATURE_TYPES:
        raise TypeError(
            f"{name} must be float16, bfloat16, float32 or float64, but is {dtype}; "
            "convert it first"
        )
