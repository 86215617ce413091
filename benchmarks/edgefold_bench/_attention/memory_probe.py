"""Prints the bytes that one step of GATv2 adds to this process's peak memory.

Its arguments are FRAMEWORK NODES EDGES HEADS WIDTH THREADS.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import edgefold as ef

from .._peak_memory import added_peak
from .._problem import Floats

Step = Callable[[], Any]  # returns the gradients


def _torch_step(graph: ef.Graph, arrays: list[Floats]) -> Step:
    import torch

    torch.set_num_threads(ef.get_num_threads())
    operands = [torch.tensor(array, requires_grad=True) for array in arrays]

    def step() -> Any:
        loss = (ef.gatv2_attention(graph, *operands) ** 2).sum()
        return torch.autograd.grad(loss, operands)

    return step


def _jax_step(graph: ef.Graph, arrays: list[Floats]) -> Step:
    import jax

    def loss(operands: list[jax.Array], graph: ef.Graph) -> Any:
        return (ef.gatv2_attention(graph, *operands) ** 2).sum()

    operands = jax.block_until_ready([jax.numpy.array(array) for array in arrays])  # type: ignore[no-untyped-call, unused-ignore]
    return lambda: [
        x.block_until_ready() for x in jax.jit(jax.grad(loss))(operands, graph)
    ]


def _make_step(framework: str, nodes: int, edges: int, heads: int, width: int) -> Step:
    rng = np.random.default_rng(0)
    # The edges are unsorted, so that the graph also holds a permutation of them.
    src, dst = rng.integers(nodes, size=(2, edges))
    graph = ef.Graph.from_edges(src, dst, nodes)
    sizes = [(nodes, heads, width), (nodes, heads, width), (heads, width)]
    arrays = [rng.standard_normal(size, np.float32) for size in sizes]
    return {"torch": _torch_step, "jax": _jax_step}[framework](graph, arrays)


def main(framework: str, *sizes: str) -> None:
    nodes, edges, heads, width, threads = map(int, sizes)
    ef.set_num_threads(threads)
    _make_step(framework, 10, 40, heads, width)()  # loads what the framework needs
    gradients, added = added_peak(_make_step(framework, nodes, edges, heads, width))
    if not all(np.isfinite(np.asarray(x)).all() for x in gradients):
        raise ArithmeticError("a gradient is not finite")
    print(added)


if __name__ == "__main__":
    main(*sys.argv[1:])
