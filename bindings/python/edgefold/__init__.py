"""Fused graph message-passing kernels for any array framework.

>>> import numpy as np
>>> import edgefold as ef
>>> graph = ef.Graph.from_edges(src=[0, 1, 2], dst=[2, 2, 0], num_nodes=3)
>>> x = np.array([1.0, 2.0, 4.0])  # A row for each node.
>>> w = np.array([10.0, 1.0, 0.5])  # A row for each edge.
>>> ef.fold("sum", graph, ef.src(x) * ef.edge(w)).tolist()  # Each node sums its x * w.
[2.0, 0.0, 12.0]

Pass PyTorch tensors or JAX arrays instead, and that framework differentiates the call.
Next, see help on `ef.Graph`, `ef.fold` and `ef.Message` (any message), `ef.ops` (DGL's
messages, softmax and pooling), `ef.gat_attention`, `edgefold.pyg` and `edgefold.mpi`.
"""

import sys as _sys

from . import _plugins, ops
from ._base.array import Array, asarray, empty
from ._base.array import load_array as _load_array  # noqa: F401 (pickles name it)
from ._base.backend import Backend, Call
from ._base.registry import register_backend
from ._base.runtime import (
    build_info,
    empty_cache,
    get_num_threads,
    set_num_threads,
    synchronize,
)
from ._calls.user_function import Function
from ._calls.vjp import vjp
from ._graph.graph import Graph
from ._graph.reading import read_graph
from ._ops.attention import dot_attention, gat_attention, gatv2_attention
from ._ops.fold import explain, fold
from ._ops.message import Message, concat, dst, edge, src, where
from ._ops.reduce import binary_reduce, copy_reduce
from ._ops.sampling import SampledBlock, sample_neighbors
from ._plugins import jax_export_checks

__version__ = "0.1.0"

__all__ = [
    "Array",
    "Backend",
    "Call",
    "Function",
    "Graph",
    "Message",
    "SampledBlock",
    "asarray",
    "binary_reduce",
    "build_info",
    "concat",
    "copy_reduce",
    "dot_attention",
    "dst",
    "edge",
    "empty",
    "empty_cache",
    "explain",
    "fold",
    "gat_attention",
    "gatv2_attention",
    "get_num_threads",
    "jax_export_checks",
    "ops",
    "read_graph",
    "register_backend",
    "sample_neighbors",
    "set_num_threads",
    "src",
    "synchronize",
    "vjp",
    "where",
]

# A pickled model may hold one of these functions, which pickle finds by its module. New
# pickles name this module, and older ones name those below.
for _name in __all__:
    if _name.islower() and _name != "ops":
        globals()[_name].__module__ = __name__
_FORMER_MODULES = (
    "array attention backend function kernels reading registry runtime vjp"
)
for _name in _FORMER_MODULES.split():
    _sys.modules[f"{__name__}._{_name}"] = _sys.modules[__name__]

_plugins.register()
