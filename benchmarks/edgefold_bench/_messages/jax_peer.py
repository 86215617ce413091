"""`jax.jit` as a peer, with every hint about the ids that is true."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from .._contest import Call
from . import unfused
from .problem import LayerProblem

_IN_BOUNDS = "promise_in_bounds"


@dataclass(frozen=True)
class _JaxOps:
    """The steps of `unfused.Ops`. The benchmark's edges are sorted by destination."""

    xp: ClassVar[Any] = jnp
    nn: ClassVar[Any] = jax.nn
    ids: dict[str, jax.Array]
    relation_ends: tuple[int, ...]

    def gather(self, x: jax.Array, index: str) -> jax.Array:
        rows = x.at[self.ids[index]]
        return rows.get(mode=_IN_BOUNDS, indices_are_sorted=index == "dst")

    def sum(
        self, messages: jax.Array, index: str = "dst", copies: int = 1
    ) -> jax.Array:
        return self._segment("sum", messages, index, copies)

    def extreme(self, reducer: str, messages: jax.Array) -> jax.Array:
        has_edges = self.ids["in_degrees"][:, None] > 0
        return jnp.where(has_edges, self._segment(reducer, messages, "dst", 1), 0)

    def linear(self, x: jax.Array, w: jax.Array, b: jax.Array) -> jax.Array:
        return x @ w + b

    def split(self, x: jax.Array, ends: Sequence[int]) -> Sequence[jax.Array]:
        return jnp.split(x, ends[:-1])

    def stop_gradient(self, x: jax.Array) -> jax.Array:
        return jax.lax.stop_gradient(x)

    def _segment(
        self, reducer: str, messages: jax.Array, index: str, copies: int
    ) -> jax.Array:
        rows = copies * len(self.ids["in_degrees"])
        out: jax.Array = getattr(jax.ops, f"segment_{reducer}")(
            messages, self.ids[index], rows, index == "dst", mode=_IN_BOUNDS
        )
        return out


class Jitted:
    def makers(
        self, problem: LayerProblem, backward: bool
    ) -> dict[str, Callable[[], Call]]:
        return {
            name: partial(_make, problem, function, backward)
            for name, function in unfused.FORMS[problem.layer].items()
        }


def _make(problem: LayerProblem, function: Callable[..., Any], backward: bool) -> Call:
    topology = problem.topology

    def on_ids(ids: dict[str, jax.Array], *operands: jax.Array) -> Any:
        return function(_JaxOps(ids, topology.relation_ends), *operands)

    ids = {name: x.astype(np.int32) for name, x in topology.ids.items()}
    on_cpu = jax.device_put(ids, jax.devices("cpu")[0])
    return problem.call("jax", on_ids, on_cpu, backward)
