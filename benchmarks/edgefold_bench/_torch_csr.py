"""PyTorch's sparse CSR as a peer: every form of each op, of which the fastest counts."""

import warnings
from collections.abc import Iterator
from functools import partial

import torch

from . import _torch_kernels as kernels
from ._contender import Call, Tensors, make_call
from ._graphs import EdgeList
from ._timing import timed
from ._torch_kernels import Adjacency, Pattern, sparse_mm

_INDEX_TYPES = {"int32": torch.int32, "int64": torch.int64}
# The first two reach MKL where PyTorch has it; the third is PyTorch's own kernel.
_SPMM: dict[str, kernels.Spmm] = {
    "mm": torch.mm,
    "addmm(out=)": kernels.addmm_into_empty,
    "sparse.mm(sum)": partial(sparse_mm, reduce="sum"),
}
_SDDMM: dict[str, kernels.Sddmm] = {
    "sampled_addmm": kernels.sampled_addmm,
    "sampled_addmm(out=)": kernels.sampled_addmm_in_place,
}

_Forms = Iterator[tuple[str, Call]]


class TorchCsr:
    """One graph, prepared for PyTorch."""

    name = "torch-csr"

    def __init__(self, edges: EdgeList) -> None:
        src, dst, size = (
            torch.tensor(edges.src),
            torch.tensor(edges.dst),
            edges.num_nodes,
        )

        def transpose() -> tuple[Pattern, torch.Tensor]:
            rows, order = torch.sort(src, stable=True)
            return Pattern.from_sorted(rows, dst[order], size), order

        by_dst, csr_seconds = timed(lambda: Pattern.from_sorted(dst, src, size))
        (by_src, src_order), transpose_seconds = timed(transpose)
        self.preparation_seconds = {"csr": csr_seconds, "transpose": transpose_seconds}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant)")
            self._graphs = {
                name: Adjacency(by_dst, by_src, src_order, dtype)
                for name, dtype in _INDEX_TYPES.items()
            }

    def forms(self, op: str, tensors: Tensors, backward: bool) -> dict[str, Call]:
        """The ways to compute `op`, by name.

        "stock" forms use PyTorch's own autograd, which transposes on every call;
        "cached" ones use the transpose that was built with the graph.
        """
        forms_of_op = {
            "copy_u_sum": _copy_u_sum,
            "u_mul_e_sum": _u_mul_e_sum,
            "copy_u_max": _copy_u_max,
            "u_dot_v": _u_dot_v,
        }[op]
        return {
            f"{form}, {index_type}": call
            for index_type, graph in self._graphs.items()
            for form, call in forms_of_op(graph, tensors, backward)
        }


def _copy_u_sum(graph: Adjacency, tensors: Tensors, backward: bool) -> _Forms:
    u, upstream = tensors.on_src, tensors.on_dst
    if not backward:
        for name, spmm in _SPMM.items():
            yield name, make_call(spmm, (graph.ones, u), None)
        return
    # Not `mm`, which is `addmm(out=)` with extra work.
    for name in ("addmm(out=)", "sparse.mm(sum)"):
        cached = partial(kernels.CopySum.apply, graph, _SPMM[name])
        yield f"cached {name}", make_call(cached, (u,), upstream)
    if _can_transpose(graph):
        for name in ("mm", "sparse.mm(sum)"):
            stock = partial(_SPMM[name], graph.ones)
            yield f"stock {name}", make_call(stock, (u,), upstream)


def _u_mul_e_sum(graph: Adjacency, tensors: Tensors, backward: bool) -> _Forms:
    u, e, upstream = tensors.on_src, tensors.on_edge, tensors.on_dst
    weighted = graph.by_dst.matrix(e)
    if not backward:
        for name, spmm in _SPMM.items():
            yield name, make_call(spmm, (weighted, u), None)
        return
    for name, spmm, sddmm in _kernel_pairs():
        cached = partial(kernels.WeightedSum.apply, graph, spmm, sddmm)
        yield f"cached {name}", make_call(cached, (u, e), upstream)
    if _can_transpose(graph):
        # Not `mm`, whose gradient for the matrix is dense.
        for name, reduce in (("sparse.mm", None), ("sparse.mm(sum)", "sum")):
            stock = partial(_features_first, reduce=reduce)
            yield f"stock {name}", make_call(stock, (u, weighted), upstream)


def _copy_u_max(graph: Adjacency, tensors: Tensors, backward: bool) -> _Forms:
    u, upstream = tensors.on_src, tensors.on_dst
    stock = partial(sparse_mm, graph.ones, reduce="amax")
    if not backward:
        yield "sparse.mm(amax)", make_call(stock, (u,), None)
        return
    yield "stock sparse.mm(amax)", make_call(stock, (u,), upstream)
    scatter = partial(kernels.CopyMax.apply, graph)
    yield "sparse.mm(amax) + scatter_add", make_call(scatter, (u,), upstream)


def _u_dot_v(graph: Adjacency, tensors: Tensors, backward: bool) -> _Forms:
    u, v, upstream = tensors.on_src, tensors.on_dst, tensors.on_edge
    if not backward:
        for name, sddmm in _SDDMM.items():
            yield name, make_call(sddmm, (graph.ones, u, v), None)
        return
    for name, spmm, sddmm in _kernel_pairs():
        cached = partial(kernels.Dot.apply, graph, spmm, sddmm)
        yield f"cached {name}", make_call(cached, (u, v), upstream)
    if _can_transpose(graph):
        stock = partial(kernels.sampled_addmm, graph.ones)
        sparse_upstream = graph.by_dst.matrix(upstream)
        yield "stock sampled_addmm", make_call(stock, (u, v), sparse_upstream)


def _can_transpose(graph: Adjacency) -> bool:
    """Whether to try the stock backward passes that transpose the matrix.

    With int32 indices, PyTorch 2.10 gives `sparse.mm(sum)` a wrong gradient on large
    graphs. Transposing takes most of these forms' time with either type of index.
    """
    return graph.by_dst.indices.dtype == torch.int64


def _kernel_pairs() -> Iterator[tuple[str, kernels.Spmm, kernels.Sddmm]]:
    for spmm, sddmm in (
        ("addmm(out=)", "sampled_addmm"),
        ("addmm(out=)", "sampled_addmm(out=)"),
        ("sparse.mm(sum)", "sampled_addmm(out=)"),
    ):
        yield f"{spmm} + {sddmm}", _SPMM[spmm], _SDDMM[sddmm]


def _features_first(
    u: torch.Tensor, a: torch.Tensor, reduce: str | None
) -> torch.Tensor:
    """`sparse_mm` with its operands, and so its gradients, in u_mul_e_sum's order."""
    return sparse_mm(a, u, reduce)
