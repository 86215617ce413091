"""Attention and its gradients in float64, by dense code that no contender shares."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .._graphs import EdgeList
from .._reference import Neighbourhoods, WrongResultError
from .problem import Problem
from .suite import NEGATIVE_SLOPE

# Of a row's largest value plus a typical value of its array. Sums of 100,000 float32
# terms stay within this, in any order.
_TOLERANCE = 1e-4

_ON_SOURCES = ("k", "v", "src", "src_score")


class Reference:
    """The right answers to one problem on one graph."""

    def __init__(self, edges: EdgeList, problem: Problem) -> None:
        self._expected = {
            name: (values.float(), _tolerance(values).float())
            for name, values in _solve(edges, problem).items()
        }

    def check(self, outputs: Sequence[Tensor]) -> None:
        """Compares every element, and raises WrongResultError at the first bad one."""
        for got, name in zip(outputs, self._expected, strict=True):
            want, tolerance = self._expected[name]
            if got.shape != want.shape or got.dtype != torch.float32:
                raise WrongResultError(
                    f"{name} is {got.dtype} {tuple(got.shape)}, "
                    f"expected float32 {tuple(want.shape)}"
                )
            got = got.detach()
            close = (got - want).abs_() <= tolerance  # False for NaN
            if not close.all():
                at = tuple((~close).nonzero()[0].tolist())
                raise WrongResultError(
                    f"{name}{list(at)} is {got[at]:.8g}, expected {want[at]:.8g}"
                )


def _tolerance(values: Tensor) -> Tensor:
    largest = values.abs().amax(dim=tuple(range(1, values.ndim)), keepdim=True)
    # A gradient that cancels to 0 throughout still has the rounding errors of its terms.
    typical = values.square().mean().sqrt().clamp(min=0.01)
    return _TOLERANCE * (largest + typical)


def _solve(edges: EdgeList, problem: Problem) -> dict[str, Tensor]:
    """Destinations of equal degree form a dense block, which autograd differentiates."""
    operands = {name: x.double() for name, x in problem.operands.items()}
    grads = {name: torch.zeros_like(x) for name, x in operands.items()}
    result = torch.zeros_like(problem.upstream, dtype=torch.float64)
    incoming = Neighbourhoods(edges.dst, edges.src, edges.num_nodes)
    # Blocks four times the usual size make up for PyTorch's cost per call.
    width = max(1, problem.shape.heads * problem.shape.width // 4)
    for node_ids, _, source_ids in incoming.blocks(width):
        nodes, sources = torch.from_numpy(node_ids), torch.from_numpy(source_ids)
        rows = {n: sources if n in _ON_SOURCES else nodes[:, None] for n in operands}
        if "weight" in rows:
            rows["weight"] = torch.arange(problem.shape.heads)
        block = {n: x[rows[n]].requires_grad_() for n, x in operands.items()}
        out = _attend(problem.kind, block)
        result[nodes] = out.detach()
        out.backward(problem.upstream[nodes].double())
        for name, x in block.items():
            assert x.grad is not None
            ids = rows[name]
            grads[name].index_add_(0, ids.flatten(), x.grad.flatten(0, ids.ndim - 1))
    return {"result": result} | {f"grad_{name}": x for name, x in grads.items()}


def _attend(kind: str, x: dict[str, Tensor]) -> Tensor:
    """The axes are destination, incoming edge, head and feature."""
    if kind == "dot":
        scores = (x["q"] * x["k"]).sum(dim=-1) / x["q"].shape[-1] ** 0.5
    elif kind == "gat":
        scores = F.leaky_relu(x["src_score"] + x["dst_score"], NEGATIVE_SLOPE)
    else:
        hidden = F.leaky_relu(x["src"] + x["dst"], NEGATIVE_SLOPE)
        scores = (hidden * x["weight"]).sum(dim=-1)
    values = x["src" if kind == "gatv2" else "v"]
    out: Tensor = (scores.softmax(dim=1)[..., None] * values).sum(dim=1)
    return out
