"""`edgefold-bench minibatch`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial

from .. import _flags, _peers
from .._run import running
from .._suite import FORWARD_BACKWARD, WIDTHS


def minibatch(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times building a sampled graph, one copy_u_mean and its gradient, against DGL and PyG."""
    _flags.add_count(parser, "--batch-size", 1024, "destinations")
    _flags.add_count(parser, "--fanout", 15, "neighbours of each, at most")
    _flags.add_widths_flag(parser, WIDTHS)
    flags = _flags.parse_for_layers(parser, argv)
    from . import block, measure  # these import PyTorch, which --help must not need

    graphs, skipped = _flags.load_graphs(parser, flags)
    peers, missing = _peers.find(flags.peers, package=__package__)
    with running(
        "minibatch",
        flags,
        len(graphs) * len(flags.widths),
        skipped_graphs=skipped,
        missing_peers=missing,
        batch_size=flags.batch_size,
        fanout=flags.fanout,
    ) as run:
        for graph, edges in graphs.items():
            sampled = block.Block.sample(edges, flags.batch_size, flags.fanout)
            run.add_graph(graph, sampled.padded().describe())
            for width in flags.widths:
                labels = {"op": "copy_u_mean", "width": width, "pass": FORWARD_BACKWARD}
                cell = partial(measure.cell, sampled, width, peers, run.effort)
                run.add_cell({"graph": graph, **labels}, cell)
