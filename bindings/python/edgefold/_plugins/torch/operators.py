"""The two PyTorch operators that stand for all of our calls in a traced program.

A compiler may neither move nor drop an `ordered_call`, which has one output.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..interface import Backend, Layout, call_by_name, output_device, run_by_name
from .autograd import Recorded

_library = torch.library.Library("edgefold", "DEF")
_ARGUMENTS = "str name, SymInt[] sizes, Tensor[] inputs, SymInt[] extents, int[] ranks, str dtypes"
_library.define(f"call({_ARGUMENTS}) -> Tensor[]")
_library.define(f"ordered_call({_ARGUMENTS}) -> Tensor")
_call = torch.ops.edgefold.call.default
_ordered_call = torch.ops.edgefold.ordered_call.default

torch.fx.node.has_side_effect(_ordered_call)
# Before PyTorch 2.5, a backward pass could have no effects.
if torch.__version__ >= (2, 5):  # type: ignore[operator]
    from torch._higher_order_ops import effects

    effects._register_effectful_op(_ordered_call, effects._EffectType.ORDERED)


def trace_call(
    name: str,
    sizes: Sequence[int],
    inputs: Sequence[Tensor],
    outputs: Sequence[Layout],
    ordered: bool = False,
) -> Sequence[Tensor]:
    extents = [extent for shape, _ in outputs for extent in shape]
    ranks = [len(shape) for shape, _ in outputs]
    arguments = name, sizes, inputs, extents, ranks, " ".join(t for _, t in outputs)
    return [_ordered_call(*arguments)] if ordered else _call(*arguments)


def _layouts(extents: Sequence[int], ranks: Sequence[int], dtypes: str) -> list[Layout]:
    remaining = iter(extents)
    shapes = [tuple(itertools.islice(remaining, rank)) for rank in ranks]
    return list(zip(shapes, dtypes.split(), strict=True))


def implement(backend: Backend) -> None:
    _implement(backend, "call", _call, list)
    _implement(backend, "ordered_call", _ordered_call, lambda results: results[0])


def _implement(backend: Backend, label: str, operator: Any, as_returned: Any) -> None:
    def run(name: str, sizes: Any, inputs: Any, *outputs: Any) -> Any:
        return as_returned(
            run_by_name(backend, name, sizes, inputs, _layouts(*outputs))
        )

    def fake(name: str, sizes: Any, inputs: Any, *outputs: Any) -> Any:
        device = output_device(backend, name, sizes, inputs)
        return as_returned([backend.empty(*x, device) for x in _layouts(*outputs)])

    def record(name: str, sizes: Any, inputs: Any, *outputs: Any) -> Any:
        """Keeps a program differentiable that was traced without its backward pass."""
        if not (torch.is_grad_enabled() and any(x.requires_grad for x in inputs)):
            with torch._C._AutoDispatchBelowAutograd():
                return operator(name, sizes, inputs, *outputs)
        call = call_by_name(backend, name, sizes, inputs[0])._traced()
        recorded = Recorded.apply(call, *inputs[1:])  # type: ignore[no-untyped-call]
        return as_returned(recorded[: len(_layouts(*outputs))])

    _library.impl(label, run, "CPU")
    _library.impl(label, run, "CUDA")
    _library.impl(label, record, "Autograd")
    # Unlike a kernel for the meta device, a fake one sees its tensors' claimed device.
    register = (
        getattr(torch.library, "register_fake", None) or torch.library.impl_abstract
    )
    register(f"edgefold::{label}", fake, lib=_library)
