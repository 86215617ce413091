"""A Graph as a JAX pytree: one leaf, its image, and its sizes and kind as the structure."""

import threading
from contextlib import nullcontext
from typing import Any

import jax

from ..interface import Array, Graph

# Freeing a GPU's image takes a copy to the host, which a minibatch should not pay for.
_BYTES_WORTH_FREEING = 16 << 20
_handing_over = threading.RLock()


def _new_leaf(image: Any) -> Any:
    with jax.ensure_compile_time_eval():
        if isinstance(image, Array):  # It is on a GPU.
            # XLA must own it: it lets go of another's memory while work on that is
            # pending, and cannot take it as a donation.
            view = jax.dlpack.from_dlpack(Array(image._copy_to(image.device)))
            return jax.device_put(view, may_alias=False).block_until_ready()
        # The leaf shares the image's memory, by whose address a kernel finds the graph
        # at once. That is safe, since XLA copies a donated array that it does not own.
        # It is on the host even if there is a GPU, but free to move between CPU devices.
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            return jax.device_put(image)


def leaf_of(graph: Graph) -> Any:
    image, leaf = graph._image, graph._converted.get("jax")
    is_lost = graph._spare is not None and not _is_usable(image)
    if (
        graph._native is None
        and (leaf is image or isinstance(image, jax.Array))
        and not is_lost
    ):
        graph._converted["jax"] = image  # So that it stays the leaf, on its devices.
        return image
    if _is_usable(leaf):
        return leaf
    with _handing_over if graph._sizes.gpu else nullcontext():
        if not _is_usable(leaf := graph._converted.get("jax")):
            graph._concrete()
            leaf = graph._converted["jax"] = _new_leaf(graph._image)
            if graph._sizes.gpu and leaf.nbytes >= _BYTES_WORTH_FREEING:
                graph._hand_over(leaf)
    return leaf


def _is_usable(leaf: Any) -> bool:
    """The last leaf is deleted if it was donated to a jitted function."""
    return isinstance(leaf, jax.Array) and not leaf.is_deleted()


def _flatten(graph: Graph) -> tuple[tuple[Any], Any]:
    kind = () if graph._kind is None else (graph._kind,)
    return (leaf_of(graph),), (*graph._sizes, *kind)


def _unflatten(structure: Any, leaves: Any) -> Any:
    is_plain = isinstance(structure[-1], int)
    sizes = structure if is_plain else structure[:-1]
    # An exported program has returned it, if only its structure is symbolic.
    if not all(type(size) is int for size in sizes) and _has_values(leaves[0]):
        check_not_symbolic(sizes)
    graph = Graph._from_image(leaves[0], sizes)
    graph._converted["jax"] = leaves[0]  # JAX may pass anything, and must get it back.
    return graph if is_plain else structure[-1].wrap(graph)


def _has_values(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer)


def check_not_symbolic(sizes: Any) -> None:
    if any(map(jax.export.is_symbolic_dim, sizes)):
        raise ValueError(
            "a graph whose sizes are symbolic cannot be an argument or a result of an "
            f"exported function, and this one has {sizes[0]} sources, {sizes[1]} "
            f"destinations and {sizes[2]} edges; pass its ids, and build it inside"
        )


def register(graph_type: type[Graph]) -> None:
    jax.tree_util.register_pytree_node(graph_type, _flatten, _unflatten)


register(Graph)
