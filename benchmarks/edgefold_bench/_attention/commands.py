"""`edgefold-bench attention` and `edgefold-bench attention-memory`."""

import math
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from itertools import product

from .. import _flag_values, _flags, _peers
from .._measure import GraphBenchmark
from .._reports import json_file
from .._results import FORMAT_VERSION
from .._run import running
from .._suite import ATTENTIONS, FORWARD_BACKWARD, PASSES, Shape
from . import memory


def speed(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times attention, forward and backward, against the best forms of DGL and PyG.

    Every result is checked first. Lists are comma-separated; with no flags, it runs the
    whole standard suite. On a GPU it also times the forward pass alone, and PyTorch's
    CSR, cuSPARSE and compiled PyG are peers too.
    """
    _flags.add_list(parser, "--kinds", ATTENTIONS)
    _flags.add_shapes_flag(parser)
    _flags.add_device_flag(parser)
    flags = _flags.parse_for_layers(parser, argv, ("torch-csr", *_peers.GPU_PEERS))
    from .reference import solve  # imports PyTorch, which --help must not need

    graphs, skipped = _flags.load_graphs(parser, flags)
    peers, missing = _peers.find(flags.peers, flags.device, __package__)
    passes = (FORWARD_BACKWARD,) if flags.device == "cpu" else PASSES
    selected = list(product(flags.kinds, sorted(flags.shapes, key=math.prod), passes))
    total = len(graphs) * len(selected)
    with running(
        "attention", flags, total, skipped_graphs=skipped, missing_peers=missing
    ) as run:
        GraphBenchmark.warm_up(peers, flags.device)
        for graph, edges in graphs.items():
            benchmark = GraphBenchmark(
                edges, peers, solve, run.effort, device=flags.device
            )
            described = benchmark.describe()
            # This format gives each contender one time, and not its steps.
            steps = described["preparation_seconds"].items()
            described["preparation_seconds"] = {
                who: sum(x.values()) for who, x in steps
            }
            run.add_graph(graph, described)
            for kind, shape, name in selected:
                backward = name == FORWARD_BACKWARD
                problem = benchmark.problem(kind, tuple(shape), "float32", backward)
                labels = {"graph": graph, "kind": kind, **shape._asdict()}
                if (
                    len(passes) > 1
                ):  # `compare` must match older files, which have none.
                    labels["pass"] = name
                run.add_cell(labels, partial(benchmark.cell, problem))


def peak_memory(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Measures what GATv2, forward and backward, adds to a process's peak memory.

    It does so in PyTorch, and under a jitted jax.grad.
    """
    _flags.add_count(parser, "--nodes", 5_000, "in the graph")
    _flags.add_count(parser, "--edges", 2_000_000, "in the graph")
    parser.add_argument(
        "--shape",
        type=_flag_values.shape,
        default=Shape(4, 32),
        metavar="HEADSxWIDTH",
        help="(default: 4x32)",
    )
    _flags.add_run_flags(parser)
    flags = parser.parse_args(argv)
    report = memory.run(flags.nodes, flags.edges, flags.shape, flags.threads)
    if flags.json:
        header = {"benchmark": "attention-memory", "format_version": FORMAT_VERSION}
        json_file.write(flags.json, header | report)
