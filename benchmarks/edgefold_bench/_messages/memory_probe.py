"""Prints the bytes that one step adds to peak memory, and the bytes of its gradients.

Its arguments are LAYER NODES EDGES WIDTH THREADS.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import edgefold as ef

from .._graphs import EdgeList
from .._peak_memory import added_peak
from . import fused, unfused
from .agreement import check_gradient
from .problem import LayerProblem, Topology
from .torch_peers import TorchOps

Step = Callable[[], tuple[Tensor, ...]]  # returns the gradients


def _problem(layer: str, nodes: int, edges: int, width: int) -> LayerProblem:
    # The edges are unsorted, so that the graph also holds a permutation of them.
    src, dst = np.random.default_rng(0).integers(nodes, size=(2, edges))
    return LayerProblem(layer, Topology(EdgeList(nodes, src, dst)), width)


def _step(problem: LayerProblem, function: Callable[..., Any], dtype: str) -> Step:
    operands = [x.requires_grad_() for x in problem.operands("torch", dtype)]

    def step() -> tuple[Tensor, ...]:
        loss = function(*operands).square().sum()
        if problem.layer == "force_field":  # The loss so far is the energy.
            (forces,) = torch.autograd.grad(loss, operands[0], create_graph=True)
            loss = forces.square().sum()
        return torch.autograd.grad(loss, operands)

    return step


def _fused_step(problem: LayerProblem) -> Step:
    function = partial(getattr(fused, problem.layer), problem.topology.typed_graph)
    return _step(problem, function, "float32")


def _check(problem: LayerProblem) -> None:
    (function,) = unfused.FORMS[problem.layer].values()
    reference = partial(function, TorchOps.of(problem.topology))
    both = _fused_step(problem)(), _step(problem, reference, "float64")()
    for name, got, wanted in zip(problem.signature.operands, *both, strict=True):
        check_gradient(f"the gradient of {name}", got.double().numpy(), wanted.numpy())


def main(layer: str, *sizes: str) -> None:
    nodes, edges, width, threads = map(int, sizes)
    ef.set_num_threads(threads)
    torch.set_num_threads(threads)
    _check(_problem(layer, 20, 100, width))  # This also loads what PyTorch needs.
    gradients, added = added_peak(_fused_step(_problem(layer, nodes, edges, width)))
    if not all(x.isfinite().all() for x in gradients):
        raise ArithmeticError("a gradient is not finite")
    print(added, sum(x.nbytes for x in gradients))


if __name__ == "__main__":
    main(*sys.argv[1:])
