"""Messages that are not reduced: one row for each edge."""

from typing import Any

from .._base import tracing
from .._graph.graph import Graph
from ._messages import (
    ARITHMETIC,
    COPIES,
    TARGETS,
    binary,
    check_choice,
    checked_edge_data,
    copy,
)


@tracing.opaque
def gsddmm(
    g: Graph,
    op: str,
    lhs_data: Any,
    rhs_data: Any,
    lhs_target: str = "u",
    rhs_target: str = "v",
) -> Any:
    """`op(lhs_data[lhs_target], rhs_data[rhs_target])` for each edge e = u -> v.

    Args:
        g: The edges.
        op: "add", "sub", "mul" or "div"; "dot", which sums over the last feature axis
            and keeps it with size 1; or "copy_lhs" or "copy_rhs", which ignore the
            other operand.
        lhs_data, rhs_data: After axis 0, their axes are aligned from the right, and
            those that are missing or of size 1 stretch.
        lhs_target, rhs_target: What each operand's rows belong to: "u", "v" or "e"
            (also "src", "dst" or "edge").
    """
    check_choice("op", op, (*ARITHMETIC, "dot", *COPIES))
    check_choice("lhs_target", lhs_target, TARGETS)
    check_choice("rhs_target", rhs_target, TARGETS)
    if op == "copy_lhs":
        return copy(g, "none", lhs_target, lhs_data, "lhs_data")
    if op == "copy_rhs":
        return copy(g, "none", rhs_target, rhs_data, "rhs_data")
    return binary(
        g,
        "none",
        op,
        lhs_target,
        rhs_target,
        lhs_data,
        rhs_data,
        "lhs_data",
        "rhs_data",
    )


def copy_u(g: Graph, x: Any) -> Any:
    """`x[u]` for each edge u -> v."""
    return copy(g, "none", "u", x)


def copy_v(g: Graph, x: Any) -> Any:
    """`x[v]` for each edge u -> v."""
    return copy(g, "none", "v", x)


def copy_e(g: Graph, x: Any) -> Any:
    """`x` itself, which has a row for each edge.

    If the graph has padding, or is being traced, it is a copy with 0 in padding's rows.
    """
    return checked_edge_data(g, x)


def u_add_v(g: Graph, x: Any, y: Any) -> Any:
    """`x[u] + y[v]` for each edge e = u -> v."""
    return binary(g, "none", "add", "u", "v", x, y)


def u_sub_v(g: Graph, x: Any, y: Any) -> Any:
    """`x[u] - y[v]` for each edge e = u -> v."""
    return binary(g, "none", "sub", "u", "v", x, y)


def u_mul_v(g: Graph, x: Any, y: Any) -> Any:
    """`x[u] * y[v]` for each edge e = u -> v."""
    return binary(g, "none", "mul", "u", "v", x, y)


def u_div_v(g: Graph, x: Any, y: Any) -> Any:
    """`x[u] / y[v]` for each edge e = u -> v."""
    return binary(g, "none", "div", "u", "v", x, y)


def u_dot_v(g: Graph, x: Any, y: Any) -> Any:
    """`x[u] . y[v]` for each edge e = u -> v, keeping the last axis with size 1."""
    return binary(g, "none", "dot", "u", "v", x, y)


def u_add_e(g: Graph, x: Any, y: Any) -> Any:
    """`x[u] + y[e]` for each edge e = u -> v."""
    return binary(g, "none", "add", "u", "e", x, y)


def u_sub_e(g: Graph, x: Any, y: Any) -> Any:
    """`x[u] - y[e]` for each edge e = u -> v."""
    return binary(g, "none", "sub", "u", "e", x, y)


def u_mul_e(g: Graph, x: Any, y: Any) -> Any:
    """`x[u] * y[e]` for each edge e = u -> v."""
    return binary(g, "none", "mul", "u", "e", x, y)


def u_div_e(g: Graph, x: Any, y: Any) -> Any:
    """`x[u] / y[e]` for each edge e = u -> v."""
    return binary(g, "none", "div", "u", "e", x, y)


def u_dot_e(g: Graph, x: Any, y: Any) -> Any:
    """`x[u] . y[e]` for each edge e = u -> v, keeping the last axis with size 1."""
    return binary(g, "none", "dot", "u", "e", x, y)


