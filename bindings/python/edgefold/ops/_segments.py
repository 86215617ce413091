"""Runs of consecutive rows, as the edges of a graph with a destination for each run."""

import functools
from typing import Any

from .. import _core
from .._base import tracing
from .._base.devices import device_number
from .._base.registry import backend_of
from .._calls.dispatch import describe_features
from .._graph.graph import Graph, make_graph
from .._graph.sizes import GraphSizes, Ids
from .._ops.softmax import softmax
from ._messages import REDUCERS, check_choice, copy

_from_segments = functools.cache(_core.GraphOp.from_segments)


@tracing.opaque
def segment_reduce(seglen: Any, value: Any, reducer: str = "sum") -> Any:
    """Reduces each segment of `value`'s rows to one row, which is 0 if it is empty.

    Args:
        seglen: The number of rows in each segment, in order. The sum is `len(value)`.
        value: A floating array.
        reducer: "sum", "mean", "max" or "min".
    """
    check_choice("reducer", reducer, REDUCERS)
    return copy(segment_graph(seglen, value), reducer, "e", value, "value")


@tracing.opaque
def segment_softmax(seglen: Any, value: Any) -> Any:
    """The softmax along axis 0 of each segment, as in `segment_reduce`, of `value`."""
    return softmax(segment_graph(seglen, value), value, "value")


def segment_graph(
    seglen: Any, value: Any, names: tuple[str, str] = ("seglen", "value")
) -> Graph:
    """`names` are the caller's for the first two arguments."""
    backend = backend_of(value, names[1])
    describe_features(backend, value, names[1])  # Checks that it has rows.
    ids = Ids(None, value.shape[:1], **{names[0]: seglen})
    gpu = device_number(backend.device(value))
    sizes = GraphSizes(1, ids.length(0), value.shape[0], gpu=gpu)
    return make_graph(_from_segments(*names), None, ids, sizes)[0]
