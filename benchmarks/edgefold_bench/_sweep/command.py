"""`edgefold-bench sweep`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial

from .. import _flags
from .._graphs import power_law_graph
from .._run import running
from .._suite import FORWARD_BACKWARD, PASSES
from . import corners

_SIZE, _QUICK_SIZE = (20_000, 300_000), (500, 5_000)


def sweep(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times each op, reducer and broadcast on shuffled edges, against plain PyTorch.

    With --thorough, each runs on every pair of targets, and not on one pair in turn.
    """
    _flags.add_list(parser, "--ops", corners.OPS, corners.DISTINCT_OPS)
    _flags.add_list(parser, "--reducers", corners.REDUCERS, corners.DISTINCT_REDUCERS)
    _flags.add_list(parser, "--passes", PASSES, (FORWARD_BACKWARD,))
    _flags.add_widths_flag(parser, corners.WIDTHS)
    _flags.add_quick_flag(parser)
    _flags.add_timing_flags(parser)
    flags = parser.parse_args(argv)
    _flags.require(parser, "torch")
    from . import measure  # this imports PyTorch, which --help must not need

    chosen = [*corners.corners(flags.ops, flags.reducers, flags.widths, flags.thorough)]
    if not chosen:
        parser.error("dot needs a width of at least 2, so there is nothing to time")
    edges = power_law_graph(*(_QUICK_SIZE if flags.quick else _SIZE)).shuffled()
    name, bench = f"powerlaw-{edges.num_edges}", measure.Bench(edges)
    with running("sweep", flags, len(chosen) * len(flags.passes)) as run:
        run.add_graph(name, edges.describe())
        for corner in chosen:
            for direction in flags.passes:
                labels = {"graph": name, **corner.labels(), "pass": direction}
                run.add_cell(
                    labels | {"edge_order": "shuffled"},
                    partial(bench.cell, corner, direction, run.effort),
                )
