"""Runs the selected cells, printing the table as it goes."""

from collections.abc import Mapping

from . import _table
from ._environment import describe_environment, use_threads
from ._graphs import EdgeList, power_law_graph
from ._measure import GraphBenchmark
from ._results import Results
from ._suite import Selection


def run(
    selection: Selection,
    graphs: Mapping[str, EdgeList],
    skipped_graphs: Mapping[str, str],
    threads: int | None,
    seconds_per_cell: float,
) -> Results:
    use_threads(threads)
    results = Results(describe_environment(), skipped_graphs=dict(skipped_graphs))
    print(_table.run_heading(results.environment), flush=True)
    for name, why in skipped_graphs.items():
        print(f"Skipping {name}: {why}", flush=True)
    # What the libraries load on first use would otherwise count as a graph's preparation.
    GraphBenchmark("warm-up", power_law_graph(100, 500), seconds_per_cell)
    total = len(graphs) * selection.cells_per_graph
    for name, edges in graphs.items():
        benchmark = GraphBenchmark(name, edges, seconds_per_cell)
        results.graphs[name] = benchmark.describe()
        print(_table.graph_heading(name, results.graphs[name]), flush=True)
        for width in selection.widths:
            for cell in benchmark.cells(selection.ops, width, selection.passes):
                results.cells.append(cell)
                print(_table.row(cell, len(results.cells), total), flush=True)
    print(_table.summary(results))
    return results
