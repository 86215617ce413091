"""Products of each row with a matrix of its own choosing, as folds."""

from typing import Any

from .._base import tracing
from .._base.arguments import checked_ids, is_symbolic_integer
from .._calls.dispatch import common_backend
from .._graph.sizes import compiler_of
from .._ops.fold import fold_with_names
from .._ops.message import dst, edge
from ._segments import segment_graph


@tracing.opaque
def segment_mm(a: Any, b: Any, seglen_a: Any) -> Any:
    """Multiplies each segment of `a`'s rows by its own matrix.

    Args:
        a: Of shape `(N, D1)`.
        b: Of shape `(R, D1, D2)`, with a matrix for each segment.
        seglen_a: The number of rows in each of the R segments, in order. The sum is N.
    """
    rows, matrices = _check_shapes(a, b)
    mix_up = rows, "if it holds an id for each row of a, call gather_mm"
    _check_length(seglen_a, "seglen_a", matrices, "matrix of b", mix_up)
    graph = segment_graph(seglen_a, a, ("seglen_a", "a"))
    return fold_with_names("none", graph, edge(a) @ dst(b), {"edge": "a", "dst": "b"})


@tracing.opaque
def gather_mm(a: Any, b: Any, *, idx_b: Any) -> Any:
    """Multiplies row `i` of `a`, of shape `(N, D1)`, by the matrix `b[idx_b[i]]`.

    `b` has shape `(R, D1, D2)`.
    """
    rows, matrices = _check_shapes(a, b)
    mix_up = matrices, "if it holds a segment's length for each matrix, call segment_mm"
    _check_length(idx_b, "idx_b", rows, "row of a", mix_up)
    names = {"edge": "a", "table": "b", "edge map": "idx_b"}
    lengths = [rows]
    if is_symbolic_integer(rows) and (compiler := compiler_of([a, idx_b])):
        lengths = compiler.as_array(rows)[None]  # A list would make it a constant.
    return fold_with_names(
        "none", segment_graph(lengths, a), edge(a) @ edge(b, map=idx_b), names
    )


def _check_shapes(a: Any, b: Any) -> tuple[int, int]:
    """Returns N and R."""
    backend = common_backend({"a": a, "b": b})
    rows, matrices = backend.describe(a, "a")[0], backend.describe(b, "b")[0]
    if len(rows) != 2 or len(matrices) != 3 or rows[1] != matrices[1]:
        raise ValueError(
            "a and b must have the shapes (N, D1) and (R, D1, D2), but have "
            f"{tuple(rows)} and {tuple(matrices)}"
        )
    return rows[0], matrices[0]


def _check_length(
    ids: Any, argument: str, length: int, owner: str, mix_up: tuple[int, str]
) -> None:
    """`mix_up` is the length that the other function takes, and what to say of it."""
    backend, ids = checked_ids(ids, argument)
    if tuple(shape := backend.describe(ids, argument)[0]) != (length,):
        advice = f"; {mix_up[1]}" if tuple(shape) == mix_up[:1] else ""
        raise ValueError(
            f"{argument} must have shape ({length},), an entry for each {owner}, but has "
            f"shape {tuple(shape)}{advice}"
        )
