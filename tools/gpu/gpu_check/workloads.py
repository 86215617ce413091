"""The cells for which edgefold-bench has no GPU command: folds, a model and a minibatch.

Each times a forward and a backward pass, against eager and compiled PyG.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

from edgefold import pyg
from edgefold_bench import _contest, _graphs, _suite
from edgefold_bench._contest import Call, Effort, Form
from edgefold_bench._frameworks.torch import make_call
from edgefold_bench._gpu import contest as on_gpu
from edgefold_bench._gpu.variants import variants
from edgefold_bench._messages import agreement as of_messages
from edgefold_bench._messages.problem import LayerProblem, Topology
from edgefold_bench._messages.torch_peers import Compiled, Eager
from edgefold_bench._minibatch import measure as minibatch
from edgefold_bench._minibatch import pyg as minibatch_peer
from edgefold_bench._minibatch.block import Block
from edgefold_bench._peers.pyg_compiled import compiled, warmed
from edgefold_bench._pyg import agreement as of_models
from edgefold_bench._pyg.batches import Dataset
from edgefold_bench._pyg.training import Task
from edgefold_bench._reference import WrongResultError
from edgefold_bench._results import Json

from .runs import Run

_WIDTH, _BATCH_SIZE, _FANOUT = 64, 1024, 25
_SECONDS_PER_CELL = 0.2
_COMPILED = Compiled(thorough=False)

Makers = Mapping[str, Callable[[], Call]]


class Contenders(NamedTuple):
    ours: Call
    eager: Makers
    compiled: Makers
    check: _contest.Check  # It is first shown the results of eager PyG.


def measure(run: Run, device: str) -> Json:
    """The run's one cell. Raises WrongResultError if edgefold is wrong."""
    prepare = {"fold": _fold, "model": _model, "minibatch": _minibatch}[run.op]
    found = prepare(run.shape, _graphs.load_graph(run.graph, None), device)
    found.check(next(iter(found.eager.values()))()())
    peers = {
        peer: {name: Form(make) for name, make in makers.items()}
        for peer, makers in [("pyg", found.eager), ("pyg-compiled", found.compiled)]
    }

    def check(outputs: Sequence[Any]) -> list[float]:
        found.check(outputs)
        return []

    effort = Effort(_SECONDS_PER_CELL, times_every_peer=True)
    try:
        if device == "cpu":
            times = _contest.contest(found.ours, peers, found.check, effort).to_json()
        else:
            times = on_gpu.compare(
                found.ours, peers, (check, check), variants(), device, effort
            )
    finally:
        pyg.disable()
    labels = {"graph": run.graph, "op": f"{run.op} {run.shape}", "width": _WIDTH}
    return {**labels, "pass": _suite.FORWARD_BACKWARD, **times}


def _fold(layer: str, edges: _graphs.EdgeList, device: str) -> Contenders:
    problem = LayerProblem(layer, Topology(edges, device), _WIDTH)
    return Contenders(
        problem.fused_call(backward=True),
        Eager().makers(problem, True),
        _COMPILED.makers(problem, True),
        of_messages.Agreement(problem, backward=True).check,
    )


def _model(name: str, edges: _graphs.EdgeList, device: str) -> Contenders:
    task = Task(name, _WIDTH, Dataset((edges,)))
    # Adding loops would break the compiled graph, and slow the peers down.
    network, (batch,) = task.network(add_self_loops=False).to(device), task.batches
    x, edge_index, labels = (t.to(device) for t in (batch.x, batch.graph, batch.labels))
    torch._dynamo.maybe_mark_dynamic(x, 0)
    torch._dynamo.maybe_mark_dynamic(edge_index, 1)

    def step(switch: Callable[[], None], forward: Any) -> tuple[Any, ...]:
        switch()
        logits = forward(x, edge_index, None, None)
        loss = F.cross_entropy(logits, labels)
        gradients = torch.autograd.grad(loss, [*network.parameters()])
        return logits.detach(), loss.detach(), *gradients

    return Contenders(
        partial(step, partial(pyg.enable, gpu=True), network),
        {"eager": lambda: partial(step, pyg.disable, network)},
        {"compiled": lambda: warmed(partial(step, pyg.disable, compiled(network)))},
        of_models.Agreement(task).check,
    )


def _minibatch(_: str, edges: _graphs.EdgeList, device: str) -> Contenders:
    """A step builds the sampled graph, and takes the mean of each node's neighbours."""
    block = Block.sample(edges, _BATCH_SIZE, _FANOUT)
    ids = {name: getattr(block, name).to(device) for name in ("src", "dst", "indptr")}
    block = dataclasses.replace(block, **ids)
    x, upstream = (torch.randn(rows, _WIDTH).to(device) for rows in block.sizes)
    make = partial(make_call, graph=block, operands=(x,), upstream=upstream)
    # PyTorch's sparse product has no mean on a GPU.
    steps = {k: v for k, v in minibatch_peer.Peer(block).steps().items() if k != "CSR"}
    wanted = make(steps["scatter"])()

    def check(outputs: Sequence[Any]) -> None:
        for got, right in zip(outputs, wanted, strict=True):
            if not torch.allclose(got, right, rtol=1e-4, atol=1e-4):
                raise WrongResultError("a minibatch step differs from PyG's")

    return Contenders(
        make(minibatch.step),
        {name: partial(make, step) for name, step in steps.items()},
        {"scatter": lambda: warmed(make(compiled(steps["scatter"])))},
        check,
    )
