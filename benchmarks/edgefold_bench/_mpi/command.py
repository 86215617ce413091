"""`edgefold-bench mpi`."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._flag_values import writable_file

FORMAT_VERSION = 1
_MEMORY_RANKS = (1, 2, 4)
_GRADIENT_TITLES = {
    "model": "given the model",
    "list": "given a list of its parameters",
    "step": "with the forward and backward passes",
}


def across_ranks(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    """Times gradient reduction and partitioned kernels under mpirun, and measures memory."""
    parser.add_argument(
        "--json", type=writable_file, help="also write the results to this file"
    )
    parser.add_argument(
        "--quick", action="store_true", help="tiny inputs, to check that it runs"
    )
    flags = parser.parse_args(arguments)
    if shutil.which("mpirun") is None:
        parser.error("Open MPI's mpirun must be on PATH")
    results = {
        "format_version": FORMAT_VERSION,
        "benchmark": "mpi",
        "gradients": _launch("gradients", 2, flags.quick),
        "scaling": _launch("scaling", 2, flags.quick),
        "memory": [_launch("memory", ranks, flags.quick) for ranks in _MEMORY_RANKS],
    }
    print(*_report(results), sep="\n")
    if flags.json:
        flags.json.write_text(json.dumps(results, indent=1) + "\n")


def _launch(case: str, ranks: int, quick: bool) -> Any:
    """Runs the module `case` on single-threaded ranks, and returns its measurements."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "result.json")
        done = subprocess.run(
            [
                *("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)),
                *("--mca", "pml", "ob1", "--mca", "btl", "^tcp"),  # One machine.
                *(sys.executable, "-m", f"{__package__}.rank", case, output),
                *(["quick"] if quick else []),
            ],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            check=False,
        )
        if done.returncode:
            raise SystemExit(f"the {case} benchmark failed on {ranks} ranks")
        return json.loads(output.read_text())


def _report(results: dict[str, Any]) -> list[str]:
    gradients, scaling = results["gradients"], results["scaling"]
    tensors, elements = gradients["tensors"], gradients["elements"]
    lines = [f"Averaging {tensors} gradients, {elements:,} elements in all, on 2 ranks"]
    for key, title in _GRADIENT_TITLES.items():
        ours = gradients[key]["edgefold"]
        lines.append(f"  {title}")
        lines += [
            f"    {name:<14}{seconds * 1e3:9.3f} ms{seconds / ours:7.2f}x"
            for name, seconds in gradients[key].items()
        ]
    lines.append(
        f"Forward and backward on {scaling['nodes']:,} nodes and {scaling['edges']:,} "
        f"edges, {scaling['cut_share']:.1%} of them cut; one thread a rank"
    )
    lines += [
        f"    {name:<14}{times['one'] * 1e3:9.1f} ms on 1 rank"
        f"{times['two'] * 1e3:9.1f} ms on 2{times['one'] / times['two']:7.2f}x"
        for name, times in scaling["layers"].items()
    ]
    lines.append("The largest peak of memory of any rank, from partition_edges on")
    lines += [
        f"    {row['ranks']} rank(s){row['peak_bytes'] / 2**20:12.0f} MiB"
        for row in results["memory"]
    ]
    return lines
