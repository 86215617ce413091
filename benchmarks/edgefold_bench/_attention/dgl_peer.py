"""DGL as a peer: `dgl.ops`, as its layers use it, and `dgl.sparse`."""

from functools import partial

import dgl
import dgl.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from .._contender import Call, make_call
from .._graphs import EdgeList
from .problem import Problem
from .suite import NEGATIVE_SLOPE


class Peer:
    def __init__(self, edges: EdgeList) -> None:
        ends = torch.tensor(edges.src).int(), torch.tensor(edges.dst).int()
        self._graph = dgl.graph(ends, num_nodes=edges.num_nodes, idtype=torch.int32)
        self._graph.create_formats_()
        size = (edges.num_nodes, edges.num_nodes)
        # int64, as its softmax requires.
        self._matrix = dgl.sparse.from_coo(ends[1].long(), ends[0].long(), shape=size)
        self._matrix.csr()
        self._matrix.csc()

    def forms(self, problem: Problem) -> dict[str, Call]:
        forms = {"ops": problem.call(partial(self._ops, problem.kind))}
        if problem.kind == "gatv2":  # dgl.sparse cannot add vectors along edges
            forms["ops with a matmul"] = problem.call(self._gatv2_by_matmul)
        else:
            forms["sparse"] = self._heads_last(problem)
        return forms

    def floats_per_edge(self, problem: Problem) -> float:
        heads, width = problem.shape
        return heads * (14 + (4.5 * width if problem.kind == "gatv2" else 0))

    def _ops(self, kind: str, *operands: Tensor) -> Tensor:
        graph, ops = self._graph, dgl.ops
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

    def _gatv2_by_matmul(self, src: Tensor, dst: Tensor, weight: Tensor) -> Tensor:
        """Builds fewer arrays of messages than DGL's own GATv2Conv does."""
        sums = dgl.ops.u_add_v(self._graph, src.flatten(1), dst.flatten(1))
        hidden = F.leaky_relu(sums, NEGATIVE_SLOPE, inplace=True)
        scores = hidden @ torch.block_diag(*weight).T
        return self._softmax_and_sum(scores[..., None], src)

    def _softmax_and_sum(self, scores: Tensor, v: Tensor) -> Tensor:
        weights = dgl.ops.edge_softmax(self._graph, scores)
        out: Tensor = dgl.ops.u_mul_e_sum(self._graph, v, weights)
        return out

    def _heads_last(self, problem: Problem) -> Call:
        """`dgl.sparse` wants (nodes, features, heads), so it is given that for free."""

        def swap(x: Tensor) -> Tensor:
            return x.transpose(1, -1)

        call = make_call(
            partial(self._sparse, problem.kind),
            tuple(swap(x).contiguous() for x in problem.operands.values()),
            swap(problem.upstream).contiguous(),
        )
        return lambda: tuple(map(swap, call()))

    def _sparse(self, kind: str, *operands: Tensor) -> Tensor:
        if kind == "dot":
            q, k, v = operands
            scores = dgl.sparse.bsddmm(self._matrix, q, k.transpose(0, 1)).val
            scores = scores * q.shape[1] ** -0.5
        else:
            src_score, dst_score, v = operands
            sums = dgl.ops.u_add_v(self._graph, src_score, dst_score)
            scores = F.leaky_relu(sums, NEGATIVE_SLOPE)
        weights = dgl.sparse.val_like(self._matrix, scores).softmax()
        out: Tensor = dgl.sparse.bspmm(weights, v)
        return out
