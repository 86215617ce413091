"""`edgefold-bench pyg`.

The modules that import PyTorch are loaded late, because --help must not need it.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .. import _flags
from .._goals import verdicts
from .._results import Json, label
from .._run import running
from .._suite import MOLECULES

MODELS = (
    *("gcn", "sage", "gin", "gine", "gat", "gatv2", "transformer"),
    *("resgated", "gen", "cgconv", "edgeconv", "pna", "rgcn"),
)
_PEERS = ("eager", "sparse", "compile")
# A cell costs seconds to check and warm up, so longer timing adds little to the run.
_EXTRA_EFFORT = 10


def pyg(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times a training step of unchanged PyG models against PyG's fastest form.

    edgefold's side is the eager model under edgefold.pyg.enable(). Each result is checked
    first, and peak memory is measured too. Lists are comma-separated. With --quick,
    torch.compile runs only if --peers names it.
    """
    flags = _parse(parser, argv)
    from . import batches
    from .measure import Contests
    from .training import Task

    graphs, skipped = _flags.load_graphs(parser, flags)
    # A form that is beaten on one graph is skipped on the larger ones.
    by_size = sorted(graphs, key=lambda name: graphs[name].num_edges)
    datasets = {name: batches.Dataset((graphs[name],)) for name in by_size}
    if MOLECULES in flags.graphs if flags.graphs else not flags.file:
        datasets[MOLECULES] = batches.molecules()
    total = len(datasets) * len(flags.models)
    with running("pyg", flags, total, skipped_graphs=skipped) as run:
        effort = replace(
            run.effort,
            seconds_per_cell=_EXTRA_EFFORT * run.effort.seconds_per_cell,
            most_bytes=flags.memory * 1e9,
        )
        contests = Contests(flags.peers, effort)
        for graph, data in datasets.items():
            run.add_graph(graph, data.graphs[0].describe())
            for model in flags.models:
                run.add_cell(
                    {"graph": graph, "model": model, "width": flags.width},
                    partial(contests.cell, Task(model, flags.width, data)),
                )
    _print_unfused(run.report["cells"])
    rows = verdicts.rows({"pyg": run.report}, only=("pyg", "cells"))
    print(f"\n{verdicts.as_text(rows)}")


def _parse(parser: ArgumentParser, argv: Sequence[str]) -> Namespace:
    _flags.add_list(parser, "--models", MODELS)
    _flags.add_count(parser, "--width", 64, "features per node, in every layer")
    _flags.add_count(parser, "--memory", 14, "the most GB that one step may need")
    _flags.add_graph_flags(parser, also=(MOLECULES,))
    _flags.add_timing_flags(parser)
    flags = _flags.parse_with_peers(parser, argv, _PEERS)
    _flags.require_framework(parser, "torch")
    _flags.require(parser, "torch_geometric")
    if flags.quick and flags.peers is _PEERS:  # Compiling alone takes minutes.
        flags.peers = ("eager", "sparse")
    return flags


def _print_unfused(cells: Sequence[Json]) -> None:
    for cell in cells:
        for reason in dict.fromkeys(cell["unfused_layers"].values()):
            print(f"Not fused on {label(cell)}: {reason}")
