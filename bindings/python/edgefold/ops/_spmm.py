"""Messages from sources and edges, reduced at each destination."""

from typing import Any

from .._base import tracing
from .._graph.graph import Graph
from .._ops.spellings import refuse_swapped
from ._messages import ARITHMETIC, COPIES, REDUCERS, binary, check_choice, copy


@tracing.opaque
def gspmm(g: Graph, op: str, reduce_op: str, lhs_data: Any, rhs_data: Any) -> Any:
    """Reduces, at each destination, `op(lhs_data[u], rhs_data[e])` of its edges.

    Args:
        g: The edges.
        op: "add", "sub", "mul" or "div"; or "copy_lhs" or "copy_rhs", which ignore the
            other operand.
        reduce_op: "sum", "mean", "max" or "min". A destination with no edges gets 0.
        lhs_data: A row for each source node.
        rhs_data: A row for each edge. After axis 0, the two operands' axes are aligned
            from the right, and those that are missing or of size 1 stretch.
    """
    refuse_swapped(reduce_op, op, "op, reduce_op")
    check_choice("op", op, (*ARITHMETIC, *COPIES))
    check_choice("reduce_op", reduce_op, REDUCERS)
    if op == "copy_lhs":
        return copy(g, reduce_op, "u", lhs_data, "lhs_data")
    if op == "copy_rhs":
        return copy(g, reduce_op, "e", rhs_data, "rhs_data")
    return binary(
        g, reduce_op, op, "u", "e", lhs_data, rhs_data, "lhs_data", "rhs_data"
    )


def copy_u_sum(g: Graph, x: Any) -> Any:
    """The sum of `x[u]` over the edges e = u -> v of each v, or 0 if none."""
    return copy(g, "sum", "u", x)


def copy_u_mean(g: Graph, x: Any) -> Any:
    """The mean of `x[u]` over the edges e = u -> v of each v, or 0 if none."""
    return copy(g, "mean", "u", x)


def copy_u_max(g: Graph, x: Any) -> Any:
    """The maximum of `x[u]` over the edges e = u -> v of each v, or 0 if none."""
    return copy(g, "max", "u", x)


def copy_u_min(g: Graph, x: Any) -> Any:
    """The minimum of `x[u]` over the edges e = u -> v of each v, or 0 if none."""
    return copy(g, "min", "u", x)


def copy_e_sum(g: Graph, x: Any) -> Any:
    """The sum of `x[e]` over the edges e = u -> v of each v, or 0 if none."""
    return copy(g, "sum", "e", x)


def copy_e_mean(g: Graph, x: Any) -> Any:
    """The mean of `x[e]` over the edges e = u -> v of each v, or 0 if none."""
    return copy(g, "mean", "e", x)


def copy_e_max(g: Graph, x: Any) -> Any:
    """The maximum of `x[e]` over the edges e = u -> v of each v, or 0 if none."""
    return copy(g, "max", "e", x)


def copy_e_min(g: Graph, x: Any) -> Any:
    """The minimum of `x[e]` over the edges e = u -> v of each v, or 0 if none."""
    return copy(g, "min", "e", x)


def u_add_e_sum(g: Graph, x: Any, y: Any) -> Any:
    """The sum of `x[u] + y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "sum", "add", "u", "e", x, y)


def u_add_e_mean(g: Graph, x: Any, y: Any) -> Any:
    """The mean of `x[u] + y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "mean", "add", "u", "e", x, y)


def u_add_e_max(g: Graph, x: Any, y: Any) -> Any:
    """The maximum of `x[u] + y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "max", "add", "u", "e", x, y)


def u_add_e_min(g: Graph, x: Any, y: Any) -> Any:
    """The minimum of `x[u] + y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "min", "add", "u", "e", x, y)


def u_sub_e_sum(g: Graph, x: Any, y: Any) -> Any:
    """The sum of `x[u] - y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "sum", "sub", "u", "e", x, y)


def u_sub_e_mean(g: Graph, x: Any, y: Any) -> Any:
    """The mean of `x[u] - y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "mean", "sub", "u", "e", x, y)


def u_sub_e_max(g: Graph, x: Any, y: Any) -> Any:
    """The maximum of `x[u] - y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "max", "sub", "u", "e", x, y)


def u_sub_e_min(g: Graph, x: Any, y: Any) -> Any:
    """The minimum of `x[u] - y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "min", "sub", "u", "e", x, y)


def u_mul_e_sum(g: Graph, x: Any, y: Any) -> Any:
    """The sum of `x[u] * y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "sum", "mul", "u", "e", x, y)


def u_mul_e_mean(g: Graph, x: Any, y: Any) -> Any:
    """The mean of `x[u] * y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "mean", "mul", "u", "e", x, y)


def u_mul_e_max(g: Graph, x: Any, y: Any) -> Any:
    """The maximum of `x[u] * y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "max", "mul", "u", "e", x, y)


def u_mul_e_min(g: Graph, x: Any, y: Any) -> Any:
    """The minimum of `x[u] * y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "min", "mul", "u", "e", x, y)


def u_div_e_sum(g: Graph, x: Any, y: Any) -> Any:
    """The sum of `x[u] / y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "sum", "div", "u", "e", x, y)


def u_div_e_mean(g: Graph, x: Any, y: Any) -> Any:
    """The mean of `x[u] / y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "mean", "div", "u", "e", x, y)


def u_div_e_max(g: Graph, x: Any, y: Any) -> Any:
    """The maximum of `x[u] / y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "max", "div", "u", "e", x, y)


def u_div_e_min(g: Graph, x: Any, y: Any) -> Any:
    """The minimum of `x[u] / y[e]` over the edges e = u -> v of each v, or 0 if none."""
    return binary(g, "min", "div", "u", "e", x, y)
