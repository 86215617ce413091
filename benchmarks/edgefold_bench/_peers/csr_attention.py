"""Attention built from a library's SpMM and SDDMM, one head at a time."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from .._suite import NEGATIVE_SLOPE
from . import torch_kernels
from .torch_kernels import Adjacency, Sddmm, Spmm


class Attention:
    def __init__(self, spmm: Spmm, sddmm: Sddmm, graph: Adjacency, *_: Tensor) -> None:
        self._weighted_sum = partial(torch_kernels.weighted_sum, spmm, sddmm, graph)
        self._dot = partial(torch_kernels.dot, spmm, sddmm, graph)
        self._indptr = graph.by_dst.indptr.long()
        self._src = graph.by_dst.indices.int()
        self._dst = torch.repeat_interleave(self._indptr.diff()).int()
        self._is_empty = (self._indptr.diff() == 0).float()

    def dot(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        scaled = q * q.shape[-1] ** -0.5
        return self._attend([*map(self._dot, _heads(k), _heads(scaled))], v)

    def gat(self, src: Tensor, dst: Tensor, v: Tensor) -> Tensor:
        return self._attend(_heads(self._activate(src, dst)), v)

    def gatv2(self, src: Tensor, dst: Tensor, weight: Tensor) -> Tensor:
        return self._attend(_heads((self._activate(src, dst) * weight).sum(-1)), src)

    def _activate(self, src: Tensor, dst: Tensor) -> Tensor:
        sums = src.index_select(0, self._src) + dst.index_select(0, self._dst)
        return F.leaky_relu(sums, NEGATIVE_SLOPE)

    def _attend(self, scores: list[Tensor], v: Tensor) -> Tensor:
        outs = []
        for score, values in zip(scores, _heads(v), strict=True):
            peaks = torch.segment_reduce(
                score.detach(), "max", offsets=self._indptr, unsafe=True
            )
            powers = (score - peaks.index_select(0, self._dst)).exp()
            # An empty row's total starts at 1, so that nothing is divided by 0.
            totals = self._is_empty.index_add(0, self._dst, powers)
            outs.append(self._weighted_sum(values, powers) / totals[:, None])
        return torch.stack(outs, 1)


def _heads(x: Tensor) -> list[Tensor]:
    return list(x.transpose(0, 1).contiguous().unbind())
