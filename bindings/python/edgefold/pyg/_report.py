"""`explain`: which calls of a model's layers were fused, and what stopped the others."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from . import _state
from ._barriers import barriers
from ._compiling import skipped, under_dynamo
from ._deferred import Node, tensors_in
from ._propagation import Value
from ._rules.table import spellings

# A tensor with fewer numbers than this for each edge, and fewer than the message has,
# holds scores, distances or the like. It does not count as edges x width.
_NARROW = 16
_GATHERS = (Tensor.__getitem__, *spellings("index_select"))


class Row(NamedTuple):
    """One call of a layer."""

    layer: str  # Its name in the model.
    fused: bool  # Whether it built no array of edges x width.
    reason: str | None  # If it did, the operation that forced it.


class Report(Sequence[Row]):
    """A Row for each call of a layer, in the order of the calls. It prints as a table."""

    def __init__(self, rows: list[Row], classes: list[str]) -> None:
        self._rows, self._classes = rows, classes

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __repr__(self) -> str:
        if not self._rows:
            return "No MessagePassing layer was called outside compiled code."
        lines = [("layer", "class", "fused", "reason")] + [
            (row.layer, name, "yes" if row.fused else "no", row.reason or "")
            for row, name in zip(self._rows, self._classes)
        ]
        widths = [max(map(len, column)) for column in zip(*lines)]
        return "\n".join("  ".join(map(str.ljust, x, widths)).rstrip() for x in lines)


class _OpenRow(TorchFunctionMode):
    """Collects what one call builds. As a mode, it sees the layer's `forward` too."""

    def __init__(self, layer: Any) -> None:
        self.layer = layer
        self._cause = ""
        self._built: list[tuple[float, str]] = []  # Widths, and what forced each.
        self._widest_message = 0

    @skipped
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if under_dynamo():
            return result
        call, tensors = _state.thread.call, tensors_in(args)
        is_own = call is not None and call.row is self and _state.thread.capture is None
        if is_own and function in _GATHERS and len(tensors) == 2:
            x, index = tensors
            is_end = index._base is not None and index._base.shape == (2, *index.shape)
            if is_end and x.is_floating_point():
                width = result.numel() // max(index.numel(), 1)
                self._built.append((width, "a gather outside propagate"))
        return result

    def blame(self, cause: Any, detail: str | None = None) -> None:
        """Whatever is built from now on is built for `cause`, a function or a phrase."""
        name = getattr(cause, "__name__", str(cause))
        if name == "__get__":  # A property.
            name = cause.__self__.__name__
        self._cause = f"{name}: {detail}" if detail else name

    def note_built(self, node: Node) -> None:
        if node.base is None and node.message._op != "edge_softmax":
            self._built.append((math.prod(node.message.shape), self._cause))

    def note_result(self, result: Any, operands: list[Tensor], edges: int) -> None:
        """An operation on plain tensors may make edge data too."""
        for x in tensors_in([result]):
            if (
                not _state.is_plain(x)
                or not x.is_floating_point()
                or x._base is not None
            ):
                continue
            if x.shape[:1] == (edges,) and not any(x is y for y in operands):
                self._built.append((math.prod(x.shape[1:]), self._cause))

    def note_reduced(self, value: Value) -> None:
        self._widest_message = max(self._widest_message, math.prod(value.message.shape))

    def note_left(self, reason: str) -> None:
        self._built.append((math.inf, reason))

    def reason(self) -> str | None:
        wide = max(2, min(_NARROW, self._widest_message))
        return next((cause for width, cause in self._built if width >= wide), None)


def observe(model: Callable[..., Any], args: Any, kwargs: Any) -> Report:
    calls: list[_OpenRow] = []

    def open_row(layer: Any) -> _OpenRow:
        calls.append(_OpenRow(layer))
        return calls[-1]

    outer, _state.thread.open_row = _state.thread.open_row, open_row
    try:
        with barriers.held():
            model(*args, **kwargs)
    finally:
        _state.thread.open_row = outer
    owner = getattr(model, "__self__", model)  # It may be a model's method.
    modules = owner.named_modules() if isinstance(owner, torch.nn.Module) else []
    names = {id(module): name for name, module in modules}
    classes = [type(call.layer).__name__ for call in calls]
    reasons = [call.reason() for call in calls]
    rows = [
        Row(names.get(id(call.layer)) or name, reason is None, reason)
        for call, name, reason in zip(calls, classes, reasons)
    ]
    return Report(rows, classes)
