"""Jitted JAX as a peer: gathers and segment ops, with every hint about the ids."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._contest import Forms
from .._graphs import EdgeList
from .._problem import Problem

_IN_BOUNDS = "promise_in_bounds"
_Arrays = tuple[jax.Array, jax.Array, jax.Array]  # sources, destinations, in-degrees


class Peer:
    def __init__(self, edges: EdgeList, device: str) -> None:
        self._ops = _Ops(edges.num_nodes, edges.order is None)
        arrays = (edges.src, edges.dst, edges.in_degrees[:, None])
        self._arrays = jax.device_put(
            tuple(x.astype(np.int32) for x in arrays), jax.devices("cpu")[0]
        )

    def forms(self, problem: Problem) -> Forms:
        function = getattr(self._ops, problem.op.removesuffix("_heads"))
        # XLA fuses a gather into arithmetic, but not into a scatter.
        messages = (4 if "max" in problem.op else 2) * (1 + problem.backward)
        if problem.op == "u_add_v":
            messages = 0
        return {"segment ops": problem.form("jax", function, self._arrays, messages)}


@dataclass(frozen=True)
class _Ops:
    num_nodes: int
    is_sorted: bool

    def copy_u_sum(self, graph: _Arrays, u: jax.Array) -> jax.Array:
        return self._reduce(jax.ops.segment_sum, graph, self._at_src(graph, u))

    def copy_u_mean(self, graph: _Arrays, u: jax.Array) -> jax.Array:
        return self.copy_u_sum(graph, u) / jnp.maximum(graph[2], 1).astype(u.dtype)

    def copy_u_max(self, graph: _Arrays, u: jax.Array) -> jax.Array:
        largest = self._reduce(jax.ops.segment_max, graph, self._at_src(graph, u))
        return jnp.where(graph[2] > 0, largest, 0)

    def u_mul_e_sum(self, graph: _Arrays, u: jax.Array, e: jax.Array) -> jax.Array:
        messages = self._at_src(graph, u) * (e if e.ndim > 1 else e[:, None])
        return self._reduce(jax.ops.segment_sum, graph, messages)

    def u_dot_v(self, graph: _Arrays, u: jax.Array, v: jax.Array) -> jax.Array:
        return (self._at_src(graph, u) * self._at_dst(graph, v)).sum(-1, keepdims=True)

    def u_add_v(self, graph: _Arrays, u: jax.Array, v: jax.Array) -> jax.Array:
        return self._at_src(graph, u) + self._at_dst(graph, v)

    def edge_softmax(self, graph: _Arrays, e: jax.Array) -> jax.Array:
        largest = self._reduce(jax.ops.segment_max, graph, jax.lax.stop_gradient(e))
        weights = jnp.exp(e - self._at_dst(graph, largest))
        total = partial(self._reduce, jax.ops.segment_sum, graph)
        return weights / self._at_dst(graph, total(weights))

    def _at_src(self, graph: _Arrays, x: jax.Array) -> jax.Array:
        return x.at[graph[0]].get(mode=_IN_BOUNDS)

    def _at_dst(self, graph: _Arrays, x: jax.Array) -> jax.Array:
        return x.at[graph[1]].get(mode=_IN_BOUNDS, indices_are_sorted=self.is_sorted)

    def _reduce(self, segment: Any, graph: _Arrays, messages: jax.Array) -> jax.Array:
        out: jax.Array = segment(
            messages, graph[1], self.num_nodes, self.is_sorted, mode=_IN_BOUNDS
        )
        return out
