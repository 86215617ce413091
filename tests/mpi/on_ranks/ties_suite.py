"""A tie in max or min goes to the lowest source id, and then to the lowest edge id."""

import numpy as np
import pytest
import torch
from ranks import RANK, SIZE, assert_close, random_edges

import edgefold as ef
from edgefold import mpi

NODES = 23
SRC, DST = random_edges(NODES, 200)
WHOLE = ef.Graph.from_edges(SRC, DST, NODES)


@pytest.fixture(scope="module", params=["metis", "edges"])
def part(request):
    if request.param == "metis":
        return mpi.partition(WHOLE)
    own = (np.array_split(ends, SIZE)[RANK] for ends in (SRC, DST))
    return mpi.partition_edges(*own, NODES)


def by_the_rule(reducer, messages):
    """Picks each winner in a plain loop. The first NaN beats every number."""
    pick = {"max": np.argmax, "min": np.argmin}[reducer]
    rows = []
    for node in range(NODES):
        edges = sorted(np.flatnonzero(DST == node), key=lambda e: (SRC[e], e))
        if not edges:
            rows.append(torch.zeros_like(messages[0]))
            continue
        winners = pick(messages[edges].detach().numpy(), axis=0)
        rows.append(messages[edges][winners, range(len(winners))])
    return torch.stack(rows)


# Each has the op, and its messages on the whole graph.
OPS = {
    "copy_u": (lambda r, g, x, w: ef.copy_reduce(r, g, "src", x), lambda x, w: x[SRC]),
    "copy_e": (lambda r, g, x, w: ef.copy_reduce(r, g, "edge", w), lambda x, w: w),
    "u_mul_e": (
        lambda r, g, x, w: ef.binary_reduce(r, "mul", g, "src", "edge", x, w),
        lambda x, w: x[SRC] * w,
    ),
    "fold": (
        lambda r, g, x, w: ef.fold(r, g, ef.src(x) ** 2 * ef.edge(w) + ef.dst(x)),
        lambda x, w: x[SRC] ** 2 * w + x[DST],
    ),
}


def derivatives(function, x, w, head):
    """The first three, each pulled back along the one before."""
    inputs = [x.clone().requires_grad_(), w.clone().requires_grad_()]
    loss, found = (function(*inputs) ** 3 * head).sum(), []
    for _ in range(3):
        found += torch.autograd.grad(
            loss, inputs, create_graph=True, materialize_grads=True
        )
        loss = sum(gradient.square().sum() for gradient in found[-2:]) / 1000
    return found


@pytest.mark.parametrize("reducer", ["max", "min"])
@pytest.mark.parametrize("name", OPS)
def test_every_order_of_derivative(part, reducer, name):
    op, messages = OPS[name]
    rng = np.random.default_rng(0)
    x, w, head = (
        torch.tensor(rng.integers(1, 3, (rows, 5))).double()
        for rows in (NODES, len(SRC), NODES)
    )
    nodes, edges = part.node_ids, part.edge_ids
    expected = derivatives(lambda *xs: by_the_rule(reducer, messages(*xs)), x, w, head)
    actual = derivatives(
        lambda *xs: op(reducer, part, *xs), x[nodes], w[edges], head[nodes]
    )
    for found, wanted, ids in zip(actual, expected, [nodes, edges] * 3, strict=True):
        assert_close(found, wanted[ids], 1e-9)


@pytest.mark.parametrize("value", [1.0, np.nan, -np.inf])
def test_forward_mode_when_everything_ties(part, value):
    x, ids = torch.full((NODES, 1), value), torch.arange(float(NODES))[:, None]
    own = part.node_ids
    _, winners = torch.func.jvp(
        lambda y: ef.ops.copy_u_max(part, y), (x[own],), (ids[own],)
    )
    _, on_whole = torch.func.jvp(lambda y: ef.ops.copy_u_max(WHOLE, y), (x,), (ids,))
    assert_close(winners, on_whole[own])
    if value != -np.inf:
        assert_close(winners, by_the_rule("min", ids[SRC])[own])
