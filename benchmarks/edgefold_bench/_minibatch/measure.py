"""Measures the step on one sampled graph."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor

import edgefold as ef

from .._contest import Effort, Form, contest
from .._frameworks.torch import make_call
from .._kernels.reference import solve
from .._problem import Inputs, Problem
from .._reference import Reference, Regions
from .._results import Json
from .block import Block


def cell(block: Block, width: int, peers: Mapping[str, Any], effort: Effort) -> Json:
    edges = block.padded()
    problem = Problem("copy_u_mean", Inputs(edges, (width,)), backward=True)
    reference = Reference(problem, Regions(edges, effort.thorough), solve)
    operands, upstream = problem.arrays("torch")
    make = partial(
        make_call, graph=block, operands=operands, upstream=upstream[: block.num_dst]
    )

    def check(outputs: Sequence[Tensor]) -> None:
        result, gradient = outputs
        padding = (0, 0, 0, block.num_src - block.num_dst)
        reference.check([F.pad(result, padding), gradient])

    forms = {
        peer: {
            name: Form(partial(make, way))
            for name, way in make_peer(block).steps().items()
        }
        for peer, make_peer in peers.items()
    }
    return contest(make(step), forms, check, effort).to_json()


def step(block: Block, x: Tensor) -> Any:
    return ef.ops.copy_u_mean(ef.Graph.from_edges(block.src, block.dst, block.sizes), x)
