"""MXNet's blocks and arrays, for edgefold.mpi."""

from collections.abc import Sequence
from typing import Any

import mxnet as mx
import numpy as np

from ..interface import GradientViews, mpi_support


class _Mxnet(mpi_support.MpiSupport):
    def owns(self, value: Any) -> bool:
        gluon = mx.gluon
        return isinstance(
            value, gluon.Block | gluon.ParameterDict | gluon.Parameter
        ) or (isinstance(value, mx.nd.NDArray) and value.grad is not None)

    def parameters(self, owners: Sequence[Any]) -> list[Any]:
        """As arrays, each of which holds its gradient."""
        gluon = mx.gluon
        found: list[Any] = []
        for owner in owners:
            if isinstance(owner, gluon.Block):
                owner = owner.collect_params()
            found += (
                owner.values() if isinstance(owner, gluon.ParameterDict) else [owner]
            )
        return [
            x.data() if isinstance(x, gluon.Parameter) else x
            for x in mpi_support.distinct(found)
        ]

    def export_gradients(
        self, parameters: Sequence[Any], max_over_ranks: Any
    ) -> GradientViews:
        # MXNet leaves an unused parameter its last gradient, and marks the used ones.
        # Where no rank has the mark, the caller has filled the gradient in.
        own = np.array([x._fresh_grad for x in parameters], np.uint8)
        anywhere = max_over_ranks(own)
        for parameter, is_stale in zip(parameters, anywhere > own):
            if is_stale and parameter.grad is not None:
                parameter.grad[...] = 0
                parameter._fresh_grad = True
        return super().export_gradients(parameters, max_over_ranks)

    def store_gradients(
        self, parameters: Sequence[Any], results: Sequence[tuple[int, Any]]
    ) -> None:
        for i, result in results:
            if (gradient := parameters[i].grad) is not None:
                mpi_support.adopt_gradient(result, gradient).copyto(gradient)

    def is_on_gpu(self, value: Any) -> bool:
        is_array = isinstance(value, mx.nd.NDArray)
        return is_array and not value.ctx.device_type.startswith("cpu")


mpi_support.supports["MXNet"] = _Mxnet()
