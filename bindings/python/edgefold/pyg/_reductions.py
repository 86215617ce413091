"""PyG's reductions over an index, as folds.

Each function here stands in for PyG's of the same name. It gets the original, and then
the original's arguments. If it raises Declined, the original runs.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import aggr
from torch_geometric.typing import SparseTensor

from .._ops import message as messages
from . import _adjacency, _break_even, _state
from ._deferred import Deferred
from ._edges import find, unwrapped
from ._layers import let_out_stored
from ._propagation import DESTINATION, SOURCE, Propagation, Value
from ._rules import Rule
from ._rules.operands import on_edges
from ._state import FLOATING, Declined, is_plain

_REDUCERS = {"sum": "sum", "add": "sum", "mean": "mean", "mul": "prod"}
_REDUCERS |= {"max": "max", "amax": "max", "min": "min", "amin": "min"}
_AGGREGATIONS = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MaxAggregation: "max",
    aggr.MinAggregation: "min",
    aggr.MulAggregation: "prod",
    aggr.VarAggregation: "var",
    aggr.StdAggregation: "std",
}
_LEAST_VARIANCE = 1e-5  # PyG takes a smaller one for 0 in a standard deviation.


def _capture() -> Any:
    capture = _state.thread.capture
    return capture if capture is not None and capture.can_defer() else None


def _reduce(
    reducers: list[str], x: Any, index: Any, dim: int, size: Any
) -> list[Tensor]:
    if not isinstance(x, Tensor) or not -x.ndim <= dim < x.ndim:
        raise Declined
    if (capture := _capture()) is not None:
        if type(x) is Deferred and _state.thread.call is not None:
            let_out_stored(_state.thread.call)
        value = x.node if type(x) is Deferred else _plain(capture.route, x, dim)
        results: list[Tensor] = capture.reduce(reducers, value, index, dim, size)
        return results
    is_linear = reducers in (["sum"], ["mean"])
    route, value = _over_index(x, index, dim, size, is_linear)
    return route.fold(reducers, value)


def _plain(route: Propagation, x: Any, dim: int) -> Value:
    """PyTorch is as fast for single numbers, and for edges that are not on axis 0."""
    if not is_plain(x) or x.dtype not in FLOATING or x.ndim < 2 or dim % x.ndim:
        raise Declined
    if x.numel() == 0:
        raise Declined
    return on_edges(route, x)


def _over_index(
    x: Any, index: Any, dim: int, size: Any, is_linear: bool
) -> tuple[Propagation, Value]:
    """For pooling, and other reductions that are not part of a propagation."""
    settings = _state.current_settings()
    if settings is None or not is_plain(x) or not settings.takes(x) or x.ndim < 2:
        raise Declined
    if not is_linear and x.requires_grad and torch.is_grad_enabled():
        least = _break_even.REDUCTION_WITH_GRADIENT
    elif _state.thread.call is not None:  # The index is likely to come again.
        least = _break_even.REDUCTION_IN_A_LAYER
    else:
        least = _break_even.REDUCTION
    if not settings.pays(len(x), x.numel() // max(len(x), 1), least):
        raise Declined
    if (index := unwrapped(index)).shape != x.shape[:1]:
        raise Declined
    route = Propagation(find(index))
    route.set_nodes(SOURCE, 1)
    route.set_nodes(DESTINATION, route.edges.nodes(1) if size is None else int(size))
    return route, _plain(route, x, dim)


def scatter(
    original: Any,
    src: Any,
    index: Any,
    dim: int = 0,
    dim_size: Any = None,
    reduce: str = "sum",
) -> Tensor:
    if reduce not in _REDUCERS:
        raise Declined
    return _reduce([_REDUCERS[reduce]], src, index, dim, dim_size)[0]


def _variance_is_fused(module: Any) -> bool:
    """With `semi_grad`, the gradient is not the variance's."""
    return not getattr(getattr(module, "var_aggr", module), "semi_grad", False)


