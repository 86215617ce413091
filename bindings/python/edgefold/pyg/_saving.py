"""Runs a fold so that what it saves for its gradient is safe from later writes.

PyG saves the gathered rows, so a model may go on to change a layer's input in place, as
in `h += conv(h, edge_index)`, or its output. A fold saves those tensors themselves.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _core
from .._calls.kernel_call import KernelCall
from .._graph.graph import Graph
from .._plugins.torch.backend import backend
from . import _state
from ._state import LayerCall

_ON_NODES = (_core.Axis.SRC, _core.Axis.DST)


def run_fold(
    function: _core.Function, graph: Graph, inputs: Sequence[Tensor]
) -> list[Tensor]:
    kernel = KernelCall(backend, function, graph)
    wanted = [x.requires_grad for x in inputs]
    if not (torch.is_grad_enabled() and any(wanted)):
        return [*backend.apply(kernel, inputs)]

    call, saved = _state.thread.call, kernel.saves(wanted)
    inputs, copies = [*inputs], dict[int, Tensor]()
    for i, x in enumerate(inputs):
        if (
            saved[i]
            and _may_change(x, call)
            and _is_worth_copying(x, function.inputs[i])
        ):
            if id(x) not in copies:
                copies[id(x)] = x.clone()
            inputs[i] = copies[id(x)]
    outs = [*backend.apply(kernel, inputs)]
    # Several results are joined into a new tensor before anyone else has them.
    if len(outs) == 1 and saved[len(inputs)] and not _makes_new_result(call):
        return [outs[0].clone()]
    return outs


def _may_change(x: Tensor, call: LayerCall | None) -> bool:
    """PyG's own layers leave alone the tensors that they make."""
    if call is None or not call.is_trusted:
        return True
    memory = x if x._base is None else x._base
    for given in call.arguments:
        for y in given if type(given) in (tuple, list) else [given]:
            if isinstance(y, Tensor) and (y is memory or y._base is memory):
                return True
    return False


def _is_worth_copying(x: Tensor, spec: Any) -> bool:
    """Wide edge data is too large, and a parameter changes only between steps."""
    if spec.axis is None:
        return not isinstance(x if x._base is None else x._base, torch.nn.Parameter)
    return spec.axis in _ON_NODES or x.numel() == len(x)


def _makes_new_result(call: LayerCall | None) -> bool:
    """Whether the layer is known to go on by adding something to a copy of the result."""
    if call is None or not call.is_trusted:
        return False
    layer = call.layer
    return layer._parameters.get("bias") is not None or bool(
        vars(layer).get("root_weight")
    )
