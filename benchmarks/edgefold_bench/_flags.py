"""The command's flags, all checked before any work starts."""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from . import _suite
from ._graphs import EdgeList, GraphUnavailableError, load_graph


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="edgefold-bench",
        description="Times edgefold against the best form of PyTorch's sparse CSR, "
        "after checking every result against a float64 reference. Lists are "
        "comma-separated; with no flags, it runs the whole standard suite.",
        epilog="`edgefold-bench attention` and `edgefold-bench attention-memory` measure "
        "the fused attentions; each has its own --help.",
        allow_abbrev=False,  # a later flag must not change what a command means
    )
    parser.add_argument(
        "--ops",
        type=names_from(_suite.OPS),
        default=_suite.OPS,
        metavar="LIST",
        help=f"of {', '.join(_suite.OPS)} (default: all)",
    )
    parser.add_argument(
        "--widths",
        type=_widths,
        default=_suite.WIDTHS,
        metavar="LIST",
        help=f"features per node (default: {','.join(map(str, _suite.WIDTHS))})",
    )
    parser.add_argument(
        "--passes",
        type=names_from(_suite.PASSES),
        default=_suite.PASSES,
        metavar="LIST",
        help=f"of {', '.join(_suite.PASSES)} (default: both)",
    )
    add_graph_flags(parser)
    add_run_flags(parser)
    return parser


def add_graph_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--graphs",
        type=names_from((*_suite.GRAPHS, _suite.QUICK_GRAPH)),
        metavar="LIST",
        help=f"of {', '.join(_suite.GRAPHS)} (the default), and {_suite.QUICK_GRAPH}",
    )
    parser.add_argument(
        "--data",
        type=_folder,
        default=os.environ.get("EDGEFOLD_DATA") or None,
        metavar="DIR",
        help="holds graphs/pubmed.mtx.gz, graphs/github.csv.gz and "
        "graphs/squirrel.csv.gz (default: $EDGEFOLD_DATA)",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help=f"take seconds: fewer rounds, and by default only {_suite.QUICK_GRAPH}",
    )


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads",
        type=positive_integer,
        metavar="N",
        help="for every contender (default: as many as edgefold would use)",
    )
    parser.add_argument(
        "--json",
        type=_writable_file,
        metavar="PATH",
        help="also write the results, hardware and versions here",
    )


def load_graphs(
    parser: argparse.ArgumentParser, flags: argparse.Namespace
) -> tuple[dict[str, EdgeList], dict[str, str]]:
    """The chosen graphs, and why any of the default ones had to be left out."""
    graphs, skipped = {}, {}
    defaults = (_suite.QUICK_GRAPH,) if flags.quick else _suite.GRAPHS
    for name in flags.graphs or defaults:
        try:
            graphs[name] = load_graph(name, flags.data)
        except GraphUnavailableError as error:
            if flags.graphs:
                parser.error(f"graph {name}: {error}")
            skipped[name] = str(error)
    return graphs, skipped


def names_from(known: Sequence[str]) -> Callable[[str], tuple[str, ...]]:
    def parse(text: str) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(
                    f"expected some of {', '.join(known)}; got {name!r}"
                )
        return names

    return parse


def _widths(text: str) -> tuple[int, ...]:
    return tuple(dict.fromkeys(map(positive_integer, text.split(","))))


def positive_integer(text: str) -> int:
    if not text.strip().isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer; got {text!r}")
    return int(text)


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(
            f"{text!r} (from --data or $EDGEFOLD_DATA) is not a folder"
        )
    return Path(text)


def _writable_file(text: str) -> Path:
    path = Path(text)
    writable = os.access(path if path.exists() else path.parent, os.W_OK)
    if path.is_dir() or not path.parent.is_dir() or not writable:
        raise argparse.ArgumentTypeError(f"cannot write a file at {text!r}")
    return path
