"""PyG, which needs no graph at all to gather, or takes a sparse matrix."""

from collections.abc import Callable
from typing import Any

import torch
import torch_geometric.typing
from torch import Tensor
from torch_geometric.utils import scatter, segment, spmm

from .block import Block


class Peer:
    def __init__(self, block: Block) -> None:
        self._ones = torch.ones(len(block.src), device=block.src.device)

    def steps(self) -> dict[str, Callable[[Block, Tensor], Any]]:
        steps: dict[str, Callable[[Block, Tensor], Any]]
        steps = {"scatter": _scatter, "segment": _segment, "CSR": self._csr}
        if torch_geometric.typing.WITH_TORCH_SPARSE:
            steps["SparseTensor"] = _sparse_tensor
        return steps

    def _csr(self, block: Block, x: Tensor) -> Any:
        size = block.num_dst, block.num_src
        matrix = torch.sparse_csr_tensor(block.indptr, block.src, self._ones, size)
        return spmm(matrix, x, "mean")


def _scatter(block: Block, x: Tensor) -> Any:
    return scatter(x.index_select(0, block.src), block.dst, 0, block.num_dst, "mean")


def _segment(block: Block, x: Tensor) -> Any:
    return segment(x.index_select(0, block.src), block.indptr, "mean")


def _sparse_tensor(block: Block, x: Tensor) -> Any:
    matrix = torch_geometric.typing.SparseTensor(
        row=block.dst,
        rowptr=block.indptr,
        col=block.src,
        sparse_sizes=(block.num_dst, block.num_src),
        is_sorted=True,
        trust_data=True,
    )
    return spmm(matrix, x, "mean")
