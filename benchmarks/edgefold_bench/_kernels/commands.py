"""`edgefold-bench` itself, and `edgefold-bench jax`."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product

from .. import _flags, _frameworks, _peers, _suite
from .._edgefold import Edgefold
from .._environment import is_installed
from .._measure import GraphBenchmark
from .._problem import Problem
from .._results import Json
from .._run import running
from . import limit, reference


def kernels(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times ops against the best form of each peer, after checking every result.

    Lists are comma-separated; with no flags, it runs the whole standard suite.
    """
    _add_suite_flags(parser, _suite.OPS, _suite.WIDTHS)
    parser.add_argument(
        "--framework",
        choices=_frameworks.NAMES,
        help="that edgefold is called from (default: torch if it is installed, or numpy)",
    )
    _flags.add_device_flag(parser)
    flags = _flags.parse_with_peers(parser, argv, _peers.NAMES, _peers.GPU_PEERS)
    if flags.framework is None:
        wants_torch = is_installed("torch") or flags.device != "cpu"
        flags.framework = "torch" if wants_torch else "numpy"
    _flags.require_framework(parser, flags.framework, flags.device)
    if "bfloat16" in flags.dtypes and flags.framework == "numpy":
        _flags.require(parser, "ml_dtypes", "NumPy's bfloat16")
    _run("kernels", parser, flags, *_peers.find(flags.peers, flags.device))


def jax(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times edgefold under jax.jit, with the graph as an argument, against itself in PyTorch."""
    _add_suite_flags(parser, _suite.MAIN_OPS, _suite.MAIN_WIDTHS)
    flags = parser.parse_args(argv, Namespace(framework="jax", device="cpu"))
    for framework in ("torch", "jax"):
        _flags.require_framework(parser, framework)
    _run("jax", parser, flags, {"edgefold-torch": Edgefold}, {})


def _add_suite_flags(
    parser: ArgumentParser, ops: Sequence[str], widths: Sequence[int]
) -> None:
    _flags.add_list(parser, "--ops", _suite.OPS, ops)
    _flags.add_widths_flag(parser, widths)
    _flags.add_shapes_flag(parser, f"for {' and '.join(_suite.OPS_WITH_HEADS)}, ")
    _flags.add_list(parser, "--passes", _suite.PASSES)
    _flags.add_list(parser, "--dtypes", tuple(_suite.BYTES_OF_TYPE), ("float32",))
    parser.add_argument(
        "--edge-order",
        choices=("sorted", "shuffled"),
        default="sorted",
        help="of the edges and their data (default: sorted, by destination and source)",
    )
    _flags.add_graph_flags(parser)
    _flags.add_timing_flags(parser)


def _run(
    name: str,
    parser: ArgumentParser,
    flags: Namespace,
    peers: Mapping[str, _peers.MakePeer],
    missing_peers: Mapping[str, str],
) -> None:
    graphs, skipped = _flags.load_graphs(parser, flags)
    selected = list(_selected_cells(flags))
    with running(
        name,
        flags,
        len(graphs) * len(selected),
        lambda: {"bytes_per_second": limit.bytes_per_second(flags.device)},
        skipped_graphs=skipped,
        missing_peers=missing_peers,
    ) as run:
        GraphBenchmark.warm_up(peers, flags.device)
        for graph, edges in graphs.items():
            benchmark = GraphBenchmark(
                edges,
                peers,
                reference.solve,
                run.effort,
                framework=flags.framework,
                device=flags.device,
                shuffle=flags.edge_order == "shuffled",
            )
            run.add_graph(graph, benchmark.describe())
            for features, labels in selected:
                backward = labels["pass"] == _suite.FORWARD_BACKWARD
                problem = benchmark.problem(
                    labels["op"], features, labels["dtype"], backward
                )
                bandwidth = run.report["bytes_per_second"]
                measure = partial(_measure, benchmark, problem, bandwidth)
                run.add_cell({"graph": graph, **labels}, measure)


def _selected_cells(flags: Namespace) -> Iterator[tuple[tuple[int, ...], Json]]:
    """Yields the shape of the features, and the labels, of each selected cell."""
    # The narrow ones go first, and show cheaply which peers are worth running.
    shapes = [(width,) for width in sorted(flags.widths)]
    shapes += [tuple(shape) for shape in sorted(flags.shapes, key=math.prod)]
    seen = []
    for dtype, features, op, name in product(
        flags.dtypes, shapes, flags.ops, flags.passes
    ):
        if (op in _suite.OPS_WITH_HEADS) != (len(features) == 2):
            continue
        labels = {
            "op": op,
            "heads": features[0] if len(features) == 2 else 1,
            "width": 1 if op == "edge_softmax" else features[-1],
            "pass": name,
            "dtype": dtype,
            "edge_order": flags.edge_order,
        }
        if labels not in seen:  # a softmax has heads, but no width
            seen.append(labels)
            yield ((features[0], 1) if op == "edge_softmax" else features), labels


def _measure(benchmark: GraphBenchmark, problem: Problem, bandwidth: float) -> Json:
    cell, moved = benchmark.cell(problem), limit.bytes_to_move(problem)
    share = moved / bandwidth / cell["edgefold"]["seconds"]
    return cell | {"bytes_to_move": moved, "share_of_limit": share}
