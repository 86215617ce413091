"""`edgefold-bench goals`."""

import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from .. import _flags
from .._graphs import is_available
from .._reports import json_file
from . import parts, verdicts


def goals(parser: ArgumentParser, argv: Sequence[str]) -> int:
    """Runs every benchmark behind the documented figures, and holds each against its goal.

    Each part writes its JSON into the folder. The table at the end is of all that the
    folder holds, so a part can be run again on its own.
    """
    _flags.add_list(parser, "--only", tuple(parts.PARTS))
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("bench-results"),
        metavar="DIR",
        help="(default: bench-results)",
    )
    parser.add_argument(
        "--jax-python",
        default=sys.executable,
        metavar="PATH",
        help="an interpreter with JAX 0.9 or later and a recent PyTorch, which DGL's "
        f"cannot have, for {', '.join(parts.NEED_RECENT_FRAMEWORKS)} "
        "(default: this one)",
    )
    _flags.add_data_flags(parser)
    _flags.add_threads_flag(parser)
    flags = parser.parse_args(argv)
    flags.out.mkdir(parents=True, exist_ok=True)

    seconds, failed = {}, {}
    for name in flags.only:
        print(f"\n== {name}", flush=True)
        path = flags.out / f"{name}.json"
        path.unlink(missing_ok=True)  # If the part fails, it must not seem to have run.
        needs_recent = name in parts.NEED_RECENT_FRAMEWORKS
        python = flags.jax_python if needs_recent else sys.executable
        # Each part gets a process, so that none inherits another's heap or threads.
        command = [python, "-m", "edgefold_bench", *_arguments(name, flags)]
        start = time.perf_counter()
        if status := subprocess.call([*command, "--json", str(path)]):
            failed[name] = status
        seconds[name] = time.perf_counter() - start

    try:
        saved = {
            k: json_file.read(path) for k, path in parts.saved_in(flags.out).items()
        }
    except json_file.BadResultsError as error:
        parser.error(str(error))
    print("\nUnless it says otherwise, a figure is the fastest peer's time over ours.")
    print(verdicts.as_text(verdicts.rows(saved)))
    print(f"Seconds: {', '.join(f'{name} {x:.0f}' for name, x in seconds.items())}")
    print(f"For the tables: edgefold-bench report {flags.out}")
    for name, status in failed.items():
        print(
            f"{parser.prog}: error: {name} ended with status {status}", file=sys.stderr
        )
    return int(bool(failed))


def _arguments(name: str, flags: Namespace) -> list[str]:
    arguments = list(parts.PARTS[name])
    if flags.threads and "--threads" not in arguments:
        arguments += ["--threads", str(flags.threads)]
    if flags.data and name not in parts.WITHOUT_DATA:
        arguments += ["--data", str(flags.data)]
    if flags.quick and name != "attention-memory":
        arguments.append("--quick")
    elif name in parts.EXTRAS:
        graphs = (x for x in parts.SUBSET_GRAPHS if is_available(x, flags.data))
        arguments += ["--graphs", ",".join(graphs)]
    return arguments
