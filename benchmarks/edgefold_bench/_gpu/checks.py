"""Checks every element of a cell's outputs against float64 values computed on the GPU.

The usual reference has tighter bounds, but covers only a sample of a large graph's
rows. Alone, it would miss a fault that strikes a few blocks of threads.
"""

from collections.abc import Callable, Sequence

from torch import Tensor

from .. import _torch_reference
from .._problem import Problem
from .._reference import Reference, WrongResultError

# This bounds the relative error in the Euclidean norm. Rounding to float32 leaves
# about 1e-6, and losing one edge in 5 million leaves about 4e-4.
_TOLERANCE = 1e-4
# An output that cancels to 0 has no relative error, so it is held to this magnitude.
_SMALLEST_MAGNITUDE = 1e-3

# A check raises WrongResultError, or returns the relative error of each output.
Check = Callable[[Sequence[Tensor]], list[float]]


def make_checks(problem: Problem, sample: Reference) -> tuple[Check, Check]:
    """Returns the check for edgefold, and the check for a peer."""
    wanted = []
    # Half types round too coarsely, and tie too often, for one bound on the whole.
    if problem.inputs.dtype in ("float32", "float64"):
        operands, upstream = problem.arrays("torch")
        arrays = [*operands, upstream]
        wanted = _torch_reference.outputs(problem, problem.inputs.edges, arrays)

    def check(outputs: Sequence[Tensor], of_a_peer: bool = False) -> list[float]:
        sample.check(outputs, of_a_peer)
        return [*map(_checked_error, problem.outputs, outputs, wanted)]

    return check, lambda outputs: check(outputs, of_a_peer=True)


def _checked_error(name: str, got: Tensor, wanted: Tensor) -> float:
    size = max(float(wanted.norm()), _SMALLEST_MAGNITUDE * wanted.numel() ** 0.5)
    error = float((got.detach().reshape(wanted.shape) - wanted).norm() / size)
    if not error <= _TOLERANCE:  # This form of the test also catches NaN.
        raise WrongResultError(f"{name} has a relative error of {error:.2g}")
    return error
