"""Neighbour sampling, for training on minibatches."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import pickles, tracing
from .._base.arguments import as_integer, export_ids
from .._base.numpy_backend import backend as numpy_backend
from .._base.registry import find_backend
from .._graph.graph import Graph, check_graph
from .._graph.sizes import compiler_of
from .seeds import seed_value

_FORMAT_VERSION = 1


class SampledBlock(NamedTuple):
    """One layer's bipartite graph, and the ids that its parts have in the whole graph."""

    graph: Graph
    src_ids: Any  # They have no repeats, and start with `dst_ids`.
    dst_ids: Any
    edge_ids: Any

    # A pickle names only this class, so that torch.load can be told to allow it.
    def __reduce__(self) -> tuple[Any, ...]:
        return SampledBlock, tuple(self), _FORMAT_VERSION

    def __setstate__(self, version: object) -> None:
        pickles.check_version("block", version, _FORMAT_VERSION)


SampledBlock.__module__ = "edgefold"  # Pickles must name nothing that may move.


def as_fanouts(fanouts: Any, argument: str) -> list[int]:
    is_ordered = isinstance(fanouts, Iterable) and not isinstance(
        fanouts, set | frozenset | dict | bytes
    )
    if not is_ordered or getattr(fanouts, "ndim", 1) != 1:
        raise TypeError(
            f"{argument} must be a list with a count for each layer, but is {fanouts!r}"
        )
    return [as_integer(x, f"{argument}[{i}]") for i, x in enumerate(fanouts)]


@tracing.eager
def sample_neighbors(
    g: Graph,
    nodes: Any,
    fanouts: Iterable[int],
    *,
    replace: bool = False,
    seed: Any = None,
) -> list[SampledBlock]:
    """Draws the edges that a network of `len(fanouts)` layers needs to compute `nodes`.

    Args:
        g: A graph on the CPU that is not bipartite.
        nodes: Ids with no repeats. The blocks' ids are arrays of their framework.
        fanouts: For each layer, the input layer's first, how many of its incoming edges
            each destination gets; or -1 for all.
        replace: Whether an edge may be drawn more than once.
        seed: An integer. By default, the framework of `nodes` draws one.

    Returns:
        A block for each fanout, in the same order. A block's `dst_ids` are the next
        block's `src_ids`, and the last block's are `nodes`.
    """
    check_graph(g, "g")
    g._check_is_whole("be sampled")
    counts = as_fanouts(fanouts, "fanouts")
    if not isinstance(replace, bool | np.bool_):
        raise TypeError(f"replace must be True or False, but is {replace!r}")
    if compiler := compiler_of([g._image, nodes, seed]):
        raise TypeError(
            f"sample_neighbors cannot be traced by {compiler.name}, since the sizes of "
            "its results depend on the ids; sample first, and pass the blocks in"
        )
    backend, ids = find_backend(nodes) or numpy_backend, export_ids(nodes, "nodes")
    key = seed_value(backend.draw_seed() if seed is None else seed)
    return [
        SampledBlock(Graph._wrap(native), *(backend.adopt(x, nodes) for x in arrays))
        for native, *arrays in _core.sample_blocks(
            g._concrete(), ids, counts, key, bool(replace)
        )
    ]
