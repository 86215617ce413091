"""The three PyTorch operators that stand for all of our calls in a traced program.

They exist as soon as PyTorch is imported, since a program may be loaded before any op
has run. Exported programs store their names and arguments, so those cannot change.
A compiler may neither move nor drop an `ordered_call`, which has one output. A
`waiting_call` makes the host wait for a GPU, so it must stay out of CUDA graphs.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..interface import (
    Layout,
    backend_of,
    call_by_name,
    output_device,
    run_by_name,
    waits_for_gpu,
)
from . import autograd

_library = torch.library.Library("edgefold", "FRAGMENT")
is_exporting = getattr(torch.compiler, "is_exporting", lambda: False)


def trace_call(
    name: str,
    sizes: Sequence[int],
    inputs: Sequence[Tensor],
    outputs: Sequence[Layout],
    ordered: bool = False,
) -> Sequence[Tensor]:
    extents = [extent for shape, _ in outputs for extent in shape]
    if torch._C._is_tracing():  # torch.jit.trace gives each size as a tensor.
        sizes, extents = [*map(int, sizes)], [*map(int, extents)]
    ranks = [len(shape) for shape, _ in outputs]
    dtypes = " ".join(dtype for _, dtype in outputs)
    if ordered:
        _declare_effect()
        return [_ordered_call(name, sizes, inputs, extents, ranks, dtypes)]
    call = _waiting_call if _waits(name, sizes, inputs) else _call
    return [*call(name, sizes, inputs, extents, ranks, dtypes)]


def _waits(name: str, sizes: Sequence[int], inputs: Sequence[Tensor]) -> bool:
    # The last size is the GPU of the graph that the op makes, or else reads.
    is_on_gpu = sizes[-1] > 0 or any(x.is_cuda for x in inputs)
    return is_on_gpu and waits_for_gpu(name)


def _layouts(extents: Sequence[int], ranks: Sequence[int], dtypes: str) -> list[Layout]:
    remaining = iter(extents)
    shapes = [tuple(itertools.islice(remaining, rank)) for rank in ranks]
    return list(zip(shapes, dtypes.split(), strict=True))


def _define(label: str, returns: str, can_be_captured: bool) -> Any:
    unsafe = getattr(torch.Tag, "cudagraph_unsafe", None)  # PyTorch 2.8 added it.
    _library.define(
        f"{label}(str name, SymInt[] sizes, Tensor[] inputs, SymInt[] extents, "
        f"int[] ranks, str dtypes) -> {returns}",
        tags=() if can_be_captured or unsafe is None else (unsafe,),
    )
    operator = getattr(torch.ops.edgefold, label).default
    as_returned: Any = (lambda results: results[0]) if returns == "Tensor" else list

    def run(name: str, sizes: Any, inputs: Any, *outputs: Any) -> Any:
        backend = backend_of(inputs[0], "graph")
        return as_returned(
            run_by_name(backend, name, sizes, inputs, _layouts(*outputs))
        )

    def fake(name: str, sizes: Any, inputs: Any, *outputs: Any) -> Any:
        backend = backend_of(inputs[0], "graph")
        device = output_device(backend, name, sizes, inputs)
        if any(x.is_meta for x in inputs):
            device = "meta"
        return as_returned([backend.empty(*x, device) for x in _layouts(*outputs)])

    def record(name: str, sizes: Any, inputs: Any, *outputs: Any) -> Any:
        """Keeps a program differentiable that was traced without its backward pass."""
        if not autograd.has_derivative(inputs):
            with torch._C._AutoDispatchBelowAutograd():
                return operator(name, sizes, inputs, *outputs)
        call = call_by_name(backend_of(inputs[0], "graph"), name, sizes, inputs[0])
        recorded = autograd.record_operator(call._traced(), inputs[1:])
        return as_returned(recorded[: len(_layouts(*outputs))])

    _library.impl(label, run, "CPU")
    _library.impl(label, run, "CUDA")
    _library.impl(label, record, "Autograd")
    _library.impl(label, autograd.refuse_transform, "FuncTorchBatched")
    # Unlike a kernel for the meta device, a fake one sees its tensors' claimed device.
    register = (
        getattr(torch.library, "register_fake", None) or torch.library.impl_abstract
    )
    register(f"edgefold::{label}", fake, lib=_library)
    return operator


_call = _define("call", "Tensor[]", can_be_captured=True)
_waiting_call = _define("waiting_call", "Tensor[]", can_be_captured=False)
_ordered_call = _define("ordered_call", "Tensor", can_be_captured=False)


@functools.cache
def _declare_effect() -> None:
    """Only on first use, so that nothing else depends on this private API."""
    torch.fx.node.has_side_effect(_ordered_call)
    # Before PyTorch 2.5, a backward pass could have no effects.
    if torch.__version__ >= (2, 5):  # type: ignore[operator]
        from torch._higher_order_ops import effects

        effects._register_effectful_op(_ordered_call, effects._EffectType.ORDERED)
