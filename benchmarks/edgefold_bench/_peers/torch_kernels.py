"""PyTorch's sparse CSR kernels, and gradients for them that reuse one transpose."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

# (sparse A, x) -> A @ x
Spmm = Callable[[Tensor, Tensor], Tensor]
# (sparse A, u, v) -> u[source] . v[destination] for each of A's entries
Sddmm = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Pattern:
    """Where a CSR matrix has entries."""

    indptr: Tensor
    indices: Tensor
    num_columns: int

    @classmethod
    def from_sorted(cls, rows: Tensor, columns: Tensor, size: int) -> Self:
        starts = torch.searchsorted(rows, torch.arange(size + 1, device=rows.device))
        return cls(starts, columns, size)

    def to(self, dtype: torch.dtype) -> Self:
        return type(self)(
            self.indptr.to(dtype), self.indices.to(dtype), self.num_columns
        )

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, self.num_columns

    def matrix(self, values: Tensor) -> Tensor:
        return torch.sparse_csr_tensor(
            self.indptr, self.indices, values, self.shape, check_invariants=False
        )


class Adjacency:
    """All that can be built ahead for one graph, type of index and type of value."""

    def __init__(
        self,
        by_dst: Pattern,
        by_src: Pattern,
        src_order: Tensor,
        edge_ids: Tensor | None,
        index_type: torch.dtype,
        dtype: torch.dtype,
    ) -> None:
        """`edge_ids` maps each entry of `by_dst` to its edge, or is None if sorted."""
        self.by_dst, self.by_src = by_dst.to(index_type), by_src.to(index_type)
        self._src_order, self._dtype = src_order.to(index_type), dtype
        self._positions = torch.arange(len(src_order)).to(self._src_order)
        self._edge_ids = None if edge_ids is None else edge_ids.to(index_type)
        ones = torch.ones(len(src_order), dtype=dtype, device=src_order.device)
        self.ones = self.by_dst.matrix(ones)
        self.sums = self.ones, self.by_src.matrix(ones)

    @cached_property
    def means(self) -> tuple[Tensor, Tensor]:
        """The matrix that averages each node's neighbours, and its transpose."""
        degrees = self.by_dst.indptr.diff()
        values = (1 / degrees.double()).to(self._dtype).repeat_interleave(degrees)
        return self.by_dst.matrix(values), self.transposed(values)

    @cached_property
    def incidence(self) -> tuple[Tensor, Tensor]:
        """The matrix that maps `cat([u, v])` to u + v per edge, and its transpose."""
        size, count = self.by_dst.num_columns, len(self._src_order)
        index_type, pattern = self._src_order.dtype, type(self.by_dst)
        dst = torch.repeat_interleave(self.by_dst.indptr.diff()).to(index_type)
        ends = self.in_edge_order(torch.stack([self.by_dst.indices, dst + size], dim=1))
        starts = 2 * torch.arange(count + 1).to(ends)
        ids = self._positions if self._edge_ids is None else self._edge_ids
        transposed = pattern(
            torch.cat([self.by_src.indptr, self.by_dst.indptr[1:] + count]),
            torch.cat([ids.index_select(0, self._src_order), ids]),
            count,
        )
        ones = torch.ones(2 * count, dtype=self._dtype, device=ends.device)
        by_edge = pattern(starts, ends.flatten(), 2 * size)
        return by_edge.matrix(ones), transposed.matrix(ones)

    @cached_property
    def source_of_entry(self) -> Tensor:
        # `amax` names the entry after the last as an empty row's winner.
        indices = self.by_dst.indices.long()
        return torch.cat([indices, indices.new_tensor([self.by_dst.num_columns])])

    @cached_property
    def entry_of_edge(self) -> Tensor | None:
        return None if self._edge_ids is None else self._edge_ids.argsort()

    def in_entry_order(self, edge_data: Tensor) -> Tensor:
        return _permute(edge_data, self._edge_ids, self.entry_of_edge)

    def in_edge_order(self, values: Tensor) -> Tensor:
        return _permute(values, self.entry_of_edge, self._edge_ids)

    def transposed(self, values: Tensor) -> Tensor:
        """Permutes the values, which change on every call, into the cached transpose."""
        return self.by_src.matrix(values.index_select(0, self._src_order))


def _permute(x: Tensor, order: Tensor | None, inverse: Tensor | None) -> Tensor:
    permuted: Tensor = x if order is None else _Permute.apply(x, order, inverse)  # type: ignore[no-untyped-call]
    return permuted


class _Permute(torch.autograd.Function):
    """A permutation whose gradient is a gather, not `index_select`'s slower scatter."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
        ctx.inverse = inverse
        return x.index_select(0, order)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return grad.index_select(0, ctx.inverse), None, None


def addmm_into_empty(a: Tensor, x: Tensor) -> Tensor:
    """Computes `A @ x` without first zeroing the output, or copying it."""
    out = x.new_empty(a.shape[0], x.shape[1])
    return torch.addmm(out, a, x, beta=0, out=out)


def sparse_mm(a: Tensor, x: Tensor, reduce: str | None = None) -> Tensor:
    out: Tensor = torch.sparse.mm(a, x, reduce) if reduce else torch.sparse.mm(a, x)
    return out


def sampled_addmm(a: Tensor, u: Tensor, v: Tensor) -> Tensor:
    out: Tensor = torch.sparse.sampled_addmm(a, v, u.T, beta=0)
    return out


def sampled_addmm_in_place(a: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """Computes `sampled_addmm` without copying the indices."""
    # The output starts as zeros, because beta=0 does not clear a NaN here.
    zeros = torch.zeros_like(a.values())
    out = Pattern(a.crow_indices(), a.col_indices(), a.shape[1]).matrix(zeros)
    torch.sparse.sampled_addmm(out, v, u.T, beta=0, out=out)
    return out


def weighted_sum(
    spmm: Spmm, sddmm: Sddmm, graph: Adjacency, u: Tensor, e: Tensor
) -> Any:
    if not u.requires_grad:  # This spares the peer the cost of an autograd Function.
        return spmm(graph.by_dst.matrix(e), u)
    return _WeightedSum.apply(graph, spmm, sddmm, u, e)  # type: ignore[no-untyped-call]


def dot(spmm: Spmm, sddmm: Sddmm, graph: Adjacency, u: Tensor, v: Tensor) -> Any:
    if not u.requires_grad:
        return sddmm(graph.ones, u, v).values()
    return _Dot.apply(graph, spmm, sddmm, u, v)  # type: ignore[no-untyped-call]


class Product(torch.autograd.Function):
    """A product with a constant matrix, whose transpose is given for the gradient."""

    @staticmethod
    def forward(ctx: Any, spmm: Spmm, pair: tuple[Tensor, Tensor], x: Tensor) -> Tensor:
        ctx.transposed, ctx.spmm = pair[1], spmm
        return spmm(pair[0], x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, ctx.spmm(ctx.transposed, grad)


class _WeightedSum(torch.autograd.Function):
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


class _Dot(torch.autograd.Function):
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
