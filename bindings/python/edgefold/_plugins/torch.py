"""PyTorch's tensors and autograd."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .. import _core
from .._backend import Backend

# What torch.utils.dlpack calls, after checks that a capsule does not need.
_to_capsule = torch._C._to_dlpack
_from_capsule = torch._C._from_dlpack
_transforms_active = torch._C._are_functorch_transforms_active
_DTYPE_NAMES = {
    dtype: str(dtype).removeprefix("torch.")
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype)
}

_core.share_openmp_with(torch._C.__file__)


class TorchBackend(Backend):
    name = "PyTorch"

    def describe(self, array: Tensor, argument: str) -> tuple[tuple[int, ...], str]:
        if not array.is_cpu:
            raise ValueError(
                f"{argument} must be on the graph's device, cpu, but is on {array.device}"
            )
        if array.layout is not torch.strided or array.is_nested:
            kind = "nested" if array.is_nested else array.layout
            raise TypeError(
                f"{argument} must be a dense tensor, but is {kind}; convert it first, "
                "as with to_dense()"
            )
        return tuple(array.shape), _DTYPE_NAMES[array.dtype]

    def export(self, array: Tensor) -> object:
        try:
            return _to_capsule(array.clone() if _is_lazy(array) else array)
        except RuntimeError:
            # torch.func.vjp's pullback runs after the wrappers' level has ended.
            if (inner := torch._C._functorch.unwrap_if_dead(array)) is array:
                raise
            return self.export(inner)

    def adopt(self, array: _core.Array, like: Any = None) -> Tensor:
        tensor: Tensor = _from_capsule(array.legacy_capsule())
        return tensor if like is None else tensor.to(like.device)

    def apply(
        self, function: _core.Function, graph: _core.Graph, inputs: Sequence[Tensor]
    ) -> Any:
        if _transforms_active():
            _refuse_nested_jvp()
            return _Transformed.apply(function.with_residuals(), graph, *inputs)[0]
        if forward_ad._current_level >= 0 or _records_gradient(inputs):
            return _Recorded.apply(function.with_residuals(), graph, *inputs)[0]
        return self.forward(function, graph, inputs)[0]

    def apply_into(
        self,
        function: _core.Function,
        graph: _core.Graph,
        inputs: Sequence[Tensor],
        out: Tensor,
    ) -> None:
        tensors = (*inputs, out)
        if _transforms_active() or _records_gradient(tensors) or _has_tangent(tensors):
            raise ValueError(
                "out cannot be used while a gradient is being recorded; leave it out, "
                "or call under torch.no_grad()"
            )
        if _is_lazy(out) or (
            out.is_inference() and not torch.is_inference_mode_enabled()
        ):
            raise ValueError(
                "out must be writable, but is a negated view, or an inference tensor "
                "outside inference mode"
            )
        function.forward_into(graph, [*map(self.export, inputs)], [_to_capsule(out)])
        if not out.is_inference():
            # So that a backward pass that saved the old values fails.
            torch.autograd.graph.increment_version(out)


def _is_lazy(tensor: Tensor) -> bool:
    """Whether its memory does not hold its values, which DLPack cannot say."""
    return tensor.is_neg() or tensor._is_zerotensor()


def _records_gradient(tensors: Sequence[Tensor]) -> bool:
    for tensor in tensors:
        if tensor.requires_grad:
            return torch.is_grad_enabled()
    return False


def _has_tangent(tensors: Sequence[Tensor]) -> bool:
    return any(forward_ad.unpack_dual(x).tangent is not None for x in tensors)


def _refuse_nested_jvp() -> None:
    functorch = torch._C._functorch
    keys = [level.key() for level in functorch.get_interpreter_stack()]
    if keys.count(functorch.TransformType.Jvp) > 1:
        raise NotImplementedError(
            "PyTorch gives zeros for forward mode nested in forward mode through an "
            "extension; use reverse mode for one of the two, as torch.func.hessian does"
        )


class _Rules(torch.autograd.Function):
    """Hands PyTorch's requests for derivatives to a Function's own rules."""

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor | None, *_: object) -> Any:
        wanted = ctx.needs_input_grad[2:]
        if cotangent is None:
            return (None,) * (2 + len(wanted))
        if cotangent.layout is not torch.strided:
            cotangent = cotangent.to_dense()
        shares = ctx.function.vjp(
            backend, ctx.graph, ctx.saved_tensors, cotangent, wanted
        )
        return None, None, *shares

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        primals, tangents = ctx.saved_tensors, tangents[2:]
        tangent = ctx.function.jvp(backend, ctx.graph, primals, tangents)
        return tangent, *[None] * (len(primals) - len(tangents))


class _Recorded(_Rules):
    """Defining `setup_context` would cost each call tens of microseconds."""

    @staticmethod
    def forward(
        ctx: Any, function: _core.Function, graph: _core.Graph, *inputs: Tensor
    ) -> Any:
        outputs = backend.forward(function, graph, inputs)
        ctx.function, ctx.graph = function, graph
        ctx.set_materialize_grads(False)
        primals = (*inputs, *outputs[1:])
        needed = function.primals_to_save(ctx.needs_input_grad[2:])
        ctx.save_for_backward(
            *[x if keep else None for x, keep in zip(primals, needed)]
        )
        if forward_ad._current_level >= 0:
            ctx.save_for_forward(*primals)
        return tuple(outputs)


class _Transformed(_Rules):
    """The form that `torch.func` needs."""

    @staticmethod
    def forward(function: _core.Function, graph: _core.Graph, *inputs: Tensor) -> Any:
        return tuple(backend.forward(function, graph, inputs))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.function, ctx.graph, *tensors = inputs
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors, *output[1:])
        ctx.save_for_forward(*tensors, *output[1:])

    @staticmethod
    def vmap(
        info: Any, in_dims: Any, function: Any, graph: Any, *inputs: Tensor
    ) -> Any:
        def run(i: int) -> Any:
            dims = zip(inputs, in_dims[2:], strict=True)
            sample = [x if dim is None else x.select(dim, i) for x, dim in dims]
            return _Transformed.apply(function, graph, *sample)

        outputs = tuple(map(torch.stack, zip(*map(run, range(info.batch_size)))))
        return outputs, (0,) * len(outputs)


backend = TorchBackend()
