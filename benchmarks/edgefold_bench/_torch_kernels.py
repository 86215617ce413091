"""PyTorch's sparse CSR kernels, and gradients for them that reuse one transpose."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

# (sparse A, x) -> A @ x
Spmm = Callable[[Tensor, Tensor], Tensor]
# (sparse A, u, v) -> u[source] . v[destination] for each of A's entries
Sddmm = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Pattern:
    """Where a square CSR matrix has entries."""

    indptr: Tensor
    indices: Tensor

    @classmethod
    def from_sorted(cls, rows: Tensor, columns: Tensor, size: int) -> Self:
        return cls(torch.searchsorted(rows, torch.arange(size + 1)), columns)

    def to(self, dtype: torch.dtype) -> Self:
        return type(self)(self.indptr.to(dtype), self.indices.to(dtype))

    def matrix(self, values: Tensor) -> Tensor:
        size = len(self.indptr) - 1
        return torch.sparse_csr_tensor(
            self.indptr, self.indices, values, (size, size), check_invariants=False
        )


class Adjacency:
    """All that can be built ahead for one graph and one type of index."""

    def __init__(
        self, by_dst: Pattern, by_src: Pattern, src_order: Tensor, dtype: torch.dtype
    ) -> None:
        self.by_dst, self.by_src = by_dst.to(dtype), by_src.to(dtype)
        self._src_order = src_order.to(dtype)
        ones = torch.ones(len(src_order))
        self.ones = self.by_dst.matrix(ones)
        self.ones_transposed = self.by_src.matrix(ones)
        # `amax` names the entry after the last as an empty row's winner.
        spare_row = torch.tensor([len(by_dst.indptr) - 1])
        self.source_of_entry = torch.cat([by_dst.indices, spare_row])

    def transposed(self, values: Tensor) -> Tensor:
        """Only the values are moved: being trained, or gradients, they always change."""
        return self.by_src.matrix(values.index_select(0, self._src_order))


def addmm_into_empty(a: Tensor, x: Tensor) -> Tensor:
    """Saves `A @ x` its zeroing and copying of the output."""
    out = x.new_empty(a.shape[0], x.shape[1])
    return torch.addmm(out, a, x, beta=0, out=out)


def sparse_mm(a: Tensor, x: Tensor, reduce: str | None = None) -> Tensor:
    out: Tensor = torch.sparse.mm(a, x, reduce) if reduce else torch.sparse.mm(a, x)
    return out


def sampled_addmm(a: Tensor, u: Tensor, v: Tensor) -> Tensor:
    out: Tensor = torch.sparse.sampled_addmm(a, v, u.T, beta=0)
    return out


def sampled_addmm_in_place(a: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """Saves `sampled_addmm` its copying of the indices."""
    # Zeros, because beta=0 does not clear a NaN here.
    zeros = torch.zeros_like(a.values())
    out = Pattern(a.crow_indices(), a.col_indices()).matrix(zeros)
    torch.sparse.sampled_addmm(out, v, u.T, beta=0, out=out)
    return out


class CopySum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Adjacency, spmm: Spmm, u: Tensor) -> Tensor:
        ctx.graph, ctx.spmm = graph, spmm
        return spmm(graph.ones, u)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, ctx.spmm(ctx.graph.ones_transposed, grad)


class WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, graph: Adjacency, spmm: Spmm, sddmm: Sddmm, u: Tensor, e: Tensor
    ) -> Tensor:
        ctx.graph, ctx.spmm, ctx.sddmm = graph, spmm, sddmm
        ctx.save_for_backward(u, e)
        return spmm(graph.by_dst.matrix(e), u)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        u, e = ctx.saved_tensors
        grad_u = ctx.spmm(ctx.graph.transposed(e), grad)
        grad_e = ctx.sddmm(ctx.graph.ones, u, grad).values()
        return None, None, None, grad_u, grad_e


class Dot(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, graph: Adjacency, spmm: Spmm, sddmm: Sddmm, u: Tensor, v: Tensor
    ) -> Tensor:
        ctx.graph, ctx.spmm = graph, spmm
        ctx.save_for_backward(u, v)
        return sddmm(graph.ones, u, v).values()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        u, v = ctx.saved_tensors
        grad_u = ctx.spmm(ctx.graph.transposed(grad), v)
        grad_v = ctx.spmm(ctx.graph.by_dst.matrix(grad), u)
        return None, None, None, grad_u, grad_v


class CopyMax(torch.autograd.Function):
    """Sends each gradient to its winner with `scatter_add_`."""

    @staticmethod
    def forward(ctx: Any, graph: Adjacency, u: Tensor) -> Tensor:
        # The kernel behind `sparse.mm` finds winners only while autograd is recording.
        with torch.enable_grad():
            out, winners = torch.ops.aten._sparse_mm_reduce_impl(graph.ones, u, "amax")
        ctx.graph, ctx.winners = graph, winners
        result: Tensor = out.detach()
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        sources = ctx.graph.source_of_entry.index_select(0, ctx.winners.view(-1))
        grad_u = grad.new_zeros(grad.shape[0] + 1, grad.shape[1])
        return None, grad_u.scatter_add_(0, sources.view_as(grad), grad)[:-1]
