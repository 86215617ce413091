"""Eager PyTorch and `torch.compile` as peers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._contest import Call
from . import unfused
from .problem import LayerProblem, Topology

# Dynamo refuses to compile one function more than 8 times, but each width, pass and
# (in a thorough run) graph needs a compilation of its own.
MOST_COMPILATIONS = 1 << 16
# Compiled, `index_add_` is up to 1.5 times as fast as `scatter_add_` on these elementwise
# messages. On the others that were tried, it is about as fast or slower.
_GAIN_FROM_INDEX_ADD = ("gine", "gated")


@dataclass(frozen=True)
class TorchOps:
    """The steps of `unfused.Ops`, with the calls that PyG makes for them."""

    xp: ClassVar[Any] = torch
    ids: dict[str, Tensor]
    relation_ends: tuple[int, ...]

    @property
    def nn(self) -> Any:
        return torch.nn.functional  # PyTorch 2.3 cannot compile a class attribute here.

    @classmethod
    def of(cls, topology: Topology) -> "TorchOps":
        ids = {
            name: torch.from_numpy(x).to(topology.device)
            for name, x in topology.ids.items()
        }
        return cls(ids, topology.relation_ends)

    def gather(self, x: Tensor, index: str) -> Tensor:
        return x.index_select(0, self.ids[index])

    def sum(self, messages: Tensor, index: str = "dst", copies: int = 1) -> Tensor:
        zeros = self._zeros(messages, copies)
        return zeros.scatter_add_(0, self._expanded(index, messages), messages)

    def extreme(self, reducer: str, messages: Tensor) -> Tensor:
        index = self._expanded("dst", messages)
        return self._zeros(messages).scatter_reduce_(
            0, index, messages, f"a{reducer}", include_self=False
        )

    def linear(self, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return torch.addmm(b, x, w)

    def split(self, x: Tensor, ends: Sequence[int]) -> Sequence[Tensor]:
        # The gradient of `split` is one concatenation, unlike that of separate slices.
        sizes = [end - start for start, end in zip((0, *ends), ends, strict=False)]
        return torch.split(x, sizes)

    def stop_gradient(self, x: Tensor) -> Tensor:
        return x.detach()

    def _zeros(self, like: Tensor, copies: int = 1) -> Tensor:
        rows = copies * self.ids["in_degrees"].shape[0]
        return like.new_zeros(rows, *like.shape[1:])

    def _expanded(self, index: str, like: Tensor) -> Tensor:
        """PyTorch's scatter has a parallel kernel for an index that is expanded."""
        return self.ids[index].view(-1, *[1] * (like.ndim - 1)).expand_as(like)


class _IndexAddOps(TorchOps):
    def sum(self, messages: Tensor, index: str = "dst", copies: int = 1) -> Tensor:
        return self._zeros(messages, copies).index_add_(0, self.ids[index], messages)


class Eager:
    def makers(
        self, problem: LayerProblem, backward: bool
    ) -> dict[str, Callable[[], Call]]:
        ops = TorchOps.of(problem.topology)
        return {
            name: partial(problem.call, "torch", function, ops, backward)
            for name, function in unfused.FORMS[problem.layer].items()
        }


class Compiled:
    """One compilation serves every graph. A thorough run compiles for each graph."""

    def __init__(self, thorough: bool) -> None:
        self._thorough = thorough
        self._compiled: set[tuple[object, ...]] = set()

    def makers(
        self, problem: LayerProblem, backward: bool
    ) -> dict[str, Callable[[], Call]]:
        variants = {"": TorchOps}
        if self._thorough or problem.layer in _GAIN_FROM_INDEX_ADD:
            variants[", by index_add_"] = _IndexAddOps
        return {
            name + suffix: partial(self._make, problem, function, variant, backward)
            for name, function in unfused.FORMS[problem.layer].items()
            for suffix, variant in variants.items()
            # The size of each relation is a constant of the compiled code.
            if self._thorough or name != unfused.BY_RELATION
        }

    def _make(
        self,
        problem: LayerProblem,
        function: Callable[..., Any],
        variant: type[TorchOps],
        backward: bool,
    ) -> Call:
        compiled = torch.compile(function, fullgraph=True, dynamic=False)
        specs = problem.signature.operands.values()

        def with_any_sizes(ops: TorchOps, *operands: Tensor) -> Any:
            pairs = zip(operands, specs, strict=True)
            rows = [x for x, spec in pairs if spec.target != "shared"]
            for x in (*ops.ids.values(), *rows):
                torch._dynamo.maybe_mark_dynamic(x, 0)
            return compiled(ops, *operands)

        chosen = compiled if self._thorough else with_any_sizes
        call = problem.call("torch", chosen, variant.of(problem.topology), backward)
        key = function, variant, problem.width, backward
        if self._thorough or key not in self._compiled:
            with torch._dynamo.config.patch(
                cache_size_limit=MOST_COMPILATIONS,
                accumulated_cache_size_limit=MOST_COMPILATIONS,
            ):
                call()
            self._compiled.add(key)

        # A slow call may be timed only once, so it must not hide a compilation.
        no_compiling = torch._dynamo.config.patch(error_on_recompile=True)

        def without_compiling() -> tuple[Any, ...]:
            with no_compiling:
                return call()

        return without_compiling
