"""`edgefold-bench attention` and `edgefold-bench attention-memory`."""

import argparse
import importlib.util
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import _flags
from .._reference import WrongResultError
from . import memory
from .suite import KINDS, SHAPES, Shape

FORMAT_VERSION = 1


def speed_command(argv: Sequence[str]) -> int:
    parser = _make_parser(
        "attention",
        "Times attention, forward and backward, against the best forms of DGL and PyG, "
        "after checking every result against a float64 reference. Lists are "
        "comma-separated; with no flags, it runs the whole standard suite.",
    )
    parser.add_argument(
        "--kinds",
        type=_flags.names_from(KINDS),
        default=KINDS,
        metavar="LIST",
        help=f"of {', '.join(KINDS)} (default: all)",
    )
    parser.add_argument(
        "--shapes",
        type=lambda text: tuple(dict.fromkeys(map(_shape, text.split(",")))),
        default=SHAPES,
        metavar="LIST",
        help=f"each HEADSxWIDTH (default: {','.join(map(str, SHAPES))})",
    )
    parser.add_argument(
        "--thorough",
        action="store_true",
        help="time every form of each peer on the whole graph, for at least 5 rounds",
    )
    _flags.add_graph_flags(parser)
    flags = parser.parse_args(argv)
    if importlib.util.find_spec("torch") is None:
        parser.error("PyTorch is not installed; try `pip install torch`")
    from . import speed  # imports PyTorch, which --help must not need

    graphs, skipped = _flags.load_graphs(parser, flags)
    try:
        report = speed.run(flags, graphs, skipped)
    except WrongResultError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    _write(flags.json, "attention", report)
    return 0


def memory_command(argv: Sequence[str]) -> int:
    parser = _make_parser(
        "attention-memory",
        "Measures what GATv2, forward and backward, adds to a process's peak memory, in "
        "PyTorch and under a jitted jax.grad.",
    )
    for flag, default in (("--nodes", 5_000), ("--edges", 2_000_000)):
        parser.add_argument(
            flag,
            type=_flags.positive_integer,
            default=default,
            metavar="N",
            help=f"(default: {default})",
        )
    parser.add_argument(
        "--shape",
        type=_shape,
        default=Shape(4, 32),
        metavar="HEADSxWIDTH",
        help="(default: 4x32)",
    )
    flags = parser.parse_args(argv)
    try:
        report = memory.run(flags.nodes, flags.edges, flags.shape, flags.threads)
    except memory.ProbeError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    _write(flags.json, "attention-memory", report)
    return 0


BY_NAME = {"attention": speed_command, "attention-memory": memory_command}


def _make_parser(name: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"edgefold-bench {name}", description=description, allow_abbrev=False
    )
    _flags.add_run_flags(parser)
    return parser


def _shape(text: str) -> Shape:
    if text.count("x") != 1:
        raise argparse.ArgumentTypeError(f"expected HEADSxWIDTH, as 8x8; got {text!r}")
    return Shape(*map(_flags.positive_integer, text.split("x")))


def _write(path: Path | None, benchmark: str, report: dict[str, Any]) -> None:
    if path:
        header = {"benchmark": benchmark, "format_version": FORMAT_VERSION}
        path.write_text(json.dumps(header | report, indent=2) + "\n")
