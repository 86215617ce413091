"""JAX's pytrees and arrays, for edgefold.mpi."""

import contextlib
from typing import Any

import jax
import jax.numpy as jnp

from ..interface import Graph, mpi_support
from . import pytree

# JAX can load a stored program only if it knows its effects. Such a program then raises
# edgefold's own error in any process but the one that exported it.
with contextlib.suppress(ImportError):  # It uses JAX's private modules.
    from . import ordering  # noqa: F401


class _Jax(mpi_support.MpiSupport):
    xp = jnp

    def take_apart(self, node: Any) -> Any:
        if node is None or isinstance(node, Graph):
            return None
        children, shape = jax.tree.flatten(node, lambda child: child is not node)
        if jax.tree_util.treedef_is_leaf(shape):
            return None
        return children, lambda new: jax.tree.unflatten(shape, new)

    def is_on_gpu(self, value: Any) -> bool:
        is_array = isinstance(value, jax.Array)
        return is_array and any(device.platform != "cpu" for device in value.devices())

    def is_no_gradient(self, leaf: Any) -> bool:
        return bool(getattr(leaf, "dtype", None) == jax.dtypes.float0)


mpi_support.supports["JAX"] = _Jax()
for _graph_type in mpi_support.graph_types:
    pytree.register(_graph_type)
