"""`edgefold-bench messages`.

The modules that import PyTorch are loaded late, because --help must not need it.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

from .. import _flags, _table
from .._goals import verdicts
from .._graphs import EdgeList
from .._run import Run, running
from .._suite import ATTENTIONS, FORWARD_BACKWARD, PASSES
from . import layers, memory

if TYPE_CHECKING:
    from .peers import Peer

_PARTS = ("speed", "attention", "memory")
_PEERS = ("eager", "compile", "jax")
_MEMORY_NODES, _MEMORY_EDGES, _QUICK_MEMORY_EDGES = 5_000, 2_000_000, 100_000


def messages(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times the messages of published layers against PyTorch, torch.compile and jax.jit.

    It then times attention written as a Message against the named functions, and measures
    the peak memory of three messages. Every result is checked first. Lists are
    comma-separated. With --quick, torch.compile runs only if --peers names it.
    """
    flags = _parse(parser, argv)
    from .peers import find

    graphs: dict[str, EdgeList] = {}
    skipped: dict[str, str] = {}
    cells_per_shape = len(flags.messages) * ("speed" in flags.parts)
    cells_per_shape += len(flags.kinds) * ("attention" in flags.parts)
    if cells_per_shape:
        graphs, skipped = _flags.load_graphs(parser, flags)
    # A peer that is beaten on one graph is skipped on the larger ones.
    graphs = dict(sorted(graphs.items(), key=lambda item: item[1].num_edges))
    peers, missing = find(flags.peers if "speed" in flags.parts else (), flags.thorough)
    with running(
        "messages",
        flags,
        len(graphs) * len(flags.widths) * len(flags.passes) * cells_per_shape,
        skipped_graphs=skipped,
        missing_peers=missing,
        attention_cells=[],
        memory_cases=[],
    ) as run:
        if "speed" in flags.parts:
            _time_layers(run, flags, graphs, peers)
        run.end_cells()
        _print_goals(run, "cells")
        if "attention" in flags.parts:
            _time_attentions(run, flags, graphs)
            _print_goals(run, "attention_cells")
        if "memory" in flags.parts:
            _measure_memory(run, flags)
            _print_goals(run, "memory_cases")


def _parse(parser: ArgumentParser, argv: Sequence[str]) -> Namespace:
    _flags.add_list(parser, "--parts", _PARTS)
    _flags.add_list(parser, "--messages", layers.NAMES)
    _flags.add_list(parser, "--kinds", ATTENTIONS)
    _flags.add_list(parser, "--passes", PASSES)
    _flags.add_widths_flag(parser, (64,))
    _flags.add_graph_flags(parser)
    _flags.add_timing_flags(parser)
    flags = _flags.parse_with_peers(parser, argv, _PEERS)
    _flags.require_framework(parser, "torch")
    if flags.quick and flags.peers is _PEERS:  # Compiling alone takes over a minute.
        flags.peers = ("eager", "jax")
    return flags


def _time_layers(
    run: Run,
    flags: Namespace,
    graphs: Mapping[str, EdgeList],
    peers: Mapping[str, "Peer"],
) -> None:
    from .problem import LayerProblem, Topology
    from .speed import Contests

    contests = Contests(peers, run.effort)
    for graph, edges in graphs.items():
        run.add_graph(graph, edges.describe())
        topology = Topology(edges)
        for layer, width in product(flags.messages, flags.widths):
            problem = LayerProblem(layer, topology, width)
            for name in flags.passes:
                run.add_cell(
                    {"graph": graph, "op": layer, "width": width, "pass": name},
                    partial(contests.cell, problem, name == FORWARD_BACKWARD),
                )


def _time_attentions(
    run: Run, flags: Namespace, graphs: Mapping[str, EdgeList]
) -> None:
    from .attention import AttentionContests

    print("\nAttention as a Message. Its peer is edgefold's named function.")
    for graph, edges in graphs.items():
        run.add_graph(graph, edges.describe())
        contests = AttentionContests(edges, run.effort)
        for kind, width, name in product(flags.kinds, flags.widths, flags.passes):
            shape = layers.split_into_heads(width)
            labels = {"graph": graph, "kind": kind, "pass": name}
            run.add_cell(
                labels | {"heads": shape[0], "width": shape[1]},
                partial(contests.cell, kind, shape, name == FORWARD_BACKWARD),
                "attention_cells",
            )
    for line in _table.absences(run.report["attention_cells"]):
        print(line)


def _measure_memory(run: Run, flags: Namespace) -> None:
    cases = [case for case in memory.CASES if case in flags.messages]
    edges = _QUICK_MEMORY_EDGES if flags.quick else _MEMORY_EDGES
    print(memory.heading(_MEMORY_NODES, edges), flush=True)
    if not cases:
        print(f"  Not run: --messages names none of {', '.join(memory.CASES)}")
    for case in cases:
        entry = memory.measure(case, _MEMORY_NODES, edges)
        run.record("memory_cases", entry)
        print(memory.row(entry), flush=True)


def _print_goals(run: Run, field: str) -> None:
    if run.report[field]:
        # This part has finished, even if the run has not.
        reports = {"messages": run.report | {"complete": True}}
        rows = verdicts.rows(reports, only=("messages", field))
        print(f"\n{verdicts.as_text(rows)}", flush=True)
