"""Attention's expected outputs, and how far a contender may be from them."""

import numpy as np
import torch

from .. import _torch_reference
from .._graphs import EdgeList
from .._problem import Problem
from .._reference import Doubles, Expected

# This is relative to a row's largest value plus a typical value of its array. Sums of
# 100,000 float32 terms stay within it, in any order.
_TOLERANCE = 1e-4


def solve(problem: Problem, edges: EdgeList, arrays: list[Doubles]) -> list[Expected]:
    outputs = _torch_reference.outputs(problem, edges, [*map(torch.from_numpy, arrays)])
    return [_expected(x.numpy()) for x in outputs]


def _expected(values: Doubles) -> Expected:
    largest = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True)
    # A gradient that cancels to 0 throughout still has the rounding errors of its terms.
    # Rows of zeros are those that a region leaves out, and are not typical.
    filled = values[largest.ravel() > 0]
    typical = max(np.sqrt(np.square(filled).sum() / max(filled.size, 1)), 0.01)
    return Expected(values, _TOLERANCE * (largest + typical))
