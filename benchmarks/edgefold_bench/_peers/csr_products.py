"""The ops as products with a CSR matrix, for any library that has SpMM and SDDMM.

A form whose name starts with "cached" computes its gradients with a transpose that was
built with the graph.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._contest import Call, Form, Forms
from .._frameworks.torch import make_call
from .._graphs import EdgeList
from .._problem import Problem
from .._suite import ATTENTIONS
from .._timing import timed
from . import torch_kernels
from .csr_attention import Attention
from .torch_kernels import Adjacency, Pattern, Sddmm, Spmm


class Kernels(NamedTuple):
    """One library's kernels, by name."""

    spmm: Mapping[str, Spmm]
    sddmm: Mapping[str, Sddmm]
    pairs: Sequence[tuple[str, str]]  # These are tried where a form needs one of each.

    def paired(self) -> Iterator[tuple[str, Spmm, Sddmm]]:
        for spmm, sddmm in self.pairs:
            yield f"cached {spmm} + {sddmm}", self.spmm[spmm], self.sddmm[sddmm]

    def paired_spmm(self) -> dict[str, Spmm]:
        return {name: self.spmm[name] for name, _ in self.pairs}


class Way(NamedTuple):
    """A form, before its type of index is chosen.

    The timed call is `function(prepare(adjacency, *operands), *operands)`, with
    `prepare` evaluated beforehand.
    """

    name: str
    function: Callable[..., Tensor]
    prepare: Callable[..., Any] = lambda graph, *operands: graph
    messages: float = 0  # It holds this many arrays of messages at its peak.
    index_types: Sequence[str] | None = None  # None stands for all of the peer's.


class Peer:
    kernels: Kernels
    pattern_type = Pattern
    index_types: Sequence[str] = ("int32", "int64")

    def __init__(self, edges: EdgeList, device: str) -> None:
        def tensor(ids: Any) -> Tensor:
            return torch.from_numpy(ids).to(device)

        def by_dst() -> Pattern:
            ordered = edges.take(edges.order)
            return from_sorted(tensor(ordered.dst), tensor(ordered.src), size)

        def transpose() -> tuple[Pattern, Tensor]:
            rows, order = torch.sort(pattern.indices, stable=True)
            dst = torch.repeat_interleave(pattern.indptr.diff())
            return from_sorted(rows, dst[order], size), order

        size, from_sorted = edges.num_nodes, self.pattern_type.from_sorted
        pattern, csr_seconds = timed(by_dst, device)
        transposed, transpose_seconds = timed(transpose, device)
        self.preparation_seconds = {"csr": csr_seconds, "transpose": transpose_seconds}
        edge_ids = None if edges.order is None else tensor(edges.order)
        self._make = partial(Adjacency, pattern, *transposed, edge_ids)
        self._graphs: dict[tuple[str, str], Adjacency] = {}

    def ways(self, problem: Problem) -> Iterable[Way]:
        """Returns none for an op that is not a product, such as max or softmax."""
        return _WAYS[problem.op](problem, self.kernels) if problem.op in _WAYS else ()

    def forms(self, problem: Problem) -> Forms:
        # A form may copy the node data for each head, or build the incidence matrix.
        copies = 3 * problem.inputs.nbytes(problem.operands[0])
        needed = problem.output_bytes + copies + 64 * problem.inputs.edges.num_edges
        return {
            f"{way.name}, {index_type}": Form(
                partial(self._call, problem, way, index_type),
                needed + int(way.messages * problem.message_bytes),
                _kernel(way.name),
            )
            for way in self.ways(problem)
            for index_type in way.index_types or self.index_types
        }

    def _call(self, problem: Problem, way: Way, index_type: str) -> Call:
        key = index_type, problem.inputs.dtype
        if key not in self._graphs:
            self._graphs[key] = self._make(*(getattr(torch, name) for name in key))
        operands, upstream = problem.arrays("torch")
        prepared = way.prepare(self._graphs[key], *operands)
        return make_call(way.function, prepared, operands, upstream)


def _kernel(name: str) -> str:
    own = "sparse.mm(" in name
    return f"{'stock' if name.startswith('stock') else ''} {'own' if own else 'BLAS'}"


