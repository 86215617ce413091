"""Runs the selected cells of the attention suite, printing the table as it goes."""

from argparse import Namespace
from collections.abc import Mapping
from itertools import product
from typing import Any

from .._environment import describe_environment, use_threads
from .._graphs import EdgeList, power_law_graph
from . import contenders, report
from .measure import Effort, GraphBenchmark


def run(
    flags: Namespace, graphs: Mapping[str, EdgeList], skipped_graphs: Mapping[str, str]
) -> dict[str, Any]:
    peers, missing_peers = contenders.find_peers()
    use_threads(flags.threads)  # DGL shares PyTorch's OpenMP runtime
    environment = describe_environment()
    environment["versions"] |= contenders.peer_versions()
    versions = [f"{k} {v or 'absent'}" for k, v in environment["versions"].items()]
    print(
        "Attention, forward and backward, in float32\n"
        f"{', '.join(versions)}\n"
        f"{environment['hardware']['cpu']} ({environment['simd']}), "
        f"threads: {environment['threads']}\n"
        "Times are medians; ~ marks a single run. ratio = faster peer / edgefold.",
        flush=True,
    )
    left_out = {**missing_peers, **skipped_graphs}
    for name, why in left_out.items():
        print(f"Skipping {name}: {why}", flush=True)

    effort = Effort(0.05 if flags.quick else 0.5, flags.thorough)
    # What the libraries load on first use would otherwise count as a graph's preparation.
    GraphBenchmark("warm-up", power_law_graph(100, 500), peers, effort)
    cells, described = [], {}
    for name, edges in graphs.items():
        benchmark = GraphBenchmark(name, edges, peers, effort)
        described[name] = benchmark.describe()
        print(report.heading(name, described[name]), flush=True)
        for kind, shape in product(flags.kinds, flags.shapes):
            cells.append(benchmark.cell(kind, shape))
            print(report.row(cells[-1]), flush=True)
    print(report.summary(cells))
    for name, why in left_out.items():
        print(f"Not run: {name}: {why}")
    return {
        **environment,
        "thorough": flags.thorough,
        "graphs": described,
        "skipped_graphs": skipped_graphs,
        "missing_peers": missing_peers,
        "cells": [cell.to_json() for cell in cells],
        **report.summarize(cells),
    }
