"""The flags that the commands share, all checked before any work starts."""

import importlib
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import edgefold as ef
from edgefold import _core

from . import _flag_values as values
from . import _peers, _suite
from ._environment import is_installed
from ._graphs import EdgeList, GraphUnavailableError, load_graph, read_file
from ._results import printable


class Parser(ArgumentParser):
    """Refuses to write over a file that the same command reads or writes."""

    def parse_args(self, *args: Any, **kwargs: Any) -> Any:
        flags = super().parse_args(*args, **kwargs)
        given = vars(flags)
        taken = [*(given.get("file") or ()), *given.get("paths", ())]
        for flag in ("json", "csv", "plot"):
            if (path := given.get(flag)) is None:
                continue
            if any(_is_same_file(path, other) for other in taken):
                self.error(
                    printable(f"--{flag} would overwrite {path}, which is also in use")
                )
            taken.append(path)
        return flags


def _is_same_file(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.is_file() and path.samefile(other)
    return path.resolve() == other.resolve()


def add_list(
    parser: ArgumentParser,
    flag: str,
    known: Sequence[str],
    default: Sequence[str] | None = None,
) -> None:
    shown = "all" if default in (None, known) else ",".join(default or ())
    parser.add_argument(
        flag,
        type=values.names_from(known),
        default=default or known,
        metavar="LIST",
        help=f"of {', '.join(known)} (default: {shown})",
    )


def add_count(parser: ArgumentParser, flag: str, default: int, meaning: str) -> None:
    parser.add_argument(
        flag,
        type=values.positive_integer,
        default=default,
        metavar="N",
        help=f"{meaning} (default: {default})",
    )


def parse_with_peers(
    parser: ArgumentParser,
    argv: Sequence[str],
    peers: Sequence[str],
    gpu_peers: Sequence[str] = (),
) -> Namespace:
    """Adds --peers and parses. Its default is `peers`, and on a GPU `gpu_peers` too."""
    known = (*peers, *gpu_peers)
    on_gpu = (
        f"; {' and '.join(gpu_peers)} by default only on a GPU" if gpu_peers else ""
    )
    parser.add_argument(
        "--peers",
        type=lambda text: () if text == "none" else values.names_from(known)(text),
        metavar="LIST",
        help=f"of {', '.join(known)}; or none. Each that you name is timed in every "
        f"cell, and gets a figure of its own (default: all that can run{on_gpu})",
    )
    flags = parser.parse_args(argv, Namespace(device="cpu"))
    flags.named_peers = flags.peers or ()
    if flags.peers is None:
        flags.peers = peers if flags.device == "cpu" else known
    return flags


def add_widths_flag(parser: ArgumentParser, widths: Sequence[int]) -> None:
    parser.add_argument(
        "--widths",
        type=values.list_of(values.positive_integer),
        default=widths,
        metavar="LIST",
        help=f"features per node (default: {','.join(map(str, widths))})",
    )


def add_shapes_flag(parser: ArgumentParser, purpose: str = "") -> None:
    default = ",".join(map(str, _suite.SHAPES))
    parser.add_argument(
        "--shapes",
        type=values.list_of(values.shape),
        default=_suite.SHAPES,
        metavar="LIST",
        help=f"{purpose}each HEADSxWIDTH (default: {default})",
    )


def add_device_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        type=values.device,
        default="cpu",
        help="cpu (the default), cuda or cuda:N; a GPU needs PyTorch",
    )


def add_graph_flags(parser: ArgumentParser, also: Sequence[str] = ()) -> None:
    """`also` names more default graphs, which the command makes for itself."""
    defaults = (*_suite.GRAPHS, *also)
    parser.add_argument(
        "--graphs",
        type=values.names_from(
            (*defaults, _suite.QUICK_GRAPH), "; for a file, use --file"
        ),
        metavar="LIST",
        help=f"of {', '.join(defaults)} (the default), and {_suite.QUICK_GRAPH}",
    )
    parser.add_argument(
        "--file",
        type=Path,
        action="append",
        metavar="PATH",
        help="your own graph, in any format of ef.read_graph; may be repeated",
    )
    parser.add_argument(
        "--undirected",
        action="store_true",
        help="give each --file both directions of its edges",
    )
    add_data_flags(parser)


