"""`edgefold-bench small-call`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from .. import _flags, _peers
from .._contest import Call, Effort, Form, contest
from .._edgefold import Edgefold
from .._graphs import power_law_graph
from .._kernels.reference import solve
from .._problem import Inputs, Problem
from .._reference import Reference, Regions
from .._results import Json
from .._run import running
from .._suite import FORWARD, PASSES

_GRAPH, _OP, _WIDTH = "ten-nodes", "copy_u_sum", 16
# Each timing makes this many calls, as one takes little longer than reading the clock.
_CALLS = 100


def small_call(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times one call from PyTorch on a graph of 10 nodes, against PyTorch's CSR."""
    _flags.add_quick_flag(parser)
    _flags.add_timing_flags(parser)
    flags = parser.parse_args(argv)
    _flags.require_framework(parser, "torch")
    peers, _ = _peers.find(["torch-csr"])
    edges = power_law_graph(10, 25)
    with running("small-call", flags, len(PASSES)) as run:
        run.add_graph(_GRAPH, edges.describe())
        effort = replace(run.effort, seconds_per_cell=10 * run.effort.seconds_per_cell)
        for name in PASSES:
            problem = Problem(_OP, Inputs(edges, (_WIDTH,)), name != FORWARD)
            labels = {"graph": _GRAPH, "op": _OP, "width": _WIDTH, "pass": name}
            run.add_cell(labels, partial(_measure, problem, peers, effort))


def _measure(problem: Problem, peers: dict[str, Any], effort: Effort) -> Json:
    edges = problem.inputs.edges
    forms = {
        peer: {
            name: Form(partial(lambda make: _repeated(make()), form.make))
            for name, form in make_peer(edges, "cpu").forms(problem).items()
        }
        for peer, make_peer in peers.items()
    }
    ours = _repeated(Edgefold(edges).call(problem, "torch"))
    times = contest(
        ours, forms, Reference(problem, Regions(edges), solve).check, effort
    )
    for peer in times.peers.values():
        peer.seconds_by_form = {k: x / _CALLS for k, x in peer.seconds_by_form.items()}
    return replace(times, seconds=times.seconds / _CALLS).to_json()


def _repeated(call: Call) -> Call:
    def repeat() -> tuple[Any, ...]:
        for _ in range(_CALLS - 1):
            call()
        return call()

    return repeat
