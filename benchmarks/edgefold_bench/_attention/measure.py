"""Measures cells on one graph: choose each peer's form, check every result, time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._contender import Call
from .._graphs import EdgeList
from .._reference import WrongResultError
from .._timing import interleaved_medians, timed
from . import system
from .contenders import Edgefold, MakePeer
from .problem import Problem
from .reference import Reference
from .report import Cell, PeerTimes
from .suite import Shape

_OURS = "edgefold"
# A peer's call on a large graph takes seconds, so its forms are ranked on a part of it.
_SAMPLE_EDGES = 100_000
# For the same reason, a peer is not run again if its checked run trails the other's by
# both this factor and these seconds.
_BEATEN_FACTOR, _BEATEN_SECONDS = 1.5, 0.3
_SHARE_OF_MEMORY = 0.9
_NODE_ARRAYS = 12  # operands, gradients, their copies, and the check's differences


@dataclass(frozen=True)
class Effort:
    seconds_per_cell: float
    thorough: bool  # whether every form is timed on the whole graph


class GraphBenchmark:
    """A graph, prepared once for each contender."""

    def __init__(
        self, name: str, edges: EdgeList, peers: Mapping[str, MakePeer], effort: Effort
    ) -> None:
        self._name, self._edges, self._effort = name, edges, effort
        self._ours, seconds = timed(partial(Edgefold, edges))
        self._preparation_seconds, self._peers = {_OURS: seconds}, {}
        for peer, make in peers.items():
            self._peers[peer], seconds = timed(partial(make, edges))
            self._preparation_seconds[peer] = seconds
        self._sample = first_edges(edges, _SAMPLE_EDGES)
        self._sampled = {peer: make(self._sample) for peer, make in peers.items()}

    def describe(self) -> dict[str, Any]:
        return {
            "num_nodes": self._edges.num_nodes,
            "num_edges": self._edges.num_edges,
            "preparation_seconds": self._preparation_seconds,
        }

    def cell(self, kind: str, shape: Shape) -> Cell:
        """Raises WrongResultError, before timing anything, if edgefold is wrong."""
        problem = Problem.random(kind, shape, self._edges.num_nodes)
        reference = Reference(self._edges, problem)
        ours = self._ours.call(problem)
        outputs, first_call_seconds = timed(ours)
        try:
            reference.check(outputs)
        except WrongResultError as error:
            raise WrongResultError(
                f"edgefold is wrong on {self._name} {kind} {shape}: {error}"
            ) from None
        del outputs

        peers = {name: PeerTimes() for name in self._peers}
        calls = {n: self._checked(n, problem, reference, peers[n]) for n in peers}
        finalists = {
            f"{name}:{form}": call
            for name, forms in calls.items()
            for form, call in forms.items()
            if self._effort.thorough
            or not any(is_beaten(peers[name], by) for by in peers.values())
        }
        medians, rounds = interleaved_medians(
            {_OURS: ours, **finalists},
            self._effort.seconds_per_cell,
            min_rounds=5 if self._effort.thorough else 3,
            warm_up=False,  # the checked runs did that
        )
        for key in finalists:
            name, _, form = key.partition(":")
            peers[name].seconds_by_form[form] = medians[key]
            peers[name].rounds = rounds
        return Cell(
            self._name, kind, shape, rounds, medians[_OURS], first_call_seconds, peers
        )

    def _checked(
        self, name: str, problem: Problem, reference: Reference, times: PeerTimes
    ) -> dict[str, Call]:
        """The peer's best form that is right. Records what it tried in `times`."""
        floats = self._peers[name].floats_per_edge(problem) * self._edges.num_edges
        needed = 4 * (floats + _NODE_ARRAYS * problem.upstream.numel())
        allowed = _SHARE_OF_MEMORY * system.available_memory()
        if needed > allowed:
            times.not_run = (
                f"it needs about {needed / 1e9:.1f} GB of memory, "
                f"and {allowed / 1e9:.1f} GB can be spared"
            )
            return {}

        times.sample_seconds_by_form = self._rank(name, problem, times.failed_forms)
        forms, right = self._peers[name].forms(problem), {}
        for form in times.sample_seconds_by_form:
            try:
                outputs, seconds = timed(forms[form])
                reference.check(outputs)
            except (RuntimeError, WrongResultError) as error:
                times.failed_forms[form] = _describe(error)
                continue
            right[form], times.seconds_by_form[form] = forms[form], seconds
            times.rounds = 1
            if not self._effort.thorough:
                break
        if not right:
            times.not_run = "none of its forms gave the right result"
        return right

    def _rank(
        self, name: str, problem: Problem, failed: dict[str, str]
    ) -> dict[str, float]:
        """Each form's better time of two on the sample, fastest first."""
        small = Problem.random(problem.kind, problem.shape, self._sample.num_nodes)
        forms = self._sampled[name].forms(small)
        seconds = dict.fromkeys(forms, float("inf"))
        for _ in range(2):
            for form in list(seconds):
                try:
                    seconds[form] = min(seconds[form], timed(forms[form])[1])
                except RuntimeError as error:
                    failed[form] = _describe(error)
                    del seconds[form]
        return dict(sorted(seconds.items(), key=lambda item: item[1]))


def is_beaten(peer: PeerTimes, by: PeerTimes) -> bool:
    """One run can be cold or disturbed, so the sample has to agree."""
    if peer.seconds is None or by.seconds is None:
        return False
    bar = max(by.seconds * _BEATEN_FACTOR, by.seconds + _BEATEN_SECONDS)
    its, theirs = (
        min(p.sample_seconds_by_form[form] for form in p.seconds_by_form)
        for p in (peer, by)
    )
    return peer.seconds > bar and its > theirs


def first_edges(edges: EdgeList, count: int) -> EdgeList:
    """The first destinations, with their degrees as they were, in a graph to scale."""
    if edges.num_edges <= count:
        return edges
    src, dst = edges.src[:count], edges.dst[:count]
    # Sources are folded onto as many nodes. That can repeat an edge, which does no harm.
    num_nodes = int(dst[-1]) + 1
    src = src % num_nodes
    order = np.lexsort((src, dst))
    return EdgeList(num_nodes, src[order], dst[order])


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]
