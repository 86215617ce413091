"""MXNet's arrays, of both mx.nd and mx.np.

A call is recorded as a custom operator whose outputs are already filled. MXNet's
autograd.Function will not do: it drops gradients after an input that needs none, ignores
grad_req="add", and does not tell the engine what its backward pass reads.
"""

import atexit
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import mxnet as mx
import numpy as np

from edgefold import Backend, Call, asarray

from . import ordering


class MxnetBackend(Backend):
    name = "MXNet"
    array_types = (mx.nd.NDArray,)

    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        if not array.ctx.device_type.startswith("cpu"):
            raise ValueError(
                f"{argument} must be on the cpu, but is on {array.ctx}; move it "
                "first, with as_in_context(mxnet.cpu())"
            )
        if array.stype != "default":
            raise TypeError(
                f"{argument} must be a dense array, but is {array.stype}; convert it "
                "first, with tostype('default')"
            )
        return array.shape, np.dtype(array.dtype).name

    def export(self, array: Any) -> object:
        # Consume the capsule now: MXNet's destructor would swallow a pending exception.
        capsule = _plain(array).to_dlpack_for_read()
        return asarray(SimpleNamespace(__dlpack__=lambda **_: capsule))

    def adopt(self, array: Any, like: Any = None) -> Any:
        if like is not None:
            self.describe(like, "like")
        if (view := asarray(array)).nbytes:
            return _as_kind(mx.nd.from_dlpack(view.__dlpack__()), type(like))
        with mx.np_shape():  # MXNet refuses the strides of some empty arrays.
            return _as_kind(mx.nd.empty(view.shape, dtype=view.dtype), type(like))

    def apply(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        if mx.autograd.is_recording():
            results = _Operator(call, inputs).record(inputs)
        else:
            results = call.evaluate(inputs)
        return [_as_kind(y, type(inputs[0])) for y in results]

    def draw_seed(self) -> int:
        return int(mx.nd.random.randint(0, 2**62, (1,), "int64").asscalar())

    def wait(self) -> None:
        ordering.wait()

    def is_writable(self, array: Any) -> bool:
        return bool(array.writable) and _plain(array) is array

    def overwrite(self, call: Call, inputs: Sequence[Any], out: Any) -> None:
        if mx.autograd.is_recording():
            raise ValueError(
                "out cannot be used while a gradient is being recorded; leave it out, "
                "or call under mxnet.autograd.pause()"
            )
        out.to_dlpack_for_write()  # Waits for whatever still reads the old values.
        call.evaluate_into(inputs, out)


class _Operator(mx.operator.CustomOp):  # type: ignore[misc]
    """Its `forward` does nothing. Its `backward` runs on one of the engine's threads."""

    def __init__(self, call: Call, inputs: Sequence[Any]) -> None:
        self.call, self.kind, self.np_shape = call, type(inputs[0]), mx.is_np_shape()
        # MXNet says only during the backward pass which gradients it wants.
        self.floating = [np.dtype(x.dtype).kind == "f" for x in inputs]

    def record(self, inputs: Sequence[Any]) -> Sequence[Any]:
        # A custom operator reads freed memory if it is given a blocked layout.
        inputs = [*map(_plain, inputs)]
        with mx.autograd.pause(train_mode=mx.autograd.is_training()):
            outputs = self.call.forward(inputs)
        outputs = [_plain(y).detach().as_nd_ndarray() for y in outputs]
        self.layouts = [(y.shape, y.dtype) for y in outputs]
        _starting[key := str(id(self))] = self
        try:
            arrays = [x.as_nd_ndarray() for x in inputs]
            mx.nd.Custom(*arrays, out=outputs, op_type="edgefold", key=key)
        finally:
            del _starting[key]
        # The backward pass of a reshape converts a blocked gradient to a plain layout.
        results = outputs[: self.call.num_results]
        return [y.reshape(y.shape) if y.ndim > 1 and y.size else y for y in results]

    def backward(
        self,
        req: Any,
        out_grad: Any,
        in_data: Any,
        out_data: Any,
        in_grad: Any,
        aux: Any,
    ) -> None:
        wanted = [ok and how != "null" for ok, how in zip(self.floating, req)]
        with ordering.turn_of(self), mx.np_shape(self.np_shape):
            primals = [_as_kind(x, self.kind) for x in [*in_data, *out_data]]
            heads = [_as_kind(g, self.kind) for g in out_grad[: self.call.num_results]]
            gradients = self.call.backward(primals, heads, wanted)
            for target, how, gradient in zip(in_grad, req, gradients):
                if how != "null" and target.size:
                    value = 0 if gradient is None else gradient.as_nd_ndarray()
                    self.assign(target.as_nd_ndarray(), how, value)


# Only strings can be passed to a custom operator.
_starting: dict[str, _Operator] = {}


@mx.operator.register("edgefold")
class _Signature(mx.operator.CustomOpProp):  # type: ignore[misc]
    def __init__(self, key: str) -> None:
        super().__init__(need_top_grad=True)
        self.operator = _starting[key]

    def list_arguments(self) -> list[str]:
        return [f"input{i}" for i in range(len(self.operator.floating))]

    def list_outputs(self) -> list[str]:
        return [f"output{i}" for i in range(len(self.operator.layouts))]

    def infer_shape(self, in_shape: Any) -> Any:
        return in_shape, [shape for shape, _ in self.operator.layouts], []

    def infer_type(self, in_type: Any) -> Any:
        return in_type, [dtype for _, dtype in self.operator.layouts], []

    def declare_backward_dependency(
        self, out_grad: Any, in_data: Any, out_data: Any
    ) -> Any:
        # MXNet remembers only the latest answer, so a subset fails in a second layer.
        return [*out_grad, *in_data, *out_data]

    def infer_storage_type_backward(self, *stypes: Any) -> Any:
        # The only call that MXNet makes while it plans a backward pass.
        if self.operator.call.ordered:
            ordering.enqueue(self.operator)
        return super().infer_storage_type_backward(*stypes)

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> _Operator:
        return self.operator


def _plain(array: Any) -> Any:
    """The array, or a recorded copy if oneDNN has left it in a blocked layout."""
    array.wait_to_read()  # First, or a pending error would look like a blocked layout.
    try:
        array.to_dlpack_for_read()
    except mx.MXNetError:
        return _as_kind(mx.nd.reshape(array.as_nd_ndarray(), array.shape), type(array))
    return array


def _as_kind(array: Any, kind: type) -> Any:
    """The same memory and history, as an array of mx.np if `kind` is, else of mx.nd."""
    is_numpy = issubclass(kind, mx.np.ndarray)
    return array.as_np_ndarray() if is_numpy else array.as_nd_ndarray()


backend = MxnetBackend()
# MXNet hangs at exit if a custom operator has yet to start.
atexit.register(mx.nd.waitall)