def _products(matrices: str, problem: Problem, kernels: Kernels) -> Iterator[Way]:
    """`matrices` names the Adjacency's attribute with a matrix and its transpose."""
    if problem.backward:
        for name, spmm in kernels.paired_spmm().items():
            yield Way(
                f"cached {name}",
                partial(torch_kernels.Product.apply, spmm),
                lambda graph, *_: getattr(graph, matrices),
            )
        return
    for name, spmm in kernels.spmm.items():
        yield Way(name, spmm, lambda graph, *_: getattr(graph, matrices)[0])


def _u_mul_e_sum(problem: Problem, kernels: Kernels) -> Iterator[Way]:
    if problem.backward or problem.inputs.edges.order is not None:
        for name, weighted_sum in _weighted_sums(problem, kernels):
            yield Way(name, partial(_in_entry_order, weighted_sum))
        return
    for name, spmm in kernels.spmm.items():
        yield Way(
            name,
            partial(lambda spmm, matrix, u, e: spmm(matrix, u), spmm),
            lambda graph, u, e: graph.by_dst.matrix(e),
        )


def _u_mul_e_sum_heads(problem: Problem, kernels: Kernels) -> Iterator[Way]:
    for name, weighted_sum in _weighted_sums(problem, kernels):
        yield Way(f"{name} for each head", partial(_for_each_head, weighted_sum))


def _weighted_sums(problem: Problem, kernels: Kernels) -> Iterator[tuple[str, Any]]:
    """Yields functions of a graph, node data, and edge data in the matrix's order."""
    if problem.backward:
        for name, spmm, sddmm in kernels.paired():
            yield name, partial(torch_kernels.weighted_sum, spmm, sddmm)
        return
    for name, spmm in kernels.paired_spmm().items():
        yield name, partial(lambda f, g, u, e: f(g.by_dst.matrix(e), u), spmm)


def _in_entry_order(weighted_sum: Any, graph: Adjacency, u: Tensor, e: Tensor) -> Any:
    return weighted_sum(graph, u, graph.in_entry_order(e))


def _for_each_head(weighted_sum: Any, graph: Adjacency, u: Tensor, e: Tensor) -> Tensor:
    """The result is left with its heads first in memory, which saves a copy."""
    features = u.transpose(0, 1).contiguous()
    weights = graph.in_entry_order(e).squeeze(2).T.contiguous()
    heads = [weighted_sum(graph, *each) for each in zip(features, weights, strict=True)]
    return torch.stack(heads).transpose(0, 1)


def _u_dot_v(problem: Problem, kernels: Kernels) -> Iterator[Way]:
    def in_edge_order(dot: Any, graph: Adjacency, u: Tensor, v: Tensor) -> Tensor:
        return graph.in_edge_order(dot(graph, u, v)).unsqueeze(1)

    if problem.backward:
        for name, spmm, sddmm in kernels.paired():
            dot = partial(torch_kernels.dot, spmm, sddmm)
            yield Way(name, partial(in_edge_order, dot))
        return
    for name, sddmm in kernels.sddmm.items():
        dot = partial(lambda f, graph, u, v: f(graph.ones, u, v).values(), sddmm)
        yield Way(name, partial(in_edge_order, dot))


def _u_add_v(problem: Problem, kernels: Kernels) -> Iterator[Way]:
    """This is a product with the incidence matrix, which writes each message once."""

    def of_both_ends(product: Any, matrices: Any, u: Tensor, v: Tensor) -> Any:
        return product(matrices, torch.cat([u, v]))

    for way in _products("incidence", problem, kernels):
        if way.name != "mm":  # `mm` would hold the messages twice.
            yield way._replace(function=partial(of_both_ends, way.function))


def _attention(problem: Problem, kernels: Kernels) -> Iterator[Way]:
    # Only GATv2 holds whole messages. The others hold a few scores for each head.
    messages = 8 / problem.inputs.features[1] + 5 * (problem.op == "gatv2")
    for name, spmm, sddmm in kernels.paired():
        prepare = partial(Attention, spmm, sddmm)
        yield Way(name, getattr(Attention, problem.op), prepare, messages)


_WAYS: dict[str, Callable[[Problem, Kernels], Iterator[Way]]] = {
    "copy_u_sum": partial(_products, "sums"),
    "copy_u_mean": partial(_products, "means"),
    "u_mul_e_sum": _u_mul_e_sum,
    "u_mul_e_sum_heads": _u_mul_e_sum_heads,
    "u_dot_v": _u_dot_v,
    "u_add_v": _u_add_v,
    **dict.fromkeys(ATTENTIONS, _attention),
}
