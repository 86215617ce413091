"""Attention and its gradients in float64, by dense code that no contender shares."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .._graphs import EdgeList
from .._problem import Problem
from .._reference import Doubles, Expected
from .._suite import NEGATIVE_SLOPE

# This is relative to a row's largest value plus a typical value of its array. Sums of
# 100,000 float32 terms stay within it, in any order.
_TOLERANCE = 1e-4


def solve(problem: Problem, edges: EdgeList, arrays: list[Doubles]) -> list[Expected]:
    """Destinations of equal degree form a dense block, which autograd differentiates."""
    operands = [torch.from_numpy(x) for x in arrays[: len(problem.operands)]]
    grads = [torch.zeros_like(x) for x in operands]
    result = operands[0].new_zeros(edges.num_nodes, *problem.inputs.features)
    heads = torch.arange(problem.inputs.features[0])
    for nodes, sources in _blocks(edges):
        by_target = {"src": sources, "dst": nodes[:, None], "head": heads}
        rows = [by_target[spec.target] for spec in problem.operands]
        block = [x[ids].requires_grad_() for x, ids in zip(operands, rows, strict=True)]
        names = (spec.name for spec in problem.operands)
        # The axes are destination, incoming edge, head and feature.
        scores, values = scores_and_values(problem.op, dict(zip(names, block)))
        out = (scores.softmax(dim=1)[..., None] * values).sum(dim=1)
        result[nodes] = out.detach()
        if not problem.backward:
            continue
        parts = torch.autograd.grad(out, block, torch.from_numpy(arrays[-1])[nodes])
        for grad, ids, part in zip(grads, rows, parts, strict=True):
            grad.index_add_(0, ids.flatten(), part.flatten(0, ids.ndim - 1))
    return [_expected(x.numpy()) for x in (result, *grads)[: len(problem.outputs)]]


def _blocks(edges: EdgeList) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields the n destinations of one degree, and their (n, degree) sources."""
    degrees = edges.in_degrees
    starts = np.cumsum(degrees) - degrees
    for degree in np.unique(degrees[degrees > 0]):
        nodes = np.flatnonzero(degrees == degree)
        sources = edges.src[starts[nodes, None] + np.arange(degree)]
        yield torch.from_numpy(nodes), torch.from_numpy(sources)


def _expected(values: Doubles) -> Expected:
    largest = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True)
    # A gradient that cancels to 0 throughout still has the rounding errors of its terms.
    # Rows of zeros are those that a region leaves out, and are not typical.
    filled = values[largest.ravel() > 0]
    typical = max(np.sqrt(np.square(filled).sum() / max(filled.size, 1)), 0.01)
    return Expected(values, _TOLERANCE * (largest + typical))


def scores_and_values(kind: str, x: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """`x` holds the operands by name, already gathered onto the edges."""
    if kind == "dot":
        scores = (x["q"] * x["k"]).sum(dim=-1) / x["q"].shape[-1] ** 0.5
    elif kind == "gat":
        scores = F.leaky_relu(x["src_score"] + x["dst_score"], NEGATIVE_SLOPE)
    else:
        hidden = F.leaky_relu(x["src"] + x["dst"], NEGATIVE_SLOPE)
        scores = (hidden * x["weight"]).sum(dim=-1)
    return scores, x["src" if kind == "gatv2" else "v"]