def v_add_u(g: Graph, x: Any, y: Any) -> Any:
    """`x[v] + y[u]` for each edge e = u -> v."""
    return binary(g, "none", "add", "v", "u", x, y)


def v_sub_u(g: Graph, x: Any, y: Any) -> Any:
    """`x[v] - y[u]` for each edge e = u -> v."""
    return binary(g, "none", "sub", "v", "u", x, y)


def v_mul_u(g: Graph, x: Any, y: Any) -> Any:
    """`x[v] * y[u]` for each edge e = u -> v."""
    return binary(g, "none", "mul", "v", "u", x, y)


def v_div_u(g: Graph, x: Any, y: Any) -> Any:
    """`x[v] / y[u]` for each edge e = u -> v."""
    return binary(g, "none", "div", "v", "u", x, y)


def v_dot_u(g: Graph, x: Any, y: Any) -> Any:
    """`x[v] . y[u]` for each edge e = u -> v, keeping the last axis with size 1."""
    return binary(g, "none", "dot", "v", "u", x, y)


def v_add_e(g: Graph, x: Any, y: Any) -> Any:
    """`x[v] + y[e]` for each edge e = u -> v."""
    return binary(g, "none", "add", "v", "e", x, y)


def v_sub_e(g: Graph, x: Any, y: Any) -> Any:
    """`x[v] - y[e]` for each edge e = u -> v."""
    return binary(g, "none", "sub", "v", "e", x, y)


def v_mul_e(g: Graph, x: Any, y: Any) -> Any:
    """`x[v] * y[e]` for each edge e = u -> v."""
    return binary(g, "none", "mul", "v", "e", x, y)


def v_div_e(g: Graph, x: Any, y: Any) -> Any:
    """`x[v] / y[e]` for each edge e = u -> v."""
    return binary(g, "none", "div", "v", "e", x, y)


def v_dot_e(g: Graph, x: Any, y: Any) -> Any:
    """`x[v] . y[e]` for each edge e = u -> v, keeping the last axis with size 1."""
    return binary(g, "none", "dot", "v", "e", x, y)


def e_add_u(g: Graph, x: Any, y: Any) -> Any:
    """`x[e] + y[u]` for each edge e = u -> v."""
    return binary(g, "none", "add", "e", "u", x, y)


def e_sub_u(g: Graph, x: Any, y: Any) -> Any:
    """`x[e] - y[u]` for each edge e = u -> v."""
    return binary(g, "none", "sub", "e", "u", x, y)


def e_mul_u(g: Graph, x: Any, y: Any) -> Any:
    """`x[e] * y[u]` for each edge e = u -> v."""
    return binary(g, "none", "mul", "e", "u", x, y)


def e_div_u(g: Graph, x: Any, y: Any) -> Any:
    """`x[e] / y[u]` for each edge e = u -> v."""
    return binary(g, "none", "div", "e", "u", x, y)


def e_dot_u(g: Graph, x: Any, y: Any) -> Any:
    """`x[e] . y[u]` for each edge e = u -> v, keeping the last axis with size 1."""
    return binary(g, "none", "dot", "e", "u", x, y)


def e_add_v(g: Graph, x: Any, y: Any) -> Any:
    """`x[e] + y[v]` for each edge e = u -> v."""
    return binary(g, "none", "add", "e", "v", x, y)


def e_sub_v(g: Graph, x: Any, y: Any) -> Any:
    """`x[e] - y[v]` for each edge e = u -> v."""
    return binary(g, "none", "sub", "e", "v", x, y)


def e_mul_v(g: Graph, x: Any, y: Any) -> Any:
    """`x[e] * y[v]` for each edge e = u -> v."""
    return binary(g, "none", "mul", "e", "v", x, y)


def e_div_v(g: Graph, x: Any, y: Any) -> Any:
    """`x[e] / y[v]` for each edge e = u -> v."""
    return binary(g, "none", "div", "e", "v", x, y)


def e_dot_v(g: Graph, x: Any, y: Any) -> Any:
    """`x[e] . y[v]` for each edge e = u -> v, keeping the last axis with size 1."""
    return binary(g, "none", "dot", "e", "v", x, y)
