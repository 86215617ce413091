"""`edgefold-bench scaling`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import edgefold as ef

from .. import _flag_values, _flags
from .._contest import Call, lack_of_memory
from .._graphs import EdgeList
from .._kernels.reference import solve
from .._peak_memory import added_peak
from .._problem import Inputs, Problem
from .._reference import Reference, Regions
from .._results import Json, PeerTimes, Times
from .._run import running
from .._suite import FORWARD_BACKWARD
from .._timing import interleaved, timed

SMALLER = "a tenth of the edges"

_BUILD = "from_edges"
_OPS = (_BUILD, "copy_u_sum", "u_mul_e_sum")
_FACTOR, _DEGREE, _WIDTH = 10, 4, 64
# The smaller graph has this many edges. Its features take 96 MB, too much for a cache.
_EDGES, _QUICK_EDGES = 1_500_000, 20_000


def scaling(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Measures time and memory on two random graphs, one ten times the other.

    The smaller graph stands as the peer, so a ratio of 0.1 is linear growth.
    """
    parser.add_argument(
        "--edges",
        type=_flag_values.positive_integer,
        metavar="N",
        help=f"of the smaller graph, {_DEGREE} to a node (default: {_EDGES})",
    )
    _flags.add_quick_flag(parser)
    _flags.add_timing_flags(parser)
    flags = parser.parse_args(argv)
    count = flags.edges or (_QUICK_EDGES if flags.quick else _EDGES)
    # Each graph has its edges, and four arrays of features.
    if reason := lack_of_memory((1 + _FACTOR) * count * (64 + 16 * _WIDTH // _DEGREE)):
        parser.error(f"--edges {count}: {reason}")
    with running("scaling", flags, len(_OPS), framework="numpy") as run:
        inputs = [Inputs(_random_graph(n), (_WIDTH,)) for n in (count, _FACTOR * count)]
        run.add_graph("uniform", inputs[1].edges.describe())
        for op in _OPS:
            labels: Json = {"graph": "uniform", "op": op}
            if op != _BUILD:
                labels |= {"width": _WIDTH, "pass": FORWARD_BACKWARD}
            run.add_cell(
                labels, partial(_measure, op, inputs, 5 if flags.thorough else 3)
            )


def _random_graph(num_edges: int) -> EdgeList:
    """Returns unsorted edges, with no hubs whose features would stay in the cache."""
    num_nodes = max(num_edges // _DEGREE, 1)
    src, dst = np.random.default_rng(0).integers(num_nodes, size=(2, num_edges))
    return EdgeList(num_nodes, src, dst)


def _measure(op: str, inputs: list[Inputs], rounds: int) -> Json:
    (small, _, small_bytes), (large, first_seconds, large_bytes) = (
        _checked(op, each) for each in inputs
    )
    samples = interleaved({"small": small, "large": large}, 0, rounds, warm_up=False)
    medians, rounds = samples.medians(), samples.rounds
    peer = PeerTimes({"edgefold": medians["small"]}, rounds)
    cell = Times(rounds, medians["large"], first_seconds, {SMALLER: peer}).to_json()
    cell["edgefold"]["peak_bytes"] = large_bytes
    cell["peers"][SMALLER]["peak_bytes"] = small_bytes
    return cell


def _checked(op: str, inputs: Inputs) -> tuple[Call, float, int]:
    """The call, and the seconds and added memory of its first run."""
    edges = inputs.edges

    def build() -> tuple[Any, ...]:
        return (ef.Graph.from_edges(edges.src, edges.dst, edges.num_nodes),)

    if op == _BUILD:  # The other ops check what this builds.
        (_, seconds), added = added_peak(partial(timed, build))
        return build, seconds, added
    problem = Problem(op, inputs, backward=True)
    call = problem.call("numpy", getattr(ef.ops, op), build()[0])
    (outputs, seconds), added = added_peak(partial(timed, call))
    Reference(problem, Regions(edges), solve).check(outputs)
    return call, seconds, added
