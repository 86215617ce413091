"""`edgefold-bench training`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial

from .. import _flags, _peers
from .._run import running

MODELS = ("gcn", "sage", "gat")


def training(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times a whole epoch, and measures its peak memory, against DGL's and PyG's layers."""
    _flags.add_list(parser, "--models", MODELS)
    flags = _flags.parse_for_layers(parser, argv)
    from . import measure  # imports PyTorch, which --help must not need

    graphs, skipped = _flags.load_graphs(parser, flags)
    peers, missing = _peers.find(flags.peers, package=__package__)
    total = len(graphs) * len(flags.models)
    with running(
        "training", flags, total, skipped_graphs=skipped, missing_peers=missing
    ) as run:
        for graph, listed in graphs.items():
            edges = measure.with_self_loops(listed)
            run.add_graph(graph, edges.describe())
            for model in flags.models:
                cell = partial(measure.cell, model, edges, peers, run.effort)
                run.add_cell({"graph": graph, "model": model}, cell)
