"""PyG as a peer: a gather and a reduction, as its layers do, or `torch_sparse`.

Its product with a PyTorch CSR matrix is the peer "torch-csr".
"""

from functools import cached_property, partial
from typing import Any

import torch
import torch_geometric.typing
from torch import Tensor
from torch_geometric.utils import scatter, segment, softmax

from .._contest import Call, Form, Forms
from .._graphs import EdgeList
from .._problem import Problem


class Peer:
    def __init__(self, edges: EdgeList, device: str) -> None:
        self.num_nodes, self.is_sorted = edges.num_nodes, edges.order is None
        # The ids stay int64, which scatter requires.
        self.src, self.dst = (
            torch.from_numpy(x).to(device) for x in (edges.src, edges.dst)
        )
        offsets = torch.from_numpy(edges.in_degrees).cumsum(0)
        self.ptr = torch.cat([offsets.new_zeros(1), offsets]).to(device)

    @cached_property
    def adjacency(self) -> Any:
        """The graph as a SparseTensor, with its transpose already built."""
        size = self.num_nodes, self.num_nodes
        matrix = torch_geometric.typing.SparseTensor(
            row=self.dst, col=self.src, sparse_sizes=size, is_sorted=self.is_sorted
        )
        return matrix.fill_cache_()

    def forms(self, problem: Problem) -> Forms:
        op, backward = problem.op, problem.backward
        form = partial(problem.form, "torch", graph=self)
        if op == "u_dot_v":
            return {"gather": form(_dot, messages=5 if backward else 3)}
        if op == "u_add_v":
            return {"gather": form(_add, messages=1)}
        ways = ("index", "ptr") if self.is_sorted else ("index",)
        if op == "edge_softmax":
            return {
                f"softmax by {by}": form(partial(_softmax, by), messages=7)
                for by in ways
            }
        reducer, weighted = op.split("_")[2 + op.startswith("u_")], op.startswith("u_")
        messages = (1 + weighted) * (2 if backward else 1) + 2 * (reducer == "max")
        forms = {
            f"gather, reduce by {by}": form(
                partial(_reduce, reducer, by), messages=messages
            )
            for by in ways
        }
        fusable = op != "u_mul_e_sum_heads" and (self.is_sorted or not weighted)
        if fusable and torch_geometric.typing.WITH_TORCH_SPARSE:
            forms["SparseTensor"] = Form(
                lambda: problem.call(
                    "torch", partial(_matmul, reducer), self.adjacency
                ),
                3 * problem.output_bytes,
            )
        is_product = op in ("copy_u_sum", "u_mul_e_sum") and self.is_sorted
        if is_product and problem.inputs.device != "cpu":  # It calls cuSPARSE there.
            forms["EdgeIndex.matmul"] = Form(partial(self._edge_index_call, problem))
        return forms

    def _edge_index_call(self, problem: Problem) -> Call:
        ends = torch.stack([self.dst, self.src])
        # The gradient of the weights takes a scatter, which needs int64 indices.
        if not (problem.backward and problem.op == "u_mul_e_sum"):
            ends = ends.int()
        size = self.num_nodes, self.num_nodes
        index = torch_geometric.EdgeIndex(ends, sparse_size=size, sort_order="row")
        return problem.call("torch", type(index).matmul, index.fill_cache_())


def _reduce(reducer: str, by: str, graph: Peer, u: Tensor, e: Any = None) -> Tensor:
    messages = u.index_select(0, graph.src)
    if e is not None:
        messages = messages * (e if e.ndim > 1 else e[:, None])
    out: Tensor = (
        segment(messages, graph.ptr, reducer)
        if by == "ptr"
        else scatter(messages, graph.dst, 0, graph.num_nodes, reducer)
    )
    return out


def _matmul(reducer: str, adjacency: Any, u: Tensor, e: Any = None) -> Tensor:
    if e is not None:
        adjacency = adjacency.set_value(e, layout="coo")
    out: Tensor = adjacency.matmul(u, reducer)
    return out


def _dot(graph: Peer, u: Tensor, v: Tensor) -> Tensor:
    products = u.index_select(0, graph.src) * v.index_select(0, graph.dst)
    return products.sum(dim=-1, keepdim=True)


def _add(graph: Peer, u: Tensor, v: Tensor) -> Tensor:
    return u.index_select(0, graph.src).add_(v.index_select(0, graph.dst))


def _softmax(by: str, graph: Peer, scores: Tensor) -> Tensor:
    ptr = graph.ptr if by == "ptr" else None
    weights: Tensor = softmax(scores, graph.dst, ptr, graph.num_nodes)
    return weights
