"""Measures sampling, or a whole step, on one graph. Each call takes a new batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .._contest import Call, Effort, Form, contest
from .._reference import Expected, WrongResultError
from .._results import Json
from .ours import Edgefold
from .task import BlockIds, Contender, Task


def cell(op: str, task: Task, peers: Mapping[str, Any], effort: Effort) -> Json:
    make = partial(_step if op == "step" else _sample, task)
    forms = {
        name: {form: Form(partial(make, x)) for form, x in peer(task).forms(op).items()}
        for name, peer in peers.items()
    }
    # Batches differ in size, so the medians need more rounds than usual.
    effort = replace(effort, seconds_per_cell=10 * effort.seconds_per_cell)
    ours = make(partial(Edgefold, task))
    return contest(ours, forms, partial(_check, task), effort).to_json()


def _sample(task: Task, make: Callable[[], Contender]) -> Call:
    contender, batches = make(), task.batches()
    return lambda: (contender, nodes := next(batches), contender.sample(nodes), None)


def _step(task: Task, make: Callable[[], Contender]) -> Call:
    contender, batches = make(), task.batches()
    network = contender.network()
    optimizer = torch.optim.Adam(network.parameters(), lr=0.001)

    def step() -> tuple[Any, ...]:
        blocks = contender.sample(nodes := next(batches))
        logits = network(blocks, task.data.features)
        optimizer.zero_grad()
        F.cross_entropy(logits, task.data.labels[nodes]).backward()
        optimizer.step()
        return contender, nodes, blocks, logits.detach()

    return step


def _check(task: Task, outputs: Sequence[Any]) -> None:
    """Checks a first call, whose network still has its first weights."""
    contender, nodes, sampled, logits = outputs
    blocks = [*map(contender.ids_of, sampled)]
    for block, fanout in reversed([*zip(blocks, task.fanouts, strict=True)]):
        _check_block(task, block, nodes, fanout)
        nodes = block.src_ids
    if logits is not None:
        wanted = _logits(task, blocks).numpy()
        tolerance = np.asarray(1e-4 * np.abs(wanted).max())
        Expected(wanted, tolerance).check(logits.double().numpy(), "logits")


def _check_block(task: Task, block: BlockIds, nodes: Tensor, fanout: int) -> None:
    src, dst, src_ids, dst_ids, edge_ids = (x.numpy() for x in block)
    edges, same = task.edges, np.array_equal
    claims = {
        "has the wanted destinations": same(dst_ids, nodes.numpy()),
        "has its destinations as its first sources": same(
            src_ids[: len(nodes)], dst_ids
        ),
        "has each source once": len(np.unique(src_ids)) == len(src_ids),
        "has each edge once": len(np.unique(edge_ids)) == len(edge_ids),
        "has the graph's edges": same(src_ids[src], edges.src[edge_ids])
        and same(dst_ids[dst], edges.dst[edge_ids]),
        "has the wanted number of edges for each node": same(
            np.bincount(dst, minlength=len(nodes)),
            np.minimum(edges.in_degrees[dst_ids], fanout),
        ),
    }
    for claim, holds in claims.items():
        if not holds:
            raise WrongResultError(f"it is not true that each block {claim}")


def _logits(task: Task, blocks: Sequence[BlockIds]) -> Tensor:
    x = task.data.features[blocks[0].src_ids].double()
    for number, (block, weights) in enumerate(zip(blocks, task.weights())):
        x, count = x.relu() if number else x, len(block.dst_ids)
        sums = x.new_zeros(count, x.shape[1]).index_add_(0, block.dst, x[block.src])
        means = sums / torch.bincount(block.dst, minlength=count).clamp(min=1)[:, None]
        x = x[:count] @ weights.own.double().T + means @ weights.neighbours.double().T
    return x
