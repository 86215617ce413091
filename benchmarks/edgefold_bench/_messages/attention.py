"""Times the three attentions, written as Messages, against the named functions."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor

import edgefold as ef

from .._attention.reference import solve
from .._contest import Effort, Form, contest
from .._edgefold import Edgefold
from .._graphs import EdgeList
from .._problem import Inputs, Problem
from .._reference import Reference, Regions
from .._results import Json
from .._suite import NEGATIVE_SLOPE

# The two times are expected to be close, so telling them apart takes more rounds.
_EXTRA_EFFORT = 4


def _dot(graph: ef.Graph, q: Tensor, k: Tensor, v: Tensor) -> Any:
    score = (ef.dst(q) * ef.src(k)).sum(-1, keepdims=True) / math.sqrt(q.shape[-1])
    return ef.fold("sum", graph, score.edge_softmax() * ef.src(v))


def _gat(graph: ef.Graph, src_score: Tensor, dst_score: Tensor, v: Tensor) -> Any:
    score = (ef.src(src_score) + ef.dst(dst_score)).leaky_relu(NEGATIVE_SLOPE)
    return ef.fold("sum", graph, score.edge_softmax()[:, None] * ef.src(v))


def _gatv2(graph: ef.Graph, src: Tensor, dst: Tensor, weight: Tensor) -> Any:
    hidden = (ef.src(src) + ef.dst(dst)).leaky_relu(NEGATIVE_SLOPE)
    score = (hidden * weight).sum(-1, keepdims=True)
    return ef.fold("sum", graph, score.edge_softmax() * ef.src(src))


_AS_MESSAGES = {"dot": _dot, "gat": _gat, "gatv2": _gatv2}


class AttentionContests:
    """The Message takes edgefold's place in a cell, and the named function is its peer."""

    def __init__(self, edges: EdgeList, effort: Effort) -> None:
        self._edges, self._named = edges, Edgefold(edges)
        self._regions = Regions(edges, effort.thorough)
        seconds = _EXTRA_EFFORT * effort.seconds_per_cell
        self._effort = replace(effort, seconds_per_cell=seconds)

    def cell(self, kind: str, shape: tuple[int, int], backward: bool) -> Json:
        problem = Problem(kind, Inputs(self._edges, shape), backward)
        message = problem.call("torch", _AS_MESSAGES[kind], self._named.graph)
        # A graph builds its cache-sized blocks on a later call, and both contenders
        # share the graph. These calls keep that cost from falling on one of them.
        message()
        self._named.call(problem, "torch")()
        named = Form(partial(self._named.call, problem, "torch"), problem.output_bytes)
        check = Reference(problem, self._regions, solve).check
        peers = {"named": {f"{kind}_attention": named}}
        return contest(message, peers, check, self._effort).to_json()
