"""Measures one function of `edgefold.scatter` on one index."""

from collections.abc import Sequence
from functools import partial
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

import edgefold.scatter

from .._contest import Call, Effort, Form, contest
from .._graphs import EdgeList
from .._reference import Expected
from .._results import Json
from .._suite import FORWARD_BACKWARD

_CHECKED_GROUPS = 64


def random_groups(rows: int, group_size: int) -> EdgeList:
    """Each row is an edge whose destination is its group. The groups are in order."""
    groups = max(rows // group_size, 1)
    dst = np.sort(np.random.default_rng(0).integers(groups, size=rows))
    return EdgeList(groups, dst, dst)


class Data:
    """Features of whole numbers, so that sums are exact and maxima have ties."""

    def __init__(self, edges: EdgeList, width: int) -> None:
        self._size, generator = edges.num_nodes, torch.Generator().manual_seed(0)
        self._src, self._upstream = (
            torch.empty(rows, width).random_(-99, 100, generator=generator)
            for rows in (edges.num_edges, edges.num_nodes)
        )
        self._indices = {"sorted": edges.dst, "shuffled": edges.shuffled().dst}
        self._indptr = torch.from_numpy(np.append(0, edges.in_degrees.cumsum()))

    def cell(
        self,
        op: str,
        order: str,
        direction: str,
        peer: ModuleType | None,
        effort: Effort,
    ) -> Json:
        make = partial(self._call, op, order, direction == FORWARD_BACKWARD)
        peers = {"torch_scatter": {op: Form(partial(make, peer))}} if peer else {}
        check = partial(self._check, "max" in op, order)
        return contest(make(edgefold.scatter), peers, check, effort).to_json()

    def _call(self, op: str, order: str, backward: bool, library: ModuleType) -> Call:
        function = getattr(library, op)
        src = self._src.detach().requires_grad_(backward)
        index = torch.from_numpy(self._indices[order])
        ids = (self._indptr,) if op.endswith("csr") else (index, 0, None, self._size)

        def call() -> tuple[Tensor | None, ...]:
            result = function(src, *ids)
            value, arg = result if isinstance(result, tuple) else (result, None)
            if backward:
                return value, arg, *torch.autograd.grad(value, src, self._upstream)
            return value, arg, None

        return call

    def _check(self, is_max: bool, order: str, outputs: Sequence[Tensor]) -> None:
        """Compares a sample of the groups with NumPy's results."""
        value, arg, gradient = outputs
        for group in range(0, self._size, -(-self._size // _CHECKED_GROUPS)):
            members = np.flatnonzero(self._indices[order] == group)
            rows, shares = self._src.numpy()[members], np.ones((len(members), 1))
            expected = {"result": (value[group], rows.sum(0))}
            if is_max and len(members):
                winners = members[rows.argmax(0)]
                shares = members[:, None] == winners
                expected["result"] = (value[group], rows.max(0))
                expected["argmax"] = (arg[group], winners)
            if gradient is not None:
                upstream = self._upstream[group].numpy()
                expected["gradient"] = (gradient[members], shares * upstream)
            for name, (got, right) in expected.items():
                Expected(right.astype(np.float64), np.zeros(1)).check(
                    got.detach().double().numpy(), f"group {group}'s {name}"
                )
