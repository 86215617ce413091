"""Checks every element of the outputs against float64 values computed on the GPU.

The benchmark's usual reference has tight bounds, but covers only a sample of the rows
of a large graph. It would miss a fault that strikes a few blocks of threads.
"""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from .._attention.reference import scores_and_values
from .._problem import Problem
from .._reference import WrongResultError
from .._suite import ATTENTIONS

# The bound on the relative error in the Euclidean norm. Rounding to float32 leaves
# about 1e-6, and losing one edge in 5 million leaves about 4e-4.
_TOLERANCE = 1e-4
# An output that cancels to 0 has no relative error, so it is held to this magnitude.
_SMALLEST_MAGNITUDE = 1e-3
_ELEMENTS_PER_PIECE = 1 << 27  # One array of float64 messages then takes about 1 GB.


def expected(problem: Problem) -> list[Tensor]:
    """The result and any gradients, computed for some of the destinations at a time."""
    inputs, (operands, upstream) = problem.inputs, problem.arrays("torch")
    edges, device = inputs.edges, inputs.device
    src, dst = (torch.from_numpy(ids).to(device) for ids in (edges.src, edges.dst))
    leaves = [x.detach().double().requires_grad_(problem.backward) for x in operands]
    result = leaves[0].new_zeros(inputs.shape(problem.upstream))
    pieces = 1 + edges.num_edges * math.prod(inputs.features) // _ELEMENTS_PER_PIECE
    for piece in range(pieces):
        ids = (dst % pieces == piece).nonzero().flatten()
        rows = {"src": src[ids], "dst": dst[ids], "edge": ids}
        per_edge = {
            spec.name: x
            if spec.target == "head"
            else x.index_select(0, rows[spec.target])
            for spec, x in zip(problem.operands, leaves, strict=True)
        }
        out = _evaluate(problem.op, per_edge, rows["dst"], edges.num_nodes)
        written = ids if problem.upstream.target == "edge" else slice(None)
        result[written] += out.detach()
        if problem.backward:
            out.backward(upstream[written].double())
    return [result, *(x.grad for x in leaves if x.grad is not None)]


def check(problem: Problem, wanted: list[Tensor], outputs: Sequence[Tensor]) -> float:
    """Returns the largest relative error, or raises WrongResultError."""
    errors: list[float] = []
    for name, right, got in zip(problem.outputs, wanted, outputs, strict=True):
        size = max(float(right.norm()), _SMALLEST_MAGNITUDE * right.numel() ** 0.5)
        errors.append(float((got.detach().reshape(right.shape) - right).norm()) / size)
        if not errors[-1] <= _TOLERANCE:  # This form of the test also catches NaN.
            raise WrongResultError(f"{name} has a relative error of {errors[-1]:.2g}")
    return max(errors)


def _evaluate(op: str, x: dict[str, Tensor], dst: Tensor, num_nodes: int) -> Tensor:
    """`x` holds the operands by name, already gathered onto the edges."""

    def reduce(reducer: str, messages: Tensor) -> Tensor:
        zeros = messages.new_zeros(num_nodes, *messages.shape[1:])
        index = dst.view(-1, *[1] * (messages.ndim - 1)).expand_as(messages)
        return zeros.scatter_reduce(0, index, messages, reducer, include_self=False)

    total = partial(reduce, "sum")

    def softmax(scores: Tensor) -> Tensor:
        powers = (scores - reduce("amax", scores.detach())[dst]).exp()
        return powers / total(powers).index_select(0, dst)

    if op in ATTENTIONS:
        scores, values = scores_and_values(op, x)
        return total(softmax(scores)[..., None] * values)
    return {
        "copy_u_sum": lambda: total(x["u"]),
        "copy_u_mean": lambda: reduce("mean", x["u"]),
        "copy_u_max": lambda: reduce("amax", x["u"]),
        "u_mul_e_sum": lambda: total(x["u"] * x["e"][:, None]),
        "u_mul_e_sum_heads": lambda: total(x["u"] * x["e"]),
        "u_dot_v": lambda: (x["u"] * x["v"]).sum(-1, keepdim=True),
        "u_add_v": lambda: x["u"] + x["v"],
        "edge_softmax": lambda: softmax(x["e"]),
    }[op]()
