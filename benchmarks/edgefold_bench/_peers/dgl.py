"""DGL as a peer: `dgl.ops`, which its layers use, and `dgl.sparse`."""

from functools import cached_property
from typing import Any

import dgl
import dgl.sparse
import torch
from torch import Tensor

from .._contest import Form, Forms
from .._graphs import EdgeList
from .._problem import Problem


class Peer:
    def __init__(self, edges: EdgeList, device: str) -> None:
        self._edges, self._device = edges, device
        ends = (
            torch.from_numpy(x).to(device, torch.int32) for x in (edges.src, edges.dst)
        )
        self.graph = dgl.graph(tuple(ends), num_nodes=edges.num_nodes)
        self.graph.create_formats_()
        self._empty_rows = (self.graph.in_degrees() == 0).nonzero().flatten()

    @cached_property
    def matrix(self) -> Any:
        """The graph for `dgl.sparse`, whose softmax requires int64 indices."""
        edges = self._edges
        ends = (torch.from_numpy(x).to(self._device) for x in (edges.dst, edges.src))
        matrix = dgl.sparse.from_coo(*ends, shape=(edges.num_nodes, edges.num_nodes))
        matrix.csr()
        matrix.csc()
        return matrix

    def forms(self, problem: Problem) -> Forms:
        op = problem.op.removesuffix("_heads")
        # Its gradients for edge data, or through a softmax, need a few temporaries.
        messages = {"u_mul_e_sum": 0.2, "edge_softmax": 3}.get(op, 0)
        function = self._max if op == "copy_u_max" else getattr(dgl.ops, op)
        forms = {"ops": problem.form("torch", function, self.graph, messages)}
        if op == "edge_softmax":
            forms["sparse"] = Form(
                lambda: problem.call("torch", _softmax, self.matrix),
                forms["ops"].needed_bytes * 2,
            )
        return forms

    def _max(self, graph: Any, u: Tensor) -> Tensor:
        """DGL gives empty rows -inf. This zeroes them faster than its layers do."""
        out: Tensor = dgl.ops.copy_u_max(graph, u)
        return out.index_fill_(0, self._empty_rows, 0) if len(self._empty_rows) else out


def _softmax(matrix: Any, scores: Tensor) -> Tensor:
    weights: Tensor = dgl.sparse.val_like(matrix, scores.squeeze(2)).softmax().val
    return weights.unsqueeze(2)
