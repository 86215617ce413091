"""The calls of a layer, and the Capture around each `propagate` and `edge_updater`."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.modules.module import _global_forward_hooks

from . import _adjacency, _state
from ._capture import Capture
from ._deferred import Deferred, tensors_in
from ._state import Declined, LayerCall

_EDGE_HOOKS = [
    f"_{stage}_forward_{when}hooks"
    for stage in ("message", "aggregate", "edge_update")
    for when in ("pre_", "")
]
_PROPAGATE_HOOKS = ["_propagate_forward_pre_hooks", "_propagate_forward_hooks"]
_METHODS = {"forward", "message", "aggregate", "update", "edge_update"}


@contextlib.contextmanager
def calling(
    layer: Any, settings: _state.Settings, arguments: Any
) -> Iterator[LayerCall]:
    thread = _state.thread
    if thread.capture is not None:
        thread.capture.stop("a layer inside the message")
    call = LayerCall(layer, settings, _width(layer, arguments))
    if thread.open_row is not None:
        call.row = thread.open_row(layer)
    outer, thread.call = thread.call, call
    try:
        with call.row or contextlib.nullcontext():
            yield call
        _finish(call)
    finally:
        thread.call = outer


def _finish(call: LayerCall) -> None:
    if (capture := call.capture) is not None:
        call.capture = None
        capture.let_out(capture.pending(), "a tensor that the layer keeps")


def _width(layer: Any, arguments: Any) -> int:
    """Guesses how wide the messages are, from the layer's size or else its inputs'."""
    fields = vars(layer)
    channels, heads = fields.get("out_channels"), fields.get("heads", 1)
    if isinstance(channels, int) and isinstance(heads, int):
        return channels * heads
    features = [x for x in tensors_in(arguments) if x.is_floating_point()]
    return max([math.prod(x.shape[1:]) for x in features], default=1)


def call_layer(
    next_call: Callable[..., Any], layer: Any, args: Any, kwargs: Any
) -> Any:
    """Stands in for `MessagePassing.__call__`."""
    if (settings := _state.current_settings()) is None:
        return next_call(*args, **kwargs)
    arguments = (*args, *kwargs.values())
    with calling(layer, settings, arguments) as call:
        call.is_trusted = _is_trusted(layer, arguments, kwargs)
        return next_call(*args, **kwargs)


def _is_trusted(layer: Any, arguments: Any, kwargs: Any) -> bool:
    fields = vars(layer)
    return (
        type(layer).__module__.startswith("torch_geometric.nn.conv.")
        and _METHODS.isdisjoint(fields)
        and not fields.get("cached")
        and not any(fields.get(hooks) for hooks in _PROPAGATE_HOOKS + _EDGE_HOOKS)
        # Before PyG 2.8, return_attention_weights=False returns the weights too.
        and kwargs.get("return_attention_weights") is None
        and not any(isinstance(x, bool) for x in arguments)
    )


def capturing(original: Callable[..., Any]) -> Callable[..., Any]:
    """Makes the handler of a `propagate` or an `edge_updater`."""

    def handler(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        call, settings = _state.thread.call, _state.current_settings()
        if settings is None:
            return original(layer, *args, **kwargs)
        if call is not None and call.layer is layer:
            return _propagate(original, call, args, kwargs)
        with calling(layer, settings, (*args, *kwargs.values())) as call:
            return _propagate(original, call, args, kwargs)

    return handler


def _propagate(original: Any, call: LayerCall, args: Any, kwargs: Any) -> Any:
    if (outer := _state.thread.capture) is not None:
        outer.stop("a propagation inside the message")
    try:
        with torch._C.DisableTorchFunction():
            capture = _capture_for(call, args, kwargs)
    except Declined as reason:
        if call.row is not None:
            call.row.note_left(str(reason))
        capture = None
    if capture is None:
        _finish(call)
        return original(call.layer, *args, **kwargs)

    with capture.watching():
        result = original(call.layer, *args, **kwargs)
    # GAT hands its weights from edge_updater to propagate, and others keep them in
    # `_alpha` until the call ends.
    kept = (result, vars(call.layer).get("_alpha")) if call.is_trusted else ()
    loose = [x for x in capture.pending() if not any(x is y for y in kept)]
    capture.let_out(loose, "a tensor that the layer keeps")
    return result


def _capture_for(call: LayerCall, args: Any, kwargs: Any) -> Capture | None:
    adjacency = args[0] if args else kwargs.get("edge_index")
    if call.is_trusted and call.capture and call.capture.route.given is adjacency:
        reused: Capture = call.capture
        return reused
    _finish(call)
    if cause := _state.transform():
        raise Declined(f"left to PyG inside {cause}")
    count = _adjacency.count_edges(adjacency)
    if count == 0:
        return None
    if not call.settings.pays(count, call.width):
        raise Declined("left to PyG, as the graph is small")
    _check_modules(call.layer)
    route = _adjacency.propagation(adjacency, call.layer.flow, call.settings)
    capture = call.capture = Capture(route, call.row)
    return capture


def _check_modules(layer: Any) -> None:
    """A hook may keep what it is shown, and later ask for the gradient of that."""
    fields = vars(layer)
    for hooks in _EDGE_HOOKS:
        if fields.get(hooks):
            raise Declined(f"left to PyG, as the layer has {hooks[1:]}")
    for module in list(layer.modules())[1:]:
        name = type(module).__name__
        if module._forward_hooks or _global_forward_hooks:
            raise Declined(f"left to PyG, as its {name} has a forward hook")
        if module._compiled_call_impl is not None or "_orig_mod" in module._modules:
            raise Declined(f"left to PyG, as its {name} is compiled")


def let_out_stored(call: LayerCall) -> None:
    """Before a reduction, builds what the layer has stored, so that it has a gradient."""
    if not call.is_trusted:
        stored = [x for x in vars(call.layer).values() if type(x) in (Deferred, list)]
        recorded = [x for x in tensors_in(stored) if x.requires_grad]
        call.capture.let_out(recorded, "a tensor that the layer keeps")
