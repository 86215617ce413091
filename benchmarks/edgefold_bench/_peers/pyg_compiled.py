"""PyG under `torch.compile`, which fuses a gather with its reduction by atomics.

It has the ops for which cuSPARSE has no kernel: the maximum, and attention. One
compilation serves every graph.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from .._attention import pyg as eager
from .._contest import Call, Form, Forms
from .._problem import Problem
from .._suite import ATTENTIONS

# Dynamo refuses to compile one function more than 8 times, but each shape and pass
# needs a compilation of its own.
_MANY_COMPILATIONS = {"cache_size_limit": 1024, "accumulated_cache_size_limit": 1024}


class Peer(eager.Peer):
    def forms(self, problem: Problem) -> Forms:
        if problem.op in ATTENTIONS:
            function = compiled(_attend)
        elif problem.op == "copy_u_max":
            function = compiled(_maximum)
        else:
            return {}

        def call(graph: Peer, *operands: Tensor) -> Any:
            pairs = zip(operands, problem.operands, strict=True)
            by_node = [x for x, spec in pairs if spec.target != "head"]
            for x in (graph.src, graph.dst, *by_node):
                torch._dynamo.maybe_mark_dynamic(x, 0)
            return function(graph, problem.op, *operands)

        return {
            "gather, scatter": Form(lambda: warmed(problem.call("torch", call, self)))
        }


def warmed(call: Call) -> Call:
    """A contest may take a slow first call for the peer's time, so this compiles first."""
    call()
    return call


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    for name, limit in _MANY_COMPILATIONS.items():
        setattr(
            torch._dynamo.config, name, max(limit, getattr(torch._dynamo.config, name))
        )
    return torch.compile(function, dynamic=False)


def _maximum(graph: Peer, op: str, u: Tensor) -> Any:
    return scatter(u.index_select(0, graph.src), graph.dst, 0, u.shape[0], "max")


def _attend(graph: Peer, kind: str, *operands: Tensor) -> Any:
    return graph._attend("index", "index", kind, *operands)
