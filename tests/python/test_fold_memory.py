"""A fold and its first two derivatives hold no array of edges x width."""

import gc
import json
import weakref

import pytest

import edgefold as ef
from fold_layers import LAYERS
from support import run_python

PEAK = """
import json, re
import numpy as np, torch
import edgefold as ef

NODES, EDGES, WIDTH = 100, 120_000, 128
ef.set_num_threads(2)
torch.set_num_threads(1)


def memory(field):
    with open("/proc/self/status") as status:
        return 1024 * int(re.search(field + r":\\s*(\\d+)", status.read())[1])


def folds(num_edges):
    graph = ef.Graph.from_edges(*torch.randint(NODES, (2, num_edges)), NODES)
    types = torch.randint(3, (num_edges,))
    shapes = [(NODES, WIDTH), (num_edges, 1), (1, WIDTH), (WIDTH, 4), (3, 4, WIDTH)]
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    x, e, up, down, typed = inputs
    u, v, e = ef.src(x), ef.dst(x), ef.edge(e)
    scores = (u + v + e @ up).leaky_relu().reshape(2, -1).sum(-1, keepdims=True)
    cases = {
        "gated": ("sum", (u + v).sigmoid() * u),
        "max": ("max", u * e + v),
        "std": ("std", u * e),
        "attention": ("sum", scores.edge_softmax().dropout(0.1) * u.reshape(2, -1)),
        "a softmax for each feature": ("sum", (u * e).edge_softmax() * u),
        "two layers": ("mean", ((u - v).relu() @ down).tanh()),
        "typed": ("sum", u[:4] @ ef.edge(typed, map=types)),
    }
    for name, (reducer, message) in cases.items():
        out = ef.fold(reducer, graph, message)
        first = torch.autograd.grad(
            out.square().sum(), inputs, create_graph=True, allow_unused=True
        )
        sum(d.square().sum() for d in first if d is not None).backward()
        del out, first
        yield name


list(folds(300))  # Loads whatever is loaded on first use.
start = memory("VmRSS")
peaks = {name: memory("VmHWM") - start for name in folds(EDGES)}
messages = np.ones((EDGES, WIDTH), np.float32)
peaks["messages"] = memory("VmHWM") - start
print(json.dumps({name: peak / messages.nbytes for name, peak in peaks.items()}))
"""


def test_no_array_of_messages():
    peaks = json.loads(run_python(PEAK))
    assert peaks.pop("messages") > 0.75, "the measurement cannot see such an array"
    # A peak never falls, so the first to fail is the one at fault.
    for name, peak in peaks.items():
        assert peak < 0.5, name


@pytest.mark.parametrize("name", LAYERS)
def test_arrays_are_released_without_the_cycle_collector(name):
    def references():
        problem = LAYERS[name].on("bipartite")
        values, pullback = ef.vjp(problem, *problem.arrays)
        arrays = [*problem.arrays, *values, *pullback(values)]
        tensors = problem.tensors()
        results = problem(*tensors)
        results[0].sum().backward(retain_graph=True)
        return [weakref.ref(x) for x in (*arrays, *tensors, *results)]

    gc.disable()
    try:
        assert all(reference() is None for reference in references())
    finally:
        gc.enable()
