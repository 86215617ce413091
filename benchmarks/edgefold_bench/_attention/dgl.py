"""DGL as a peer: `dgl.ops`, as its layers use it, and `dgl.sparse`."""

from functools import partial
from typing import Any

import dgl
import dgl.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from .._contest import Call, Form, Forms
from .._frameworks.torch import make_call
from .._peers import dgl as ops_peer
from .._problem import Problem
from .._suite import NEGATIVE_SLOPE


class Peer(ops_peer.Peer):
    def forms(self, problem: Problem) -> Forms:
        # Each form was measured to hold this many arrays of messages at its peak.
        messages = 14 / problem.inputs.features[1] + 4.5 * (problem.op == "gatv2")
        forms = {"ops": problem.form("torch", self._ops, problem.op, messages, "ops")}
        if problem.op == "gatv2":  # dgl.sparse cannot add vectors along edges
            forms["ops with a matmul"] = problem.form(
                "torch", self._gatv2_by_matmul, self.graph, messages, "ops"
            )
        else:
            needed = forms["ops"].needed_bytes
            forms["sparse"] = Form(partial(self._heads_last, problem), needed, "ops")
        return forms

    def _ops(self, kind: str, *operands: Tensor) -> Tensor:
        graph, ops = self.graph, dgl.ops
        if kind == "dot":
            q, k, v = operands
            scores = ops.u_dot_v(graph, k, q) * q.shape[-1] ** -0.5
        elif kind == "gat":
            src_score, dst_score, v = operands
            sums = ops.u_add_v(graph, src_score, dst_score)
            scores = F.leaky_relu(sums, NEGATIVE_SLOPE)[..., None]
        else:
            v, dst, weight = operands
            hidden = F.leaky_relu(ops.u_add_v(graph, v, dst), NEGATIVE_SLOPE)
            scores = (hidden * weight).sum(dim=-1, keepdim=True)
        return self._softmax_and_sum(scores, v)

    def _gatv2_by_matmul(
        self, graph: Any, src: Tensor, dst: Tensor, weight: Tensor
    ) -> Tensor:
        """Builds fewer arrays of messages than DGL's own GATv2Conv does."""
        sums = dgl.ops.u_add_v(graph, src.flatten(1), dst.flatten(1))
        hidden = F.leaky_relu(sums, NEGATIVE_SLOPE, inplace=True)
        scores = hidden @ torch.block_diag(*weight).T
        return self._softmax_and_sum(scores[..., None], src)

    def _softmax_and_sum(self, scores: Tensor, v: Tensor) -> Tensor:
        weights = dgl.ops.edge_softmax(self.graph, scores)
        out: Tensor = dgl.ops.u_mul_e_sum(self.graph, v, weights)
        return out

    def _heads_last(self, problem: Problem) -> Call:
        """`dgl.sparse` wants (nodes, features, heads), so transposing is not timed."""

        def swap(x: Tensor) -> Tensor:
            return x.transpose(1, -1)

        _ = self.matrix  # built before the clock starts
        operands, upstream = problem.arrays("torch")
        call = make_call(
            self._sparse,
            problem.op,
            tuple(swap(x).contiguous() for x in operands),
            None if upstream is None else swap(upstream).contiguous(),
        )
        return lambda: tuple(map(swap, call()))

    def _sparse(self, kind: str, *operands: Tensor) -> Tensor:
        if kind == "dot":
            q, k, v = operands
            scores = dgl.sparse.bsddmm(self.matrix, q, k.transpose(0, 1)).val
            scores = scores * q.shape[1] ** -0.5
        else:
            src_score, dst_score, v = operands
            sums = dgl.ops.u_add_v(self.graph, src_score, dst_score)
            scores = F.leaky_relu(sums, NEGATIVE_SLOPE)
        weights = dgl.sparse.val_like(self.matrix, scores).softmax()
        out: Tensor = dgl.sparse.bspmm(weights, v)
        return out
