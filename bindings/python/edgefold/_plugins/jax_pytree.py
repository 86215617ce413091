"""A Graph as a JAX pytree: one leaf, its image, and its sizes as the structure."""

from typing import Any

import jax

from .._graph import Graph
from .._staging import Sizes


def leaf_of(graph: Graph) -> Any:
    leaf = graph._leaf
    if graph._native is None:
        return leaf
    # A jitted function may have been given the last one to keep.
    is_array = isinstance(leaf, jax.Array)
    if not is_array or leaf.is_deleted():
        with jax.ensure_compile_time_eval():  # A tracer must not be cached.
            leaf = graph._leaf = jax.numpy.array(graph._image)
    return leaf


def _flatten(graph: Graph) -> tuple[tuple[Any], Sizes]:
    return (leaf_of(graph),), graph._sizes


def _unflatten(sizes: Sizes, leaves: Any) -> Graph:
    return Graph._from_image(leaves[0], sizes)


jax.tree_util.register_pytree_node(Graph, _flatten, _unflatten)