def add_data_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=values.folder,
        default=os.environ.get("EDGEFOLD_DATA") or None,
        metavar="DIR",
        help="holds graphs/pubmed.mtx.gz, graphs/github.csv.gz and "
        "graphs/squirrel.csv.gz (default: $EDGEFOLD_DATA)",
    )
    add_quick_flag(parser)


def add_quick_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--quick",
        action="store_true",
        help="take under a minute: fewer rounds, and by default one small graph",
    )


def add_threads_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--threads",
        type=values.thread_count,
        metavar="N",
        help="for every contender but XLA (default: as many as edgefold would use)",
    )


def add_run_flags(parser: ArgumentParser) -> None:
    add_threads_flag(parser)
    parser.add_argument(
        "--json",
        type=values.writable_file,
        metavar="PATH",
        help="also write the results, hardware and versions here",
    )


def add_timing_flags(parser: ArgumentParser) -> None:
    """Adds the flags that `_run.running` reads."""
    parser.add_argument(
        "--thorough",
        action="store_true",
        help="time every form of each peer on the whole graph, for at least 5 rounds",
    )
    parser.add_argument(
        "--simd",
        type=str.upper,
        choices=_core.simd_targets(),
        help="edgefold's target; AVX3 is AVX-512 (default: the best)",
    )
    add_run_flags(parser)
    add_export_flags(parser)


def add_export_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--csv",
        type=values.writable_file,
        metavar="PATH",
        help="write a row for each cell",
    )
    parser.add_argument(
        "--plot",
        type=values.picture_file,
        metavar="PATH",
        help="draw every cell's ratio, as .svg or, if Matplotlib is installed, .png",
    )


def parse_for_layers(
    parser: ArgumentParser, argv: Sequence[str], gpu_peers: Sequence[str] = ()
) -> Namespace:
    """Adds the flags of every contest with DGL's and PyG's layers, which need PyTorch."""
    add_graph_flags(parser)
    add_timing_flags(parser)
    flags = parse_with_peers(parser, argv, _peers.LAYER_LIBRARIES, gpu_peers)
    require_framework(parser, "torch", flags.device)
    return flags


def require(parser: ArgumentParser, package: str, purpose: str = "this") -> None:
    if not is_installed(package):
        parser.error(f"{purpose} needs {package}; try `pip install {package}`")
    importlib.import_module(package)


def require_framework(parser: ArgumentParser, name: str, device: str = "cpu") -> None:
    if device != "cpu" and name != "torch":
        parser.error(f"--device {device} needs --framework torch, but it is {name}")
    require(parser, name)
    if name == "jax":
        version = importlib.import_module("jax").__version__
        if tuple(map(int, version.split(".")[:2])) < (0, 9):
            parser.error(f"edgefold needs jax 0.9 or later, but this is {version}")
    if device != "cpu":
        gpus = importlib.import_module("torch").cuda.device_count()
        if int(device.partition(":")[2]) >= gpus:
            parser.error(f"--device {device} needs a GPU, but PyTorch finds {gpus}")
        if not ef.build_info()["cuda"]:
            parser.error(
                f"--device {device} needs an edgefold that was built with CUDA"
            )


def load_graphs(
    parser: ArgumentParser, flags: Namespace
) -> tuple[dict[str, EdgeList], dict[str, str]]:
    """Returns the chosen graphs, and the reason for each default one that is missing."""
    graphs, skipped = {}, {}
    defaults = (_suite.QUICK_GRAPH,) if flags.quick else _suite.GRAPHS
    if flags.undirected and not flags.file:
        parser.error("--undirected applies to --file, which was not given")
    for name in flags.graphs or (() if flags.file else defaults):
        if name == _suite.MOLECULES:
            continue
        try:
            graphs[name] = load_graph(name, flags.data)
        except GraphUnavailableError as error:
            if flags.graphs:
                parser.error(f"graph {name}: {error}")
            skipped[name] = str(error)
    for path in dict.fromkeys(flags.file or ()):
        name = str(path.absolute()) if printable(path.name) in graphs else path.name
        try:
            graphs[printable(name)] = read_file(path, flags.undirected, renumber=True)
        except GraphUnavailableError as error:
            parser.error(printable(str(error)))
    return graphs, skipped
