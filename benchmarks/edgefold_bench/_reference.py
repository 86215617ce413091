"""Each op's result and gradients, in float64 NumPy that no contender shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._graphs import EdgeList, Ids
from ._inputs import Floats, Inputs

# Work is done this many elements at a time, which bounds memory and stays in cache.
_BLOCK_ELEMENTS = 1 << 16

# Adding n zero-mean terms from [-1, 1] in float32 errs by about 0.1 * n * epsilon. This
# allows any order of addition, and is far less than one missing edge would change.
_TOLERANCE_PER_TERM = 4 * np.finfo(np.float32).eps


class WrongResultError(Exception):
    """A contender disagrees with the reference."""


@dataclass(frozen=True)
class Expected:
    """An array rounded once from float64, and how many terms each of its rows adds."""

    values: Floats
    terms: Ids | int

    def check(self, actual: Floats, name: str) -> None:
        """Compares every element, and raises WrongResultError at the first bad one."""
        shape = self.values.shape
        # One value per edge may come as a column.
        if actual.shape not in (shape, (*shape, 1)) or actual.dtype != np.float32:
            raise WrongResultError(
                f"{name} is {actual.dtype} {actual.shape}, expected float32 {shape}"
            )
        got, want = actual.reshape(shape[0], -1), self.values.reshape(shape[0], -1)
        terms = np.broadcast_to(self.terms, shape[0])[:, None]
        step = max(1, _BLOCK_ELEMENTS // want.shape[1])
        for start in range(0, shape[0], step):
            rows = slice(start, start + step)
            tolerance = terms[rows].astype(np.float32) * _TOLERANCE_PER_TERM
            close = np.abs(got[rows] - want[rows]) <= tolerance  # False for NaN
            if not close.all():
                row, column = np.argwhere(~close)[0] + (start, 0)
                raise WrongResultError(
                    f"{name}[{row}, {column}] is {got[row, column]:.8g}, "
                    f"expected {want[row, column]:.8g}"
                )


class Neighbourhoods:
    """The edges at each node, grouped by degree so that they form rectangular blocks."""

    def __init__(self, node: Ids, neighbour: Ids, num_nodes: int) -> None:
        self.degrees = np.bincount(node, minlength=num_nodes)
        self._neighbour = neighbour
        self._edge_order = np.argsort(node, kind="stable")

    def blocks(self, width: int) -> Iterator[tuple[Ids, Ids, Ids]]:
        """Yields n nodes, with their (n, degree) edge ids and neighbours."""
        starts = np.cumsum(self.degrees) - self.degrees
        for degree in np.unique(self.degrees[self.degrees > 0]):
            group = np.flatnonzero(self.degrees == degree)
            step = max(1, _BLOCK_ELEMENTS // (int(degree) * width))
            for first in range(0, len(group), step):
                nodes = group[first : first + step]
                edge_ids = self._edge_order[starts[nodes, None] + np.arange(degree)]
                yield nodes, edge_ids, self._neighbour[edge_ids]

    def sum(self, features: Floats, weights: Floats | None = None) -> Expected:
        out = np.zeros_like(features)
        for nodes, edge_ids, neighbours in self.blocks(features.shape[1]):
            messages = features[neighbours].astype(np.float64)
            if weights is None:
                out[nodes] = messages.sum(axis=1)
            else:
                scale = weights[edge_ids].astype(np.float64)
                out[nodes] = np.einsum("ndw,nd->nw", messages, scale)
        return Expected(out, self.degrees)


class Reference:
    """The right answers for one graph and its inputs, each computed on first use."""

    def __init__(self, edges: EdgeList, inputs: Inputs) -> None:
        self._inputs = inputs
        self._incoming = Neighbourhoods(edges.dst, edges.src, edges.num_nodes)
        self._outgoing = Neighbourhoods(edges.src, edges.dst, edges.num_nodes)

    def expected(self, op: str, backward: bool) -> dict[str, Expected]:
        """The result and, with `backward`, the gradient of each operand in turn."""
        # u_mul_e_sum and u_dot_v are each other's derivatives, so they share all three.
        result, gradients = {
            "copy_u_sum": ("_sum_in", {"u": "_sum_out"}),
            "u_mul_e_sum": ("_weighted_in", {"u": "_weighted_out", "e": "_dot"}),
            "copy_u_max": ("_max", {"u": "_max_gradient"}),
            "u_dot_v": ("_dot", {"u": "_weighted_out", "v": "_weighted_in"}),
        }[op]
        expected = {"result": getattr(self, result)}
        if backward:
            for operand, gradient in gradients.items():
                expected[f"grad_{operand}"] = getattr(self, gradient)
        return expected

    @cached_property
    def _sum_in(self) -> Expected:
        return self._incoming.sum(self._inputs.on_src)

    @cached_property
    def _sum_out(self) -> Expected:
        return self._outgoing.sum(self._inputs.on_dst)

    @cached_property
    def _weighted_in(self) -> Expected:
        return self._incoming.sum(self._inputs.on_src, self._inputs.on_edge)

    @cached_property
    def _weighted_out(self) -> Expected:
        return self._outgoing.sum(self._inputs.on_dst, self._inputs.on_edge)

    @cached_property
    def _dot(self) -> Expected:
        u, v = self._inputs.on_src, self._inputs.on_dst
        out = np.zeros_like(self._inputs.on_edge)
        for nodes, edge_ids, sources in self._incoming.blocks(u.shape[1]):
            out[edge_ids] = np.einsum(
                "ndw,nw->nd", u[sources].astype(np.float64), v[nodes].astype(np.float64)
            )
        return Expected(out, terms=u.shape[1])

    @cached_property
    def _max(self) -> Expected:
        u = self._inputs.on_src
        out = np.zeros_like(u)
        for nodes, _, sources in self._incoming.blocks(u.shape[1]):
            out[nodes] = u[sources].max(axis=1)
        return Expected(out, terms=0)  # nothing is rounded, so it must match exactly

    @cached_property
    def _max_gradient(self) -> Expected:
        u, upstream = self._inputs.on_src, self._inputs.on_dst
        out = np.zeros_like(u)
        for nodes, _, destinations in self._outgoing.blocks(u.shape[1]):
            won = self._max.values[destinations] == u[nodes, None]  # there are no ties
            out[nodes] = (upstream[destinations] * won).sum(axis=1, dtype=np.float64)
        return Expected(out, self._outgoing.degrees)
