"""The softmax over each destination's edges."""

import functools
from typing import Any

from .. import _core
from .._base import tracing
from .._base.registry import backend_of
from .._calls.dispatch import describe_features, run
from .._graph.graph import Graph, check_graph

_function = functools.lru_cache(1024)(_core.softmax)


@tracing.opaque
def softmax(graph: Graph, logits: Any, argument: str = "logits") -> Any:
    backend = backend_of(logits, argument)
    function = _function((argument, *describe_features(backend, logits, argument)))
    check_graph(graph)
    return run(backend, function, graph, (logits,))
