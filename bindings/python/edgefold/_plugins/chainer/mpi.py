"""Chainer's links and Variables, for edgefold.mpi."""

from collections.abc import Sequence
from typing import Any

import chainer

from ..interface import mpi_support


class _Chainer(mpi_support.MpiSupport):
    def owns(self, value: Any) -> bool:
        return isinstance(value, chainer.Link | chainer.Parameter)

    def parameters(self, owners: Sequence[Any]) -> list[Any]:
        link = chainer.Link
        groups = [x.params() if isinstance(x, link) else [x] for x in owners]
        return mpi_support.distinct(
            [parameter for group in groups for parameter in group]
        )

    def values(self, owners: Sequence[Any]) -> list[Any]:
        arrays = [parameter.array for parameter in self.parameters(owners)]
        if any(array is None for array in arrays):
            raise ValueError("a parameter is uninitialised; call the model once first")
        models = [x for x in owners if isinstance(x, chainer.Link)]
        state = [
            getattr(link, name)
            for model in models
            for link in model.links()
            for name in sorted(link._persistent)
        ]
        return arrays + mpi_support.distinct(
            [x for x in state if getattr(x, "ndim", 0) > 0]
        )

    def store_gradients(
        self, parameters: Sequence[Any], results: Sequence[tuple[int, Any]]
    ) -> None:
        for i, result in results:
            parameter = parameters[i]
            if parameter.array is None:  # Only another rank has called its link.
                raise ValueError(
                    "a parameter that another rank used is uninitialised on this one; "
                    "give its link its sizes"
                )
            if parameter.grad is None:
                parameter.grad = mpi_support.adopt_gradient(result, parameter.array)
            else:
                parameter.grad[...] = mpi_support.adopt_gradient(
                    result, parameter.array
                )

    def can_sum(self, dtype: str) -> bool:
        return dtype.startswith("float")

    def sum(self, array: Any, axes: tuple[int, ...]) -> Any:
        return chainer.functions.sum(array, axes)

    def is_mutable(self, array: Any) -> bool:
        return array.creator is None  # A recorded history could not follow the change.

    def assign(self, out: Any, value: Any) -> bool:
        out.array[...] = value.array
        return True


mpi_support.supports["Chainer"] = _Chainer()
