"""The softmax over each destination's edges."""

import functools
from typing import Any

from . import _core, _dynamo
from ._dispatch import describe_features, run
from ._graph import Graph, check_graph
from ._registry import backend_of

_function = functools.lru_cache(1024)(_core.softmax)


@_dynamo.opaque
def softmax(graph: Graph, logits: Any, argument: str = "logits") -> Any:
    backend = backend_of(logits, argument)
    function = _function((argument, *describe_features(backend, logits, argument)))
    check_graph(graph)
    return run(backend, function, graph, (logits,))
