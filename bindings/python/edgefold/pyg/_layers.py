"""The calls of a layer, and the Capture around each `propagate` and `edge_updater`."""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any

import torch
import torch_geometric
from torch import Tensor
from torch.nn.modules import module as modules
from torch_geometric.nn import GATConv, GATv2Conv

from . import _adjacency, _break_even, _state
from ._capture import Capture
from ._deferred import tensors_in
from ._recipes import Situation
from ._state import Declined, LayerCall

_EDGE_HOOKS = [
    f"_{stage}_forward_{when}hooks"
    for stage in ("message", "aggregate", "edge_update")
    for when in ("pre_", "")
]
_UNTRUSTED_IF_SET = [
    *(
        "forward",
        "propagate",
        "message",
        "aggregate",
        "update",
        "edge_update",
        "cached",
    ),
    "_forward_pre_hooks",  # One may ask for the attention weights.
    *("_propagate_forward_pre_hooks", "_propagate_forward_hooks", *_EDGE_HOOKS),
]
# The guess from each layer's first call.
_least_edges: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_PYG_LAYERS = "torch_geometric.nn.conv."
# The layers of a later PyG have not been read, and are treated as a user's own.
_IS_KNOWN = [int(x) for x in torch_geometric.__version__.split(".")[:2]] <= [2, 8]


def begin_call(layer: Any, arguments: Any, is_whole: bool = True) -> LayerCall | None:
    """None if all of the call is left to PyG. A bare `propagate` is not a whole call."""
    if (settings := _state.current_settings()) is None:
        return None
    if (capture := _state.thread.capture) is not None:
        capture.stop("a layer inside the message")
    if (least := settings.min_edges) is None and (
        least := _least_edges.get(layer)
    ) is None:
        is_own = type(layer).__module__.startswith(_PYG_LAYERS)
        least = _least_edges[layer] = _break_even.least_edges(layer, arguments, is_own)
    most = None
    for x in arguments:
        if type(x) is Tensor and x.dtype is torch.int64 and len(shape := x.shape) == 2:
            most = max(most or 0, shape[1]) if shape[0] == 2 else most
    if most is not None and most < least:
        return None
    return LayerCall(
        layer, arguments, settings, least, is_whole and _is_trusted(layer, arguments)
    )


