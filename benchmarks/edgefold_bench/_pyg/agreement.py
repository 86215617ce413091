"""Checks that two contenders' first steps gave the same logits, loss and gradients."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from edgefold import pyg

from .._graphs import EdgeList
from .._reference import WrongResultError
from .batches import Batch, Dataset
from .training import Step, Task

_MINIATURE_EDGES = 5_000
# Each tolerance is relative to an array's norm. Rounding can flip a ReLU, the winner of a
# maximum or PNA's threshold on a standard deviation, which changes a gradient the most.
_RESULT_TOLERANCE, _GRADIENT_TOLERANCE = 1e-3, 2e-2
# Some gradients cancel to 0, such as that of a bias on attention's keys. Their errors are
# held against this share of the largest gradient.
_NEGLIGIBLE_SHARE = 1e-3


class Agreement:
    """The first outputs that it is shown become those that later ones must match.

    Only the parameters have gradients. Messages tie in a maximum when they are computed
    alike, so it does not matter to the parameters which of them gets the gradient.
    """

    def __init__(self, task: Task) -> None:
        self._parameters = [name for name, _ in task.network().named_parameters()]
        self._first: Sequence[Tensor] = ()

    def check(self, outputs: Sequence[Tensor | None]) -> None:
        arrays = [torch.zeros(()) if x is None else x.double() for x in outputs]
        self._first = self._first or arrays
        norms = [float(x.norm()) for x in self._first]
        least = _NEGLIGIBLE_SHARE * max(norms[2:])
        gradients = (f"the gradient of {name}" for name in self._parameters)
        for number, name in enumerate(("the logits", "the loss", *gradients)):
            error = float((arrays[number] - self._first[number]).norm())
            norm = max(norms[number], least * (number > 1))
            tolerance = _GRADIENT_TOLERANCE if number > 1 else _RESULT_TOLERANCE
            if not error <= tolerance * norm:  # NaN fails too.
                raise WrongResultError(
                    f"the error in {name} is {error:.2g}, against a norm of {norm:.2g}"
                )


def miniature(task: Task) -> Task:
    if task.data.molecules:
        return task
    model = task.data.graphs[0].scale_model(_MINIATURE_EDGES)
    edges = EdgeList.from_pairs(model.src, model.dst, model.num_nodes)
    return replace(task, data=Dataset((edges,)))


def check_against_float64(task: Task) -> None:
    """The reference is eager PyG, whose standard deviation is inexact in float32."""
    agreement = Agreement(task)
    agreement.check(Step(task.network().double(), [_doubled(task.batches[0])]).run())
    # By default, edgefold might leave so small a graph to PyG.
    enable = partial(pyg.enable, min_edges=0)
    agreement.check(Step(task.network(), task.batches, enable=enable).run())


def _doubled(batch: Batch) -> Batch:
    data = batch.edge_data
    if data is not None and data.is_floating_point():
        data = data.double()
    return replace(batch, x=batch.x.double(), edge_data=data)
