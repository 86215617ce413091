"""A layer on a partition among two ranks, against the whole graph on one."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import edgefold as ef
from edgefold import mpi

from .communities import COMMUNITY_NODES, edges_into
from .timing import median_seconds

# Each op, and the features of its operands, which are all on nodes.
_LAYERS: dict[str, tuple[Callable[..., Any], list[tuple[int, ...]]]] = {
    "copy_u_sum": (ef.ops.copy_u_sum, [(64,)]),
    "copy_u_max": (ef.ops.copy_u_max, [(64,)]),
    "gat_attention": (ef.gat_attention, [(8,), (8,), (8, 8)]),
}


def _forward_and_backward(
    op: Callable[..., Any], graph: ef.Graph, operands: Sequence[Any]
) -> list[Any]:
    out, pullback = ef.vjp(op, graph, *operands)
    return [out, *pullback(out)]


def _on_rank_0(call: Callable[[], object]) -> None:
    if mpi.rank() == 0:
        call()


def _aligned(values: Any) -> Any:
    """Aligns an array as a framework would. NumPy's rows straddle cache lines."""
    array = np.asarray(ef.empty(values.shape, "float32"))
    array[...] = values
    return array


def measure(quick: bool) -> dict[str, Any]:
    communities = 2 if quick else 100
    nodes = communities * COMMUNITY_NODES
    graph = ef.Graph.from_edges(*edges_into(range(communities), communities), nodes)
    part = mpi.partition(graph)
    rng = np.random.default_rng(0)
    layers = {}
    for name, (op, features) in _LAYERS.items():
        operands = [_aligned(rng.normal(size=(nodes, *shape))) for shape in features]
        own = [_aligned(x[part.node_ids]) for x in operands]
        whole = functools.partial(_forward_and_backward, op, graph, operands)
        divided = functools.partial(_forward_and_backward, op, part, own)
        for actual, expected in zip(divided(), whole(), strict=True):
            # A tie in max may send a gradient to either edge.
            close = np.isclose(actual, expected[part.node_ids], rtol=1e-3, atol=1e-3)
            if mpi.mean(~close) > 1e-5:
                raise RuntimeError(f"{name} differs between one rank and two")
        alone = functools.partial(_on_rank_0, whole)
        layers[name] = median_seconds({"one": alone, "two": divided}, 1 if quick else 9)
    return {
        "nodes": nodes,
        "edges": graph.num_edges,
        "cut_share": float(mpi.mean(~np.isin(part.edges()[0], part.node_ids))),
        "layers": layers,
    }
