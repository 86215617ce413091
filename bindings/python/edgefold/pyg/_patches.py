"""Everything that `enable` changes in PyG."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

import torch
import torch_geometric
from torch_geometric.nn import MessagePassing

from . import (
    _degree_scalers,
    _layers,
    _loops,
    _reductions,
    _relational,
    _sampling,
    _state,
)
from ._compiling import skipped, under_dynamo
from ._diversion import Attribute, Diversion, Patches, bypass

_STAND_INS: dict[str, Callable[..., Any]] = {
    "nn.MessagePassing.aggregate": _layers.aggregate,
    "utils.scatter": _reductions.scatter,
    "utils.softmax": _reductions.softmax,
    "utils.degree": _reductions.degree,
    "utils.spmm": _reductions.spmm,
    "nn.aggr.VarAggregation.forward": _reductions.variance,
    "nn.aggr.MultiAggregation.forward": _reductions.several,
    "utils.remove_self_loops": _loops.remove_self_loops,
    "utils.add_self_loops": _loops.add_self_loops,
    "utils.add_remaining_self_loops": _loops.add_remaining_self_loops,
    "nn.conv.gcn_conv.gcn_norm": _loops.gcn_norm,
    "nn.conv.RGCNConv.forward": _relational.forward,
    "nn.conv.FastRGCNConv.forward": _relational.forward,
    "sampler.NeighborSampler._sample": _sampling.sample,
}
# These call the layer's own code, whose operations a Capture must go on seeing.
_WRAPPERS: dict[str, Callable[..., Any]] = {
    "nn.conv.PNAConv.forward": _degree_scalers.forward,
    "nn.aggr.DegreeScalerAggregation.forward": _degree_scalers.aggregate,
}
_STAND_INS |= _WRAPPERS


def _standing_in(stand_in: Callable[..., Any]) -> Callable[[Any], Any]:
    is_seen = stand_in in _WRAPPERS.values()
    modes: Any = contextlib.nullcontext if is_seen else torch._C.DisableTorchFunction

    def make_handler(original: Any) -> Any:
        def handler(*args: Any, **kwargs: Any) -> Any:
            if not _state.transform():
                try:
                    with modes():
                        return stand_in(original, *args, **kwargs)
                except _state.Declined:
                    pass
            return original(*args, **kwargs)

        return handler

    return make_handler


def _diversions() -> list[Diversion]:
    """Leaves out a function that this version of PyG lacks, or gives other parameters."""
    found = []
    for path, stand_in in _STAND_INS.items():
        function: Any = torch_geometric
        for name in path.split("."):
            function = getattr(function, name, None)
        if Diversion.can_divert(function):
            ours, theirs = (
                inspect.signature(f).parameters for f in (stand_in, function)
            )
            if list(ours)[1:] == list(theirs):
                found.append(Diversion(function, _standing_in(stand_in)))
    return found


class _Layers:
    """Diverts `propagate` and `edge_updater`, which PyG generates anew for each class."""

    _METHODS = tuple(
        kind + name
        for kind in ("", "_orig_", "_jinja_")
        for name in ("propagate", "edge_updater")
    )

    def __init__(self) -> None:
        self._diversions: dict[Any, Diversion] = {}
        generate = getattr(MessagePassing, "_set_jittable_templates", None)
        if Diversion.can_divert(generate):
            self._diversions[generate] = Diversion(generate, self._after_generating)

    def apply(self) -> None:
        waiting = [MessagePassing]
        while waiting:
            waiting += (cls := waiting.pop()).__subclasses__()
            self._add(cls)
        for diversion in list(self._diversions.values()):
            diversion.apply()

    def undo(self) -> None:
        for diversion in list(self._diversions.values()):
            diversion.undo()

    def _add(self, cls: type) -> list[Diversion]:
        added = []
        for function in map(vars(cls).get, self._METHODS):
            # A user's own propagate is left alone. It may call PyG's.
            if (
                Diversion.can_divert(function)
                and _is_pygs(function)
                and function not in self._diversions
            ):
                added.append(Diversion(function, _layers.capturing))
                self._diversions[function] = added[-1]
        return added

    def _after_generating(self, generate: Any) -> Any:
        def handler(layer: Any, *args: Any, **kwargs: Any) -> None:
            generate(layer, *args, **kwargs)
            with patches.lock:
                for diversion in self._add(type(layer)):
                    if patches.is_held():
                        diversion.apply()

        return handler


def _is_pygs(function: Any) -> bool:
    module: str = function.__module__
    return module == MessagePassing.__module__ or module.endswith(
        f"_{function.__name__}"
    )


@skipped
def _call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Stands in for `MessagePassing.__call__`."""
    next_call = super(MessagePassing, self).__call__
    if under_dynamo():
        return next_call(*args, **kwargs)
    call, before = _layers.begin_call(self, (*args, *kwargs.values())), bypass.is_on
    # On a small graph, even deciding again in each of PyG's functions would be felt.
    bypass.is_on = call is None
    try:
        if call is None:
            return next_call(*args, **kwargs)
        # Another thread must not undo the patches in the middle of the call.
        patches.hold(call)
        try:
            return _layers.run_call(call, next_call, args, kwargs)
        finally:
            patches.release(call)
    finally:
        bypass.is_on = before


def _calls() -> list[Attribute]:
    is_inherited = "__call__" not in vars(MessagePassing)
    return [Attribute(MessagePassing, "__call__", _call)] if is_inherited else []


patches = Patches(_Layers(), *_calls(), *_diversions())
