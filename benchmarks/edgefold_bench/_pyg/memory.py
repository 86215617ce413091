"""How much memory a step will need, so that one that cannot fit is never started."""

from .training import Task

# The most arrays of edges x width that a step was seen to hold at once at width 64,
# rounded up: in eager PyG, and compiled.
_EDGE_ARRAYS = {
    "gcn": (2.7, 1.5),
    "sage": (1.5, 1.5),
    "gin": (1.5, 1.5),
    "gine": (5.3, 2.0),
    "gat": (6.3, 3.9),
    "gatv2": (10.8, 5.3),
    "transformer": (11.0, 6.8),
    "resgated": (7.4, 3.4),
    "gen": (14.5, 9.7),
    "cgconv": (13.9, 11.2),
    "edgeconv": (13.6, 8.9),
    "pna": (13.9, 9.0),
    "rgcn": (1.2, 2.0),
}
_FUSED_EDGE_ARRAYS = 0.5  # A fused step holds ids, weights and scores, but no messages.
_NODE_ARRAYS, _MORE_NODE_ARRAYS = 32, {"pna": 100, "rgcn": 100}
# In a narrower layer, the arrays of edge features and of ids are what counts.
_SMALLEST_WIDTH = 32


def needed_bytes(contender: str, task: Task) -> int:
    """`contender` is a peer or "edgefold"."""
    eager, compiled = _EDGE_ARRAYS[task.model]
    on_edges = {"eager": eager, "compile": compiled}.get(contender, _FUSED_EDGE_ARRAYS)
    on_nodes = _MORE_NODE_ARRAYS.get(task.model, _NODE_ARRAYS)
    edges = task.data.graphs[0]
    rows = on_edges * edges.num_edges + on_nodes * edges.num_nodes
    return int(4 * rows * max(task.width, _SMALLEST_WIDTH))
