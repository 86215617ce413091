"""The peak memory that GATv2 adds, measured in a fresh process for each framework."""

import importlib.metadata
from typing import Any

import edgefold as ef

from .._environment import describe_machine, is_installed
from .._probe import run_probe
from .._suite import Shape

FRAMEWORKS = ("torch", "jax")
_PROBE = f"{__package__}.memory_probe"


def run(nodes: int, edges: int, shape: Shape, threads: int | None) -> dict[str, Any]:
    if threads:
        ef.set_num_threads(threads)
    environment = describe_machine()
    message_bytes = 4 * edges * shape.heads * shape.width
    print(
        f"GATv2, forward and backward, on {nodes:,} nodes and {edges:,} edges with "
        f"{shape.heads} heads of {shape.width}, float32, threads: {ef.get_num_threads()}\n"
        f"One array of messages would take {message_bytes / 1e6:,.1f} MB",
        flush=True,
    )
    added, missing = {}, {}
    for name in FRAMEWORKS:
        if not is_installed(name):
            missing[name] = f"{name} is not installed"
            print(f"Not run: {missing[name]}", flush=True)
            continue
        environment["versions"][name] = importlib.metadata.version(name)
        (added[name],) = run_probe(
            _PROBE, name, nodes, edges, *shape, ef.get_num_threads()
        )
        print(f"{name}: adds {added[name] / 1e6:,.1f} MB to peak memory", flush=True)
    return {
        **environment,
        "num_nodes": nodes,
        "num_edges": edges,
        **shape._asdict(),
        "message_bytes": message_bytes,
        "added_bytes": added,
        "missing_frameworks": missing,
    }
