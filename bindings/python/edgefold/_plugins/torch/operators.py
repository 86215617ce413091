"""The two PyTorch operators that stand for all of our calls in a traced program.

A compiler may neither move nor drop an `ordered_call`, which has one output.
"""

import functools
import itertools
import threading
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..interface import Backend, Layout, call_by_name, output_device, run_by_name
from .autograd import Recorded

_library = torch.library.Library("edgefold", "FRAGMENT")
_defining = threading.Lock()


def trace_call(
    backend: Backend,
    name: str,
    sizes: Sequence[int],
    inputs: Sequence[Tensor],
    outputs: Sequence[Layout],
    ordered: bool = False,
) -> Sequence[Tensor]:
    extents = [extent for shape, _ in outputs for extent in shape]
    ranks = [len(shape) for shape, _ in outputs]
    dtypes = " ".join(dtype for _, dtype in outputs)
    with _defining:
        operator = define(backend, ordered)
    results = operator(name, sizes, inputs, extents, ranks, dtypes)
    return [results] if ordered else [*results]


def _layouts(extents: Sequence[int], ranks: Sequence[int], dtypes: str) -> list[Layout]:
    remaining = iter(extents)
    shapes = [tuple(itertools.islice(remaining, rank)) for rank in ranks]
    return list(zip(shapes, dtypes.split(), strict=True))


@functools.cache
def define(backend: Backend, ordered: bool) -> Any:
    """Only on first use, so that eager calls depend on none of this private API."""
    label = "ordered_call" if ordered else "call"
    _library.define(
        f"{label}(str name, SymInt[] sizes, Tensor[] inputs, SymInt[] extents, "
        f"int[] ranks, str dtypes) -> {'Tensor' if ordered else 'Tensor[]'}"
    )
    operator = getattr(torch.ops.edgefold, label).default
    as_returned: Any = (lambda results: results[0]) if ordered else list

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
    if ordered:
        torch.fx.node.has_side_effect(operator)
    # Before PyTorch 2.5, a backward pass could have no effects.
    if ordered and torch.__version__ >= (2, 5):  # type: ignore[operator]
        from torch._higher_order_ops import effects

        effects._register_effectful_op(operator, effects._EffectType.ORDERED)
    return operator
