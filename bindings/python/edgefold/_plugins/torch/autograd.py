"""Hands PyTorch's requests for derivatives and batches to a Call."""

import operator
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..interface import Call
from . import old_vmap

_transforms_active = torch._C._are_functorch_transforms_active
# vmap has no rule for torch.moveaxis.
_SHAPES = SimpleNamespace(
    moveaxis=torch.movedim, reshape=torch.reshape, broadcast_to=torch.broadcast_to
)


def apply(call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    node: Any
    if _transforms_active():
        _refuse_nested_jvp()
        node = _TransformedKernel if call._is_native else _TransformedUser
    elif forward_ad._current_level >= 0 or _records_gradient(inputs):
        node = Recorded
    else:
        return call.evaluate(inputs)
    outputs: Sequence[Tensor] = node.apply(call, *inputs)
    return outputs if len(outputs) == 1 else outputs[: call.num_results]


def record_operator(call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """Like `apply`, from inside an operator. It gives the residuals too."""
    if _transforms_active():
        refuse_transform()
    outputs: Sequence[Tensor] = Recorded.apply(call, *inputs)  # type: ignore[no-untyped-call]
    return outputs


def refuse_transform(*_: Any) -> NoReturn:
    raise NotImplementedError(
        "torch.func cannot transform an exported or traced program that calls edgefold; "
        "use torch.autograd or a loop, or transform the model before exporting it"
    )


def is_transformed() -> bool:
    return bool(_transforms_active() or forward_ad._current_level >= 0)


def is_differentiating(tensors: Sequence[Tensor]) -> bool:
    return _transforms_active() or has_derivative(tensors)


def has_derivative(tensors: Sequence[Tensor]) -> bool:
    return _records_gradient(tensors) or (
        forward_ad._current_level >= 0
        and any(forward_ad.unpack_dual(x).tangent is not None for x in tensors)
    )


def _records_gradient(tensors: Sequence[Tensor]) -> bool:
    for tensor in tensors:
        if tensor.requires_grad:
            return torch.is_grad_enabled()
    return False


def _refuse_nested_jvp() -> None:
    functorch = torch._C._functorch
    keys = [level.key() for level in functorch.get_interpreter_stack()]
    if keys.count(functorch.TransformType.Jvp) > 1:
        raise NotImplementedError(
            "PyTorch gives zeros for forward mode nested in forward mode through an "
            "extension; use reverse mode for one of the two, as torch.func.hessian does"
        )


def _outputs(call: Call, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    outputs = call.forward(inputs)
    if call._is_native:
        return tuple(outputs)
    # PyTorch cannot save an input that is passed through, or give it a new tangent.
    return tuple(
        y.clone() if y._base is not None or any(y is x for x in inputs) else y
        for y in outputs
    )


def _transposed_backward(call: Call, primals: Any, tangents: Any) -> Sequence[Tensor]:
    """A user's Function has no jvp, but its `backward` is linear in the gradient."""
    wanted = [tangent is not None for tangent in tangents]

    def backward(gradient: Tensor) -> list[Tensor]:
        gradients = call.backward(primals, [gradient], wanted)
        kept = [(g, x) for g, x, keep in zip(gradients, primals, wanted) if keep]
        return [torch.zeros_like(x) if g is None else g for g, x in kept]

    push = torch.func.vjp(backward, torch.zeros_like(primals[-1]))[1]
    pushed: Sequence[Tensor] = push([t for t in tangents if t is not None])
    return pushed


class _Rules(torch.autograd.Function):
    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        dense = [
            g if g is None or g.layout is torch.strided else g.to_dense()
            for g in gradients[: ctx.call.num_results]
        ]
        saved, wanted = ctx.saved_tensors, ctx.needs_input_grad[1:]
        if any(map(old_vmap.is_batch, dense)):
            return None, *old_vmap.for_each(
                lambda sample: ctx.call.backward(saved, sample, wanted), dense
            )
        return None, *ctx.call.backward(saved, dense, wanted)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        call, primals = ctx.call, ctx.saved_tensors
        # PyTorch gives `0.5 + x` a float64 tangent if x has no axes.
        tangents = tuple(
            t if t is None else t.to(x.dtype) for t, x in zip(tangents[1:], primals)
        )
        if (pushed := call._jvp(primals, tangents)) is None:
            pushed = _transposed_backward(call, primals, tangents)
        outputs = primals[len(tangents) :]
        filled = [
            torch.zeros_like(y) if t is None else t for t, y in zip(pushed, outputs)
        ]
        return *filled, *[None] * (len(outputs) - len(filled))


def _prepare(ctx: Any, call: Call, outputs: Sequence[Tensor]) -> None:
    ctx.call = call
    ctx.set_materialize_grads(False)
    if len(outputs) > 1:
        ctx.mark_non_differentiable(*outputs[call.num_results :])


class Recorded(_Rules):
    """The usual node. It has no `setup_context`, which costs tens of microseconds."""

    @staticmethod
    def forward(ctx: Any, call: Call, *inputs: Tensor) -> Any:
        outputs = _outputs(call, inputs)
        _prepare(ctx, call, outputs)
        primals = (*inputs, *outputs)
        needed = call.saves(ctx.needs_input_grad[1:])
        ctx.save_for_backward(
            *[x if keep else None for x, keep in zip(primals, needed)]
        )
        if forward_ad._current_level >= 0:
            ctx.save_for_forward(*primals)
        return outputs


class _Transformed(_Rules):
    """The form that `torch.func` needs."""

    @staticmethod
    def forward(call: Call, *inputs: Tensor) -> Any:
        return _outputs(call, inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        call, *tensors = inputs
        _prepare(ctx, call, output)
        primals = (*tensors, *output)
        # Save no more than is needed, so that relu_() and the like can change a result.
        needed = call.saves([x.is_floating_point() for x in tensors])
        ctx.save_for_backward(
            *[x if keep else None for x, keep in zip(primals, needed)]
        )
        ctx.save_for_forward(*primals)


class _TransformedUser(_Transformed):
    generate_vmap_rule = True


class _TransformedKernel(_Transformed):
    @staticmethod
    def vmap(info: Any, in_dims: Any, call: Call, *inputs: Tensor) -> Any:
        def run(call: Call, arrays: Sequence[Tensor]) -> Any:
            return _TransformedKernel.apply(call, *arrays)  # type: ignore[no-untyped-call]

        call, dims = call._with_residuals(), in_dims[1:]
        outputs = call._batched(inputs, dims, info.batch_size, _SHAPES, run)
        if outputs is not None:
            return tuple(outputs), (1,) * len(outputs)
        # If there are no samples, a sample of zeros gives the outputs' shapes.
        picks: list[Any] = [operator.itemgetter(i) for i in range(info.batch_size)]
        leading = [x if d is None else x.movedim(d, 0) for x, d in zip(inputs, dims)]
        samples = [
            run(call, [x if d is None else pick(x) for x, d in zip(leading, dims)])
            for pick in picks or [lambda x: x.new_zeros(x.shape[1:])]
        ]
        stacked = tuple(torch.stack(ys)[: info.batch_size] for ys in zip(*samples))
        return stacked, (0,) * len(stacked)
