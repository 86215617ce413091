"""Runs an op again in one native call, if that needs no more than the kernel."""

from collections.abc import Hashable, Sequence
from typing import Any

from .. import _core
from .._base.registry import backends_by_type
from .._graph.graph import Graph

_known: dict[Hashable, _core.KnownFunctions] = {}


def remember(op: Hashable, function: _core.Function) -> None:
    """`op` names all that chose the Function, apart from its inputs' shapes and types."""
    (_known.get(op) or _known.setdefault(op, _core.KnownFunctions())).add(function)


def run_again(op: Hashable, graph: Any, inputs: Sequence[Any]) -> Any:
    """The result, or None. It leaves every check and every error to the usual way."""
    if type(graph) is not Graph or graph._native is None or graph._sizes.gpu:
        return None
    try:
        known, backend = _known.get(op), backends_by_type.get(type(inputs[0]))
    except TypeError:  # A name is not even hashable.
        return None
    if known and backend and (exported := backend._export_unrecorded(inputs)):
        return known.run(graph._native, exported, backend._adopt_capsule)
    return None
