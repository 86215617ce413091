"""Measures cells on one graph: check every contender, pilot the peer's forms, time."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from ._contender import Call, Tensors, to_numpy
from ._edgefold import Edgefold
from ._graphs import EdgeList
from ._inputs import random_inputs
from ._reference import Expected, Reference, WrongResultError
from ._results import Cell, PeerTimes
from ._suite import FORWARD_BACKWARD
from ._timing import interleaved_medians, pilot, timed
from ._torch_csr import TorchCsr

_OURS = "edgefold"


class GraphBenchmark:
    """A graph, prepared once for each contender."""

    def __init__(self, name: str, edges: EdgeList, seconds_per_cell: float) -> None:
        self._name, self._edges, self._seconds_per_cell = name, edges, seconds_per_cell
        self._ours, self._peer = Edgefold(edges), TorchCsr(edges)

    def describe(self) -> dict[str, Any]:
        return {
            "num_nodes": self._edges.num_nodes,
            "num_edges": self._edges.num_edges,
            "max_in_degree": int(np.bincount(self._edges.dst).max()),
            "max_out_degree": int(np.bincount(self._edges.src).max()),
            "preparation_seconds": {
                _OURS: self._ours.preparation_seconds,
                self._peer.name: self._peer.preparation_seconds,
            },
        }

    def cells(
        self, ops: Sequence[str], width: int, passes: Sequence[str]
    ) -> Iterator[Cell]:
        """Raises WrongResultError, before timing a cell, if edgefold is wrong in it."""
        inputs = random_inputs(self._edges, width)
        reference, tensors = Reference(self._edges, inputs), Tensors.copy_of(inputs)
        for op, pass_name in product(ops, passes):
            backward = pass_name == FORWARD_BACKWARD
            expected = reference.expected(op, backward)
            ours = self._ours.call(op, tensors, backward)
            try:
                first_call_seconds = _run_and_check(ours, expected)
            except WrongResultError as error:
                raise WrongResultError(
                    f"edgefold is wrong on {self._name} {op} width {width} "
                    f"{pass_name}: {error}"
                ) from None
            forms = self._peer.forms(op, tensors, backward)
            finalists, dropped, failed = _shortlist(forms, expected)
            medians, rounds = interleaved_medians(
                {_OURS: ours, **finalists}, self._seconds_per_cell
            )
            seconds = medians.pop(_OURS)
            peer = PeerTimes(self._peer.name, medians, dropped, failed)
            yield Cell(
                self._name,
                op,
                width,
                pass_name,
                rounds,
                seconds,
                first_call_seconds,
                peer,
            )


def _shortlist(
    forms: Mapping[str, Call], expected: Mapping[str, Expected]
) -> tuple[dict[str, Call], list[str], dict[str, str]]:
    """The forms worth timing, the slow ones, and the failed ones with their reasons."""
    first_seconds, failed = {}, {}
    for name, call in forms.items():
        try:
            first_seconds[name] = _run_and_check(call, expected)
        except (RuntimeError, WrongResultError) as error:
            # Which forms work depends on PyTorch's version and on whether it has MKL.
            failed[name] = f"{type(error).__name__}: {error}".splitlines()[0]
    finalists = {name: forms[name] for name in pilot(forms, first_seconds)}
    return finalists, [name for name in first_seconds if name not in finalists], failed


def _run_and_check(call: Call, expected: Mapping[str, Expected]) -> float:
    """Returns the seconds that the call took."""
    outputs, seconds = timed(call)
    for output, (name, wanted) in zip(outputs, expected.items(), strict=True):
        wanted.check(to_numpy(output), name)
    return seconds
