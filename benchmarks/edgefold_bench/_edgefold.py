"""edgefold as a contender, through its public calls."""

from typing import Any

import numpy as np

import edgefold as ef

from . import _frameworks
from ._contest import Call, Form, Forms
from ._graphs import EdgeList
from ._problem import Problem
from ._suite import ATTENTIONS
from ._timing import timed


class Edgefold:
    """One graph, prepared for edgefold."""

    def __init__(self, edges: EdgeList, device: str = "cpu") -> None:
        ids: list[Any] = [edges.src, edges.dst]
        if device != "cpu":  # A graph is built on the device that holds its ids.
            ids = [_frameworks.load("torch").convert(x, "int64", device) for x in ids]
        graph, build_seconds = timed(
            lambda: ef.Graph.from_edges(ids[0], ids[1], edges.num_nodes), device
        )
        self.preparation_seconds = {"from_edges": build_seconds}
        self.graph = graph
        if device == "cpu":  # What a graph builds on first use is preparation too.
            column = np.ones((edges.num_nodes, 1), np.float32)
            _, seconds = timed(lambda: ef.ops.copy_u_sum(graph.reverse(), column))
            self.preparation_seconds["first_use"] = seconds

    def call(self, problem: Problem, framework: str) -> Call:
        if problem.op in ATTENTIONS:
            function = getattr(ef, f"{problem.op}_attention")
        else:
            function = getattr(ef.ops, problem.op.removesuffix("_heads"))
        return problem.call(framework, function, self.graph)

    def forms(self, problem: Problem) -> Forms:
        """Lets edgefold in PyTorch be the peer of edgefold in another framework."""
        return {
            "PyTorch": Form(lambda: self.call(problem, "torch"), problem.output_bytes)
        }
