"""Checks a contender's outputs against float64 values that no contender computed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._frameworks import rows_of, type_of
from ._graphs import EdgeList, Ids
from ._problem import Problem, Spec
from ._region import Region
from ._results import Times

Doubles = NDArray[np.float64]

# A problem in which edges x width exceeds this is checked on a sample of its rows.
_ELEMENTS, _THOROUGH_ELEMENTS = 1 << 19, 1 << 24
_LINEAR_OPS = ("copy_u_sum", "u_mul_e_sum", "u_mul_e_sum_heads", "u_dot_v", "u_add_v")


class WrongResultError(Exception):
    """A contender disagrees with the reference."""


def raise_if_outvoted(times: Times) -> None:
    """A disagreement is blamed on edgefold unless some peer got the same outputs."""
    if any(peer.seconds_by_form for peer in times.peers.values()):
        return
    for name, peer in times.peers.items():
        for reason in peer.failed_forms.values():
            kind, _, detail = reason.partition(": ")
            if kind == WrongResultError.__name__:
                raise WrongResultError(f"no peer agrees with it; in {name}, {detail}")


@dataclass(frozen=True)
class Expected:
    values: Doubles
    tolerance: Doubles  # broadcasts to them
    peer_tolerance: Doubles | None = None  # where a peer promises less than edgefold

    def take(self, rows: Ids) -> "Expected":
        looser = None if self.peer_tolerance is None else self.peer_tolerance[rows]
        return Expected(self.values[rows], self.tolerance[rows], looser)

    def of_a_peer(self) -> "Expected":
        if self.peer_tolerance is None:
            return self
        return Expected(self.values, self.peer_tolerance)

    def check(self, got: Doubles, name: str, rows: Ids | None = None) -> None:
        """Raises at the first bad element. `rows` are the ids of the rows of `got`."""
        got = got.reshape(self.values.shape)
        close = np.abs(got - self.values) <= self.tolerance  # False for NaN
        if not close.all():
            at = tuple(np.argwhere(~close)[0].tolist())
            row = at[0] if rows is None else int(rows[at[0]])
            raise WrongResultError(
                f"{name}{[row, *at[1:]]} is {got[at]:.8g}, expected {self.values[at]:.8g}"
            )


# A solver takes a problem, a region's edges, and the region's rows of the operands and
# the upstream gradient. It returns the expected value of each output.
Solve = Callable[[Problem, EdgeList, list[Doubles]], Sequence[Expected]]


class Regions:
    """A cache of the regions of one graph."""

    def __init__(self, edges: EdgeList, thorough: bool = False) -> None:
        self._edges = edges
        self._elements = _THOROUGH_ELEMENTS if thorough else _ELEMENTS
        self._found: dict[tuple[int, bool], Region] = {}

    def suited_to(self, problem: Problem) -> Region:
        num_edges = max(self._elements // math.prod(problem.inputs.features), 64)
        key = num_edges, problem.op not in _LINEAR_OPS
        if key not in self._found:
            self._found[key] = Region.of(self._edges, *key)
        return self._found[key]


class Reference:
    """The right answers to a problem."""

    def __init__(self, problem: Problem, regions: Regions, solve: Solve) -> None:
        self._problem, self._region = problem, regions.suited_to(problem)
        specs = (*problem.operands, *[problem.upstream] * problem.backward)
        arrays = [rows_of(problem.inputs.values(x), self._rows(x)) for x in specs]
        solved = solve(problem, self._region.edges, arrays)
        self._expected: dict[str, tuple[Expected, Ids]] = {}
        for (name, spec), expected in zip(problem.outputs.items(), solved, strict=True):
            if spec.target != "head":
                whole = self._region.whole[spec.target]
                self._expected[name] = expected.take(whole), self._rows(spec)[whole]
            elif self._region.is_everything:
                self._expected[name] = expected, self._rows(spec)

    def check(self, outputs: Sequence[Any], of_a_peer: bool = False) -> None:
        inputs = self._problem.inputs
        specs = self._problem.outputs.items()
        for output, (name, spec) in zip(outputs, specs, strict=True):
            if getattr(output, "is_sparse_csr", False):
                output = output.detach().values()
            shape, wanted = tuple(output.shape), inputs.shape(spec)
            # One value per edge may come as a column, or not.
            fits = wanted in (shape, (*shape, 1)) or shape == (*wanted, 1)
            if not fits or type_of(output) != inputs.dtype:
                raise WrongResultError(
                    f"{name} is {type_of(output)} {shape}, expected {inputs.dtype} {wanted}"
                )
            if name not in self._expected:
                self._expected[name] = _as_first_seen(output), self._rows(spec)
            expected, rows = self._expected[name]
            expected = expected.of_a_peer() if of_a_peer else expected
            expected.check(rows_of(output, rows), name, rows)

    def _rows(self, spec: Spec) -> Ids:
        if spec.target == "head":
            return np.arange(self._problem.inputs.features[0])
        return self._region.rows[spec.target]


def _as_first_seen(output: Any) -> Expected:
    """A sum over every edge cannot be sampled, so the contenders must agree on it."""
    values = rows_of(output, np.arange(output.shape[0]))
    return Expected(values, np.full(values.shape, 1e-3 * np.abs(values).max()))
