"""Fused graph message-passing kernels for any array framework."""

from ._graph import Graph
from ._kernels import binary_reduce, copy_reduce
from ._runtime import build_info, get_num_threads, set_num_threads
from ._vjp import vjp

__version__ = "0.1.0"

__all__ = [
    "Graph",
    "binary_reduce",
    "build_info",
    "copy_reduce",
    "get_num_threads",
    "set_num_threads",
    "vjp",
]
