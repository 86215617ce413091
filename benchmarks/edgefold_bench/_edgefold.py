"""edgefold as a contender, through its public calls."""

from functools import partial

import torch

import edgefold as ef

from ._contender import Call, Tensors, make_call
from ._graphs import EdgeList
from ._timing import timed


class Edgefold:
    """One graph, prepared for edgefold."""

    def __init__(self, edges: EdgeList) -> None:
        self._graph, build_seconds = timed(
            lambda: ef.Graph.from_edges(edges.src, edges.dst, edges.num_nodes)
        )
        # A narrow call, so that what a graph builds on first use is counted too.
        column = torch.ones(edges.num_nodes, 1)
        tensors = Tensors(column, column, torch.ones(edges.num_edges))
        _, first_use_seconds = timed(self.call("copy_u_sum", tensors, backward=True))
        self.preparation_seconds = {
            "from_edges": build_seconds,
            "first_use": first_use_seconds,
        }

    def call(self, op: str, tensors: Tensors, backward: bool) -> Call:
        graph = self._graph
        u, v, e = tensors.on_src, tensors.on_dst, tensors.on_edge
        copy, binary = ef.copy_reduce, ef.binary_reduce
        function, operands, upstream = {
            "copy_u_sum": (partial(copy, "sum", graph, "u"), (u,), v),
            "u_mul_e_sum": (partial(binary, "sum", "mul", graph, "u", "e"), (u, e), v),
            "copy_u_max": (partial(copy, "max", graph, "u"), (u,), v),
            "u_dot_v": (
                partial(binary, "none", "dot", graph, "u", "v"),
                (u, v),
                e[:, None],
            ),
        }[op]
        return make_call(function, operands, upstream if backward else None)
