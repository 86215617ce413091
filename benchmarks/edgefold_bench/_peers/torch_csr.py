"""PyTorch's sparse CSR as a peer: every form of each op, of which the fastest counts.

A form whose name starts with "stock" uses PyTorch's own autograd, which transposes the
matrix on every call.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from .._graphs import EdgeList
from .._problem import Problem
from . import csr_products, torch_kernels
from .csr_products import Kernels, Way
from .torch_kernels import Adjacency, sparse_mm

# The first two reach MKL or cuSPARSE. The third is PyTorch's own kernel for the CPU.
_SPMM: dict[str, torch_kernels.Spmm] = {
    "mm": torch.mm,
    "addmm(out=)": torch_kernels.addmm_into_empty,
    "sparse.mm(sum)": partial(sparse_mm, reduce="sum"),
}
_SDDMM: dict[str, torch_kernels.Sddmm] = {
    "sampled_addmm": torch_kernels.sampled_addmm,
    "sampled_addmm(out=)": torch_kernels.sampled_addmm_in_place,
}
_PAIRS = [("addmm(out=)", name) for name in _SDDMM]
_ON_CPU = Kernels(_SPMM, _SDDMM, [*_PAIRS, ("sparse.mm(sum)", "sampled_addmm(out=)")])
# `mm` zeroes its output first. That is slower, but stays right if cuSPARSE should keep
# a NaN from uninitialised memory.
_ON_GPU = Kernels(
    {name: _SPMM[name] for name in ("mm", "addmm(out=)")},
    _SDDMM,
    [*_PAIRS, ("mm", "sampled_addmm")],
)


class Peer(csr_products.Peer):
    def __init__(self, edges: EdgeList, device: str) -> None:
        super().__init__(edges, device)
        self.kernels = _ON_CPU if device == "cpu" else _ON_GPU
        self._fused_ways = _reductions if device == "cpu" else _bags

    def ways(self, problem: Problem) -> Iterable[Way]:
        return [*super().ways(problem), *self._fused_ways(problem)]


def _reductions(problem: Problem) -> Iterator[Way]:
    """Yields the forms that use `sparse.mm(reduce=)`, which only the CPU has."""
    reducers = {"copy_u_sum": "sum", "copy_u_mean": "mean", "copy_u_max": "amax"}
    reducer, backward = reducers.get(problem.op), problem.backward
    if reducer is None or (reducer == "sum" and not backward):
        return  # The forward sum is among the products already.
    # With int32 indices, PyTorch 2.10 gives `sparse.mm(sum)` a wrong gradient on large
    # graphs. Transposing takes most of its time with either type.
    transposes = backward and reducer != "amax"
    yield Way(
        "stock " * backward + f"sparse.mm({reducer})",
        partial(sparse_mm, reduce=reducer),
        lambda graph, *_: graph.ones,
        index_types=("int64",) if transposes else None,
    )
    if backward and reducer == "amax":
        name = "sparse.mm(amax) + scatter_add"
        yield Way(name, torch_kernels.CopyMax.apply, _with_sources)


def _with_sources(graph: Adjacency, u: Tensor) -> Adjacency:
    _ = graph.source_of_entry
    return graph


def _bags(problem: Problem) -> Iterator[Way]:
    """Yields `embedding_bag`, which on a GPU is PyTorch's only fused max of rows."""
    if problem.op in ("copy_u_sum", "copy_u_mean", "copy_u_max", "u_mul_e_sum"):
        yield Way("embedding_bag", partial(_bag, problem.op.rpartition("_")[2]))


def _bag(mode: str, graph: Adjacency, u: Tensor, e: Tensor | None = None) -> Tensor:
    rows, weights = graph.by_dst, None if e is None else graph.in_entry_order(e)
    return F.embedding_bag(
        rows.indices, u, rows.indptr[:-1], mode=mode, per_sample_weights=weights
    )
