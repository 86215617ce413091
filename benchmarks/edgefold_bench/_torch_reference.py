"""Every op and attention by its definition, in float64 PyTorch, with autograd."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ._graphs import EdgeList
from ._problem import Problem
from ._suite import NEGATIVE_SLOPE

_ELEMENTS_PER_PIECE = 1 << 27  # One array of float64 messages then takes about 1 GB.


def outputs(
    problem: Problem, edges: EdgeList, arrays: Sequence[Tensor]
) -> list[Tensor]:
    """Computes the result and any gradients, for some of the destinations at a time.

    `arrays` holds the operands and then, for a backward pass, the upstream gradient.
    """
    operands, is_per_edge = problem.operands, problem.upstream.target == "edge"
    leaves = [x.detach().double().requires_grad_() for x in arrays[: len(operands)]]
    src, dst = (
        torch.from_numpy(x).to(arrays[0].device) for x in (edges.src, edges.dst)
    )
    count = edges.num_edges if is_per_edge else edges.num_nodes
    result = leaves[0].new_zeros(count, *problem.upstream.tail)
    pieces = 1 + len(src) * math.prod(problem.inputs.features) // _ELEMENTS_PER_PIECE
    for piece in range(pieces):
        ids = (dst % pieces == piece).nonzero().flatten()
        rows = {"src": src[ids], "dst": dst[ids], "edge": ids}
        gathered = [
            x if spec.target == "head" else x.index_select(0, rows[spec.target])
            for spec, x in zip(operands, leaves, strict=True)
        ]
        out = _evaluate(problem.op, gathered, rows["dst"], edges.num_nodes)
        written = ids if is_per_edge else slice(None)
        result[written] += out.detach()
        if problem.backward:
            out.backward(arrays[-1][written].double())
    return [result, *(x.grad for x in leaves if x.grad is not None)]


def _evaluate(op: str, x: list[Tensor], dst: Tensor, num_nodes: int) -> Tensor:
    """`x` holds the operands, already gathered onto the edges."""

    def reduce(messages: Tensor, reducer: str = "sum") -> Tensor:
        zeros = messages.new_zeros(num_nodes, *messages.shape[1:])
        index = dst.view(-1, *[1] * (messages.ndim - 1)).expand_as(messages)
        return zeros.scatter_reduce(0, index, messages, reducer, include_self=False)

    def softmax(scores: Tensor) -> Tensor:
        powers = (scores - reduce(scores.detach(), "amax")[dst]).exp()
        return powers / reduce(powers).index_select(0, dst)

    def attend(scores: Tensor, values: Tensor) -> Tensor:
        return reduce(softmax(scores)[..., None] * values)

    def hidden() -> Tensor:
        return F.leaky_relu(x[0] + x[1], NEGATIVE_SLOPE)

    return {
        "copy_u_sum": lambda: reduce(x[0]),
        "copy_u_mean": lambda: reduce(x[0], "mean"),
        "copy_u_max": lambda: reduce(x[0], "amax"),
        "u_mul_e_sum": lambda: reduce(x[0] * x[1][:, None]),
        "u_mul_e_sum_heads": lambda: reduce(x[0] * x[1]),
        "u_dot_v": lambda: (x[0] * x[1]).sum(-1, keepdim=True),
        "u_add_v": lambda: x[0] + x[1],
        "edge_softmax": lambda: softmax(x[0]),
        "dot": lambda: attend((x[0] * x[1]).sum(-1) / x[0].shape[-1] ** 0.5, x[2]),
        "gat": lambda: attend(hidden(), x[2]),
        "gatv2": lambda: attend((hidden() * x[2]).sum(-1), x[0]),
    }[op]()
