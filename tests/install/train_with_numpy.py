"""Learns each edge's weight with NumPy alone, and prints the first and last loss."""

import numpy as np

import edgefold as ef
from edgefold import mpi

rng = np.random.default_rng(0)
src, dst = rng.integers(200, size=(2, 1000))
graph = ef.Graph.from_edges(src, dst, 200)
x, true_weights = rng.normal(size=(200, 64)), rng.normal(size=1000)
target = np.zeros_like(x)
np.add.at(target, dst, x[src] * true_weights[:, None])

w, losses = np.zeros(1000), []
part = mpi.partition(graph)
for _ in range(100):
    out, pullback = ef.vjp(ef.ops.u_mul_e_sum, part, x, w)
    losses.append(((out - target) ** 2).mean())
    w -= 0.005 * mpi.allreduce_gradients(pullback(out - target))[1]
print(losses[0], losses[-1])
