"""PyG as a peer: its TransformerConv, GATConv and GATv2Conv, less their linear maps."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.utils import scatter, segment, softmax

from .._contest import Forms
from .._peers import pyg as ops_peer
from .._problem import Problem
from .._suite import NEGATIVE_SLOPE

# Each pair says how the softmax, and then the sum, finds a destination's edges.
_FORMS = (("ptr", "index"), ("index", "index"), ("ptr", "ptr"))
# The arrays of edges x heads x width that are alive at the peak, as measured.
_MESSAGE_ARRAYS = {"dot": 6.2, "gat": 4.2, "gatv2": 6.2}


class Peer(ops_peer.Peer):
    def forms(self, problem: Problem) -> Forms:
        messages = 10 / problem.inputs.features[1] + _MESSAGE_ARRAYS[problem.op]
        return {
            f"softmax by {softmax_by}, sum by {sum_by}": problem.form(
                "torch",
                partial(self._attend, softmax_by, sum_by),
                problem.op,
                messages,
                kernel="gather",
            )
            for softmax_by, sum_by in _FORMS
        }

    def _attend(
        self, softmax_by: str, sum_by: str, kind: str, *operands: Tensor
    ) -> Tensor:
        scores, values = self._scores_and_values(kind, *operands)
        num_nodes = operands[0].shape[0]  # A compiler can keep a shape symbolic.
        ptr = self.ptr if softmax_by == "ptr" else None
        messages = softmax(scores, self.dst, ptr, num_nodes)[..., None] * values
        out: Tensor = (
            segment(messages, self.ptr)
            if sum_by == "ptr"
            else scatter(messages, self.dst, dim_size=num_nodes)
        )
        return out

    def _scores_and_values(self, kind: str, *operands: Tensor) -> tuple[Tensor, Tensor]:
        at_src = partial(torch.index_select, dim=0, index=self.src)
        at_dst = partial(torch.index_select, dim=0, index=self.dst)
        if kind == "dot":
            q, k, v = operands
            return (at_dst(q) * at_src(k)).sum(dim=-1) / q.shape[-1] ** 0.5, at_src(v)
        if kind == "gat":
            src_score, dst_score, v = operands
            sums = at_src(src_score) + at_dst(dst_score)
            return F.leaky_relu(sums, NEGATIVE_SLOPE), at_src(v)
        src, dst, weight = operands
        values = at_src(src)  # GATv2Conv gathers these twice
        hidden = F.leaky_relu(values + at_dst(dst), NEGATIVE_SLOPE)
        return (hidden * weight).sum(dim=-1), values
