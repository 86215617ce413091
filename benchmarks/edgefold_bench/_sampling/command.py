"""`edgefold-bench sampling`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial

from .. import _flag_values, _flags, _peers
from .._run import running

_OPS = ("sample", "step")


def sampling(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times neighbour sampling, alone and in a step of GraphSAGE with Adam, against DGL."""
    _flags.add_list(parser, "--ops", _OPS)
    _flags.add_count(parser, "--batch-size", 1024, "nodes in a batch")
    parser.add_argument(
        "--fanouts",
        type=lambda text: [*map(_flag_values.positive_integer, text.split(","))],
        default=[10, 15],
        metavar="LIST",
        help="one for each layer, the input layer's first (default: 10,15)",
    )
    _flags.add_graph_flags(parser)
    _flags.add_timing_flags(parser)
    flags = _flags.parse_with_peers(parser, argv, ["dgl"])
    _flags.require(parser, "torch")
    from . import measure, task  # these import PyTorch, which --help must not need

    graphs, skipped = _flags.load_graphs(parser, flags)
    peers, missing = _peers.find(flags.peers, package=__package__)
    with running(
        "sampling",
        flags,
        len(graphs) * len(flags.ops),
        skipped_graphs=skipped,
        missing_peers=missing,
        batch_size=flags.batch_size,
        fanouts=flags.fanouts,
    ) as run:
        for graph, edges in graphs.items():
            run.add_graph(graph, edges.describe())
            given = task.Task(edges, flags.batch_size, flags.fanouts)
            for op in flags.ops:
                cell = partial(measure.cell, op, given, peers, run.effort)
                run.add_cell({"graph": graph, "op": op}, cell)