def run_call(
    call: LayerCall, function: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    thread = _state.thread
    outer, thread.call = thread.call, call
    try:
        if thread.open_row is None:
            result = function(*args, **kwargs)
        else:
            with thread.open_row(call.layer) as call.row:
                result = function(*args, **kwargs)
        _finish(call)
        return result
    finally:
        thread.call = outer


def _finish(call: LayerCall) -> None:
    if (capture := call.capture) is not None:
        call.capture = None
        capture.let_out(capture.pending())


def _is_trusted(layer: Any, arguments: Any) -> bool:
    cls = type(layer)
    return (
        _IS_KNOWN
        and cls.__module__.startswith(_PYG_LAYERS)
        and cls.forward.__module__.startswith(_PYG_LAYERS)
        and not any(map(vars(layer).get, _UNTRUSTED_IF_SET))
        and not modules._global_forward_pre_hooks
        # It is return_attention_weights. Before PyG 2.8, False returns them too.
        and not {bool, int} & set(map(type, arguments))
    )


class _Postponed:
    """A call of `edge_updater`. GAT only hands its result to `propagate`."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)


def capturing(original: Callable[..., Any]) -> Callable[..., Any]:
    """Makes the handler of a `propagate` or an `edge_updater`."""
    is_updater = original.__name__ == "edge_updater"

    def handler(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = _state.thread.call
        if call is not None and call.layer is layer:
            if is_updater and call.is_trusted and _takes_postponed(type(layer)):
                return _Postponed(original, (layer, *args), kwargs)
            return _propagate(original, call, args, kwargs)
        if (
            call := begin_call(layer, (*args, *kwargs.values()), is_whole=False)
        ) is None:
            return original(layer, *args, **kwargs)
        return run_call(call, handler, (layer, *args), kwargs)

    return handler


def _takes_postponed(cls: Any) -> bool:
    return cls in (GATConv, GATv2Conv) and cls.propagate is cls._jinja_propagate


def _propagate(original: Any, call: LayerCall, args: Any, kwargs: Any) -> Any:
    if (outer := _state.thread.capture) is not None:
        outer.stop("a propagation inside the message")
    _finish(call)
    adjacency, situation = args[0], None
    try:
        with torch._C.DisableTorchFunction():
            if not _is_taken(call, adjacency):
                raise Declined("")
            if situation := _situation(call, args, kwargs):
                with contextlib.suppress(Declined):
                    return situation.replay(
                        _adjacency.edges_of_index(adjacency, call.settings)
                    )
            _check_modules(call.layer)
            route = _adjacency.propagation(adjacency, call.layer.flow, call.settings)
    except Declined as reason:
        if call.row is not None and str(reason):
            call.row.note_left(str(reason))
        route = None
    if route is None:
        return _run(original, call.layer, args, kwargs)

    route.folds = [] if situation else None
    capture = call.capture = Capture(route, call.row)
    with capture.watching():
        result = _run(original, call.layer, args, kwargs)
    # Some of PyG's layers keep their attention weights there until the call ends.
    kept = vars(call.layer).get("_alpha") if call.is_trusted else None
    capture.let_out([x for x in capture.pending() if x is not kept])
    if situation:
        with contextlib.suppress(Declined):
            situation.learn(route, result)
    route.folds = None
    return result


def _run(original: Any, layer: Any, args: Any, kwargs: Any) -> Any:
    def given(x: Any) -> Any:
        return x.run() if type(x) is _Postponed else x

    return original(
        layer, *map(given, args), **{k: given(x) for k, x in kwargs.items()}
    )


def _is_taken(call: LayerCall, adjacency: Any) -> bool:
    """False if there are no edges. Otherwise it is True, or raises with the reason."""
    if cause := _state.transform():
        raise Declined(f"left to PyG inside {cause}")
    count = _adjacency.count_edges(adjacency)
    if count and count < call.least_edges:
        raise Declined("left to PyG, as the graph is small")
    return count > 0


def _situation(call: LayerCall, args: Any, kwargs: Any) -> Situation | None:
    """None if this propagation must be captured, and cannot be learnt from."""
    if not call.is_trusted or call.row or kwargs or not _state.is_plain(args[0]):
        return None
    if torch._C._is_any_autocast_enabled() or _state.has_hooks(call.layer):
        return None
    # A postponed call has the layer and the same edge_index before its own arguments.
    arguments = [x.args[2:] if type(x) is _Postponed else x for x in args[1:]]
    try:
        return Situation(call.layer, arguments, args[0].shape[1])
    except Declined:
        return None


def _check_modules(layer: Any) -> None:
    """A hook may keep what it is shown, and later ask for the gradient of that."""
    fields = vars(layer)
    for hooks in _EDGE_HOOKS:
        if fields.get(hooks):
            raise Declined(f"left to PyG, as the layer has {hooks[1:]}")
    for module in list(layer.modules())[1:]:
        name = type(module).__name__
        if module._forward_hooks or modules._global_forward_hooks:
            raise Declined(f"left to PyG, as its {name} has a forward hook")
        if module._compiled_call_impl is not None or "_orig_mod" in module._modules:
            raise Declined(f"left to PyG, as its {name} is compiled")


def aggregate(
    original: Any,
    self: Any,
    inputs: Any,
    index: Any,
    ptr: Any = None,
    dim_size: Any = None,
) -> Tensor:
    """Comes before `MessagePassing.aggregate`, to build what `message` has kept.

    The reduction then reads those tensors, so they get a gradient as in PyG. Any that
    is still in use has been kept, except for the message and its arguments.
    """
    call, capture = _state.thread.call, _state.thread.capture
    if (
        call is not None
        and capture is not None
        and not (call.is_trusted and _has_attention(self))
    ):
        kept = [
            x
            for x in capture.pending()
            if x is not inputs and id(x) not in capture.gathered
        ]
        capture.let_out([x for x in kept if x.requires_grad])
    raise Declined


def _has_attention(layer: Any) -> bool:
    """Whether one of PyG's own layers holds on to its weights only until it returns."""
    return "_alpha" in vars(layer) or _takes_postponed(type(layer))


def let_out_stored(call: LayerCall) -> None:
    """Likewise for a layer with an `aggregate` of its own, and for the message itself."""
    if not call.is_trusted:
        stored: list[Tensor] = tensors_in(vars(call.layer).values())
        call.capture.let_out([x for x in stored if x.requires_grad])
