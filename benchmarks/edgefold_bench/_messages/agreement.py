"""Checks that two contenders computed the same results and gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._frameworks import rows_of
from .._graphs import Ids
from .._reference import Doubles, Expected, WrongResultError
from .problem import LayerProblem

_ROWS, _THOROUGH_ROWS = 1 << 12, 1 << 17
# A result's tolerance is relative to its row's largest value plus a typical value.
_RESULT_TOLERANCE = 2e-4
# PNA's standard deviation jumps from 0.003 to 0, and PyG's formula for it cancels.
_STD_TOLERANCE = 4e-3
# Rounding can flip a ReLU or the winner of a maximum, which changes a few elements of a
# gradient completely. So a gradient's tolerance is relative to its norm.
_GRADIENT_TOLERANCE = 1e-2
_NEGLIGIBLE_ELEMENT = 1e-3  # A gradient that cancels to 0 still has rounding errors.


class Agreement:
    """The first outputs that it is shown become those that later ones must match."""

    def __init__(
        self, problem: LayerProblem, backward: bool, thorough: bool = False
    ) -> None:
        operands, _, self._num_results = problem.signature
        self._names = [f"result {i}" for i in range(self._num_results)]
        self._names += [f"the gradient of {name}" for name in operands if backward]
        self._std = "result 3" if problem.layer == "pna" else None
        self._edges = problem.topology.edges
        self._num_rows = _THOROUGH_ROWS if thorough else _ROWS
        self._first: dict[str, tuple[tuple[int, ...], Ids, Doubles]] = {}

    def check(self, outputs: Sequence[Any]) -> None:
        results, *gradients = outputs
        arrays = [*results, *gradients] if self._num_results > 1 else outputs
        for number, (name, array) in enumerate(zip(self._names, arrays, strict=True)):
            if name not in self._first:
                rows = self._sample(array.shape[0])
                self._first[name] = tuple(array.shape), rows, rows_of(array, rows)
                if not np.isfinite(self._first[name][2]).all():
                    raise WrongResultError(f"{name} is not finite")
                continue
            shape, rows, wanted = self._first[name]
            if tuple(array.shape) != shape:
                raise WrongResultError(
                    f"{name} has shape {tuple(array.shape)}, expected {shape}"
                )
            got = rows_of(array, rows)
            if number >= self._num_results:
                check_gradient(name, got, wanted)
                continue
            size = np.abs(wanted)
            largest = size.max(axis=tuple(range(1, size.ndim)), keepdims=True)
            tolerance = _RESULT_TOLERANCE * (largest + size.mean())
            tolerance += _STD_TOLERANCE * (name == self._std)
            Expected(wanted, tolerance).check(got, name, rows)

    def _sample(self, count: int) -> Ids:
        """Chooses random rows. For an array of nodes, it adds the two largest hubs."""
        if count <= self._num_rows:
            return np.arange(count)
        rows = np.random.default_rng(0).integers(count, size=self._num_rows)
        if count == self._edges.num_nodes:
            rows[:2] = self._edges.in_degrees.argmax(), self._edges.out_degrees.argmax()
        return rows


def check_gradient(name: str, got: Doubles, wanted: Doubles) -> None:
    norm = max(float(np.linalg.norm(wanted)), _NEGLIGIBLE_ELEMENT * wanted.size**0.5)
    error = np.linalg.norm(got - wanted) / norm
    if not error <= _GRADIENT_TOLERANCE:  # NaN fails too.
        raise WrongResultError(f"{name} is off by {error:.2g} of its norm")
