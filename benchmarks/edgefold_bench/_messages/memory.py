"""The peak memory that three Messages add, each measured in a fresh process."""

import edgefold as ef

from .._probe import run_probe
from .._results import Json

WIDTH = 128
# Each case is a layer. The force field's is trained on forces, which are gradients.
CASES = {
    "gated": "forward and backward",
    "gatv2_edge": "forward and backward",
    "force_field": "double backward",
}


def heading(nodes: int, edges: int) -> str:
    return (
        f"\nPeak memory on {nodes:,} nodes and {edges:,} edges at width {WIDTH}, where "
        f"one array of messages would take {4 * edges * WIDTH / 1e6:,.1f} MB"
    )


def measure(case: str, nodes: int, edges: int) -> Json:
    added, gradients = run_probe(
        f"{__package__}.memory_probe", case, nodes, edges, WIDTH, ef.get_num_threads()
    )
    return {
        "case": case,
        "num_nodes": nodes,
        "num_edges": edges,
        "width": WIDTH,
        "added_bytes": added,
        "gradient_bytes": gradients,
        "extra_bytes": max(added - gradients, 0),
    }


def row(entry: Json) -> str:
    return (
        f"  {entry['case']}, {CASES[entry['case']]}: adds "
        f"{entry['extra_bytes'] / 1e6:,.1f} MB beyond its inputs and its "
        f"{entry['gradient_bytes'] / 1e6:,.1f} MB of gradients"
    )
