"""Chainer's Variables."""

from collections.abc import Sequence
from typing import Any

import chainer
import numpy as np
from chainer import Variable

from edgefold import Backend, Call, asarray


class ChainerBackend(Backend):
    name = "Chainer"
    array_types = (Variable,)

    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        values = array.array
        if values is None:
            raise ValueError(f"{argument} must hold an array, but is uninitialised")
        if not isinstance(values, np.ndarray):
            raise ValueError(  # noqa: TRY004 (a wrong device is a ValueError)
                f"{argument} must be on the cpu, in NumPy, but is held by "
                f"{type(values).__module__}; move it first, with to_cpu()"
            )
        return values.shape, values.dtype.name

    def export(self, array: Any) -> object:
        return asarray(array.array)

    def adopt(self, array: Any, like: Any = None) -> Any:
        if like is not None:
            self.describe(like, "like")
        # By the buffer protocol, since NumPy 1 makes what DLPack gives it read-only.
        return _constant(np.asarray(memoryview(array)))

    def apply(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        if not _is_recording(inputs):
            return call.evaluate(inputs)
        results: Sequence[Any] = _Node(call, inputs).apply(inputs)
        return results

    def cast(self, array: Any, dtype: str) -> Any:
        return chainer.functions.cast(array, dtype)

    def is_writable(self, array: Any) -> bool:
        values = array.array
        # Any other array would be exported as a copy.
        return bool(values.flags.behaved and values.dtype.isnative)

    def overwrite(self, call: Call, inputs: Sequence[Any], out: Any) -> None:
        if _is_recording([*inputs, out]):
            raise ValueError(
                "out cannot be used while a gradient is being recorded; leave it out, "
                "or call under chainer.no_backprop_mode()"
            )
        call.evaluate_into(inputs, out)


class _Node(chainer.FunctionNode):  # type: ignore[misc]
    def __init__(self, call: Call, inputs: Sequence[Any]) -> None:
        self.call = call
        self.differentiable = [*map(_needs_gradient, inputs)]

    def forward(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        with chainer.no_backprop_mode():
            outputs = self.call.forward([*map(_constant, inputs)])
        self.saves = self.call.saves(self.differentiable)
        first, end = len(inputs), len(inputs) + self.call.num_results
        # Retained Variables keep their history, which second derivatives follow.
        self.retain_inputs(_positions(self.saves[:first]))
        self.retain_outputs(_positions(self.saves[first:end]))
        self.residuals = [
            outputs[end - first + i] for i in _positions(self.saves[end:])
        ]
        return tuple(y.array for y in outputs[: end - first])

    def backward(
        self, indexes: Sequence[int], gradients: Sequence[Any]
    ) -> tuple[Any, ...]:
        retained = (*self.get_retained_inputs(), *self.get_retained_outputs())
        saved = iter((*retained, *self.residuals))
        primals = [next(saved) if keep else None for keep in self.saves]
        wanted = [ok and i in indexes for i, ok in enumerate(self.differentiable)]
        return tuple(self.call.backward(primals, gradients, wanted))


def _constant(values: Any) -> Any:
    return Variable(values, requires_grad=False)


def _needs_gradient(variable: Any) -> bool:
    # Variables of integers have the flag too.
    return bool(variable.requires_grad and variable.dtype.kind == "f")


def _is_recording(variables: Sequence[Any]) -> bool:
    return bool(chainer.config.enable_backprop) and any(map(_needs_gradient, variables))


def _positions(flags: Sequence[bool]) -> tuple[int, ...]:
    return tuple(i for i, flag in enumerate(flags) if flag)


backend = ChainerBackend()