def variance(
    original: Any,
    self: Any,
    x: Any,
    index: Any = None,
    ptr: Any = None,
    dim_size: Any = None,
    dim: int = -2,
) -> Tensor:
    if not _variance_is_fused(self):
        raise Declined
    return _reduce(["var"], x, index, dim, dim_size)[0]


def several(
    original: Any,
    self: Any,
    x: Any,
    index: Any = None,
    ptr: Any = None,
    dim_size: Any = None,
    dim: int = -2,
) -> Tensor:
    """`MultiAggregation`, with one pass over the edges for all of its aggregations."""
    if not all(type(a) in _AGGREGATIONS and _variance_is_fused(a) for a in self.aggrs):
        raise Declined
    if any(map(_state.has_hooks, self.aggrs)):
        raise Declined
    names = [_AGGREGATIONS[type(a)] for a in self.aggrs]
    outs = _reduce(names, x, index, dim, dim_size)
    least = math.sqrt(_LEAST_VARIANCE)
    combined: Tensor = self.combine(
        [
            torch.nn.functional.threshold(out, least, 0) if name == "std" else out
            for name, out in zip(names, outs)
        ]
    )
    return combined


def _edge_softmax(
    route: Propagation, src: Any, index: Any, ptr: Any, num_nodes: Any, dim: int
) -> Value:
    x = on_edges(route, src, dim % src.ndim)
    if x.axis != dim % x.ndim or x.dtype not in FLOATING:
        raise Declined
    if route.end_of(index) != DESTINATION:
        raise Declined
    if num_nodes is not None:
        route.check_destinations(index, num_nodes)
    return x.like(x.message.edge_softmax())


def softmax(
    original: Any,
    src: Any,
    index: Any = None,
    ptr: Any = None,
    num_nodes: Any = None,
    dim: int = 0,
) -> Tensor:
    if not isinstance(src, Tensor) or not -src.ndim <= dim < src.ndim:
        raise Declined
    if (capture := _capture()) is None:
        route, x = _over_index(src, index, dim, num_nodes, is_linear=False)
        return route.fold(["none"], x.like(x.message.edge_softmax()))[0]
    # `ptr` says no more than `index` does.
    args = src, unwrapped(index), None, num_nodes, dim
    result: Tensor = capture.defer(
        Rule(_edge_softmax), original, args, {}, [src, args[1]]
    )
    return result


def degree(
    original: Any, index: Any, num_nodes: Any = None, dtype: Any = None
) -> Tensor:
    capture = _capture()
    if (
        capture is None
        or num_nodes is None
        or (end := capture.route.end_of(index)) is None
    ):
        raise Declined
    counts: Tensor = capture.route.degrees(end, int(num_nodes))
    return counts.to(dtype or torch.get_default_dtype(), copy=True)


def spmm(original: Any, src: Any, other: Any, reduce: str = "sum") -> Tensor:
    matrix, settings = src, _state.current_settings()
    is_matrix = isinstance(matrix, SparseTensor) or (
        type(matrix) is Tensor and matrix.layout is not torch.strided
    )
    if (
        settings is None
        or not is_matrix
        or reduce not in ("sum", "add", "mean", "max", "min")
    ):
        raise Declined
    if not is_plain(other) or other.ndim != 2 or other.dtype not in FLOATING:
        raise Declined
    if (
        torch._C._is_any_autocast_enabled()
        or other.numel() == 0
        or len(other) != matrix.size(1)
    ):
        raise Declined
    count = _adjacency.count_edges(matrix)
    if not settings.pays(count, other.shape[1], _break_even.SPARSE_PRODUCT):
        raise Declined
    edges, values = _adjacency.edges_of_matrix(matrix, settings)
    message = messages.src(other)
    if values is not None:
        # The gradient of a sparse matrix is PyTorch's to define.
        if values.ndim != 1 or values.requires_grad or values.dtype is not other.dtype:
            raise Declined
        message = message * messages.edge(values)
    route = Propagation(edges)
    route.set_nodes(SOURCE, matrix.size(1))
    route.set_nodes(DESTINATION, matrix.size(0))
    return route.fold([_REDUCERS[reduce]], Value(message, 0, other.dtype, route.count))[
        0
    ]
