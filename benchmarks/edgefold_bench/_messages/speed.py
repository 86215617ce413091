"""Measures one layer's message against the peers, on one graph after another."""

import math
from collections.abc import Callable, Mapping
from functools import partial

from .._contest import (
    Call,
    Effort,
    Form,
    Standings,
    contest,
    lack_of_memory,
    readmit_if_no_leader_fits,
)
from .._graphs import EdgeList
from .._reference import raise_if_outvoted
from .._results import Json
from . import unfused
from .agreement import Agreement
from .peers import Peer, needed_bytes
from .problem import LayerProblem, Topology
from .torch_peers import TorchOps

_MINIATURE_EDGES = 5_000
# Up to this size, glibc reuses a freed array of messages, and above it every array takes
# page faults. That changes which peer is fastest, so a small problem rules out no peer for
# a large one. Its calls are also short enough for a cold first run to mislead.
SMALL_MESSAGE_BYTES = 1 << 25


class Contests:
    """Remembers which peers were beaten, so graphs should come smallest first."""

    def __init__(self, peers: Mapping[str, Peer], effort: Effort) -> None:
        self._peers, self._effort = peers, effort
        self._standings: dict[tuple[object, ...], Standings] = {}

    def cell(self, problem: LayerProblem, backward: bool) -> Json:
        """Raises WrongResultError if edgefold is wrong, and MemoryError if it cannot fit."""
        own_bytes = (1 + backward) * (problem.operand_bytes + problem.result_bytes)
        if reason := lack_of_memory(own_bytes):
            raise MemoryError(reason)
        _check_on_miniature(problem, backward)
        ours = problem.fused_call(backward)
        forms = {name: self._forms(name, problem, backward) for name in self._peers}
        standings = self._standings.setdefault(_standings_key(problem, backward), {})
        readmit_if_no_leader_fits(standings, forms, self._effort)
        check = Agreement(problem, backward, self._effort.thorough).check
        times = contest(ours, forms, check, self._effort, standings=standings)
        raise_if_outvoted(times)
        return times.to_json()

    def _forms(
        self, peer: str, problem: LayerProblem, backward: bool
    ) -> dict[str, Form]:
        needed = needed_bytes(peer, problem, backward)
        return {
            name: Form(partial(_warmed, make) if _is_small(problem) else make, needed)
            for name, make in self._peers[peer].makers(problem, backward).items()
        }


def _is_small(problem: LayerProblem) -> bool:
    return 4 * problem.topology.edges.num_edges * problem.width <= SMALL_MESSAGE_BYTES


def _warmed(make: Callable[[], Call]) -> Call:
    call = make()
    call()
    return call


def _standings_key(problem: LayerProblem, backward: bool) -> tuple[object, ...]:
    """Problems with the same key are expected to rank the peers' forms alike."""
    key = problem.layer, problem.width, backward, _is_small(problem)
    if problem.layer != "rgcn":
        return key
    # RGCN's best form depends on the mean degree, so each power of 8 starts afresh.
    edges = problem.topology.edges
    return (*key, int(math.log(edges.num_edges / edges.num_nodes, 8)))


def _check_on_miniature(problem: LayerProblem, backward: bool) -> None:
    """Compares edgefold with float64, which would be too slow on the graph itself."""
    model = problem.topology.edges.scale_model(_MINIATURE_EDGES)
    topology = Topology(EdgeList.from_pairs(model.src, model.dst, model.num_nodes))
    small = LayerProblem(problem.layer, topology, problem.width)
    function, *_ = unfused.FORMS[problem.layer].values()
    reference = small.call(
        "torch", function, TorchOps.of(topology), backward, "float64"
    )
    agreement = Agreement(small, backward)
    agreement.check(reference())
    agreement.check(small.fused_call(backward)())
