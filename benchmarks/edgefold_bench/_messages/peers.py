"""The peers of a Message, and how much memory each of them needs."""

from collections.abc import Callable, Sequence
from typing import Protocol

from .._contest import Call
from .._environment import is_installed
from . import layers
from .problem import LayerProblem
from .torch_peers import Compiled, Eager

# The most arrays of edges x width that each peer was seen to hold at once at width 64,
# rounded up. Each pair is for the forward pass, and for both passes.
_ARRAYS_OF_MESSAGES = {
    "gine": {"eager": (3, 4), "compile": (2, 2), "jax": (2, 4)},
    "gated": {"eager": (4, 6), "compile": (2, 2), "jax": (2, 6)},
    "gatv2_edge": {"eager": (5, 7), "compile": (2, 3), "jax": (4, 10)},
    "transformer_edge": {"eager": (5, 7), "compile": (2, 4), "jax": (4, 6)},
    "pna": {"eager": (5, 11), "compile": (4, 6), "jax": (5, 8)},
    "rgcn": {"eager": (4, 4), "compile": (2, 2), "jax": (3, 4)},
    "cgconv": {"eager": (6, 9), "compile": (5, 7), "jax": (5, 9)},
    "gen": {"eager": (5, 10), "compile": (3, 4), "jax": (4, 8)},
    "edgeconv": {"eager": (6, 10), "compile": (4, 6), "jax": (5, 7)},
    "force_field": {"eager": (4, 8), "compile": (2, 3), "jax": (3, 9)},
}
_NODE_ARRAYS = 3  # for each result
# In a narrower layer, the arrays of edge features and of scalars are what counts.
_SMALLEST_WIDTH = 32


class Peer(Protocol):
    def makers(
        self, problem: LayerProblem, backward: bool
    ) -> dict[str, Callable[[], Call]]:
        """For each form, returns a function that prepares and compiles its call."""


def find(
    names: Sequence[str], thorough: bool
) -> tuple[dict[str, Peer], dict[str, str]]:
    """Returns each peer that can run, and why the others cannot."""
    peers: dict[str, Peer] = {"eager": Eager(), "compile": Compiled(thorough)}
    if "jax" in names and is_installed("jax"):
        from .jax_peer import Jitted

        peers["jax"] = Jitted()
    missing = {name: f"{name} is not installed" for name in names if name not in peers}
    return {name: peers[name] for name in names if name in peers}, missing


def needed_bytes(peer: str, problem: LayerProblem, backward: bool) -> int:
    edges = problem.topology.edges
    arrays = _ARRAYS_OF_MESSAGES[problem.layer][peer][backward]
    rows = arrays * edges.num_edges
    if problem.layer == "rgcn":  # Two of its forms hold every node in every relation.
        rows += (1 + backward) * layers.RELATIONS * edges.num_nodes
    on_edges = 4 * rows * max(problem.width, _SMALLEST_WIDTH)
    return on_edges + _NODE_ARRAYS * (1 + backward) * problem.result_bytes
