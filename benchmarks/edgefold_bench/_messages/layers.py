"""The published layers whose messages are timed, and the shapes of their operands.

A linear map that a layer applies to nodes before it forms its messages is left out,
because it costs every contender the same.
"""

import math
from typing import NamedTuple

EDGE_FEATURES = 16
RELATIONS = 32
RADIAL_FUNCTIONS = 20
CUTOFF = 5.0  # No two nodes are this far apart, as in a force field's neighbour list.
SOFTENING = 1e-6  # This keeps the length of a self-loop differentiable.
GEN_EPSILON = 1e-7
SMALLEST_STD = math.sqrt(1e-5)  # PyG's PNA turns a smaller standard deviation into 0.

NAMES = (
    *("gine", "gated", "gatv2_edge", "transformer_edge", "pna"),
    *("rgcn", "cgconv", "gen", "edgeconv", "force_field"),
)


class Operand(NamedTuple):
    target: str  # "node", "edge", or "shared" for a parameter
    shape: tuple[int, ...]  # without the axis of nodes or edges


class Signature(NamedTuple):
    operands: dict[str, Operand]  # in the order that the layer's functions take them
    result: Operand
    num_results: int = 1


def split_into_heads(width: int) -> tuple[int, int]:
    """Returns the number of heads, which is 4 if that divides `width`, and their width."""
    heads = math.gcd(4, width)
    return heads, width // heads


def signature(layer: str, width: int) -> Signature:
    def shared(*shape: int) -> Operand:
        return Operand("shared", shape)

    node, headed = Operand("node", (width,)), Operand("node", split_into_heads(width))
    edge, features = Operand("edge", (width,)), Operand("edge", (EDGE_FEATURES,))
    bias, of_features = shared(width), shared(EDGE_FEATURES, width)
    of_ends, of_all = shared(2 * width, width), shared(2 * width + EDGE_FEATURES, width)
    embedded = {"e": features, "w": of_features}
    return {
        "gine": Signature({"x": node, "e": edge}, node),
        "gated": Signature({"k": node, "q": node, "v": node}, node),
        "gatv2_edge": Signature(
            {"a": headed, "b": headed, **embedded, "att": shared(*headed.shape)}, headed
        ),
        "transformer_edge": Signature(
            {"q": headed, "k": headed, "v": headed, **embedded}, headed
        ),
        "pna": Signature({"x": node, "w": of_ends, "b": bias}, node, num_results=4),
        "rgcn": Signature({"x": node, "w": shared(RELATIONS, width, width)}, node),
        "cgconv": Signature(
            {"x": node, "e": features}
            | {"w_gate": of_all, "b_gate": bias, "w_core": of_all, "b_core": bias},
            node,
        ),
        "gen": Signature({"x": node, "e": edge}, node),
        "edgeconv": Signature(
            {"x": node, "w1": of_ends, "b1": bias}
            | {"w2": shared(width, width), "b2": bias},
            node,
        ),
        "force_field": Signature(
            {"position": Operand("node", (3,)), "x": node}
            | {"w": shared(RADIAL_FUNCTIONS, width), "b": bias},
            node,
        ),
    }[layer]
