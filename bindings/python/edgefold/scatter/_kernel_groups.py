"""Reductions by edgefold's kernels. Entries are edges, and groups are destinations."""

from typing import Any, Self

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .. import _core
from .._calls.kernel_call import KernelCall
from .._graph.graph import Graph, check_fits
from .._graph.sizes import GraphSizes
from .._ops.reduce import _copy_function, copy_reduce
from .._plugins.torch import old_vmap
from .._plugins.torch.autograd import Recorded
from .._plugins.torch.backend import backend
from ._arguments import is_plain, is_readable, resized
from ._torch_groups import without_nan

_TYPE_NAMES = {
    torch.float16: "float16",
    torch.bfloat16: "bfloat16",
    torch.float32: "float32",
    torch.float64: "float64",
}
# Looking up this many positions at a time spares a second array of the result's size.
_BLOCK = 1 << 13
_FROM_EDGES = _core.GraphOp.from_edges()
_FROM_SEGMENTS = _core.GraphOp.from_segments("lengths", "src")


def kernels_take(src: Tensor) -> bool:
    return (
        is_readable(src)
        and is_plain(src)
        and src.dtype in _TYPE_NAMES
        and src.numel() > 0
        and forward_ad._current_level < 0
    )


class KernelGroups:
    """Has the methods of `TorchGroups`, for floating data and a 1-D index."""

    def __init__(
        self,
        native: _core.Graph,
        size: int,
        dim: int,
        rank: int,
        lengths: Tensor | None,
    ) -> None:
        self._native, self.size, self.dim, self._rank = native, size, dim, rank
        self._lengths = lengths  # They are known if the groups are consecutive runs.

    @classmethod
    def from_index(cls, index: Tensor, size: int, dim: int, rank: int) -> Self:
        # With a single source, a tie goes to the first entry, as torch_scatter has it.
        ids = [backend.export(torch.zeros_like(index)), backend.export(index)]
        return cls(_build(_FROM_EDGES, size, len(index), ids), size, dim, rank, None)

    @classmethod
    def from_lengths(cls, lengths: Tensor, entries: int, dim: int, rank: int) -> Self:
        size = lengths.numel()
        native = _build(_FROM_SEGMENTS, size, entries, [backend.export(lengths)])
        return cls(native, size, dim, rank, lengths)

    def counts(self) -> Tensor:
        return self._counts().view(resized((1,) * self._rank, self.dim, -1))

    def sum(self, x: Tensor) -> Tensor:
        return self._from_rows(_linear(self._to_rows(x), self._native, True))

    def add_into(self, out: Tensor, x: Tensor) -> Tensor:
        return out.add_(self.sum(x))

    def mean(self, x: Tensor) -> Tensor:
        return self._reduce("mean", x)

    def product(self, x: Tensor) -> Tensor:
        return self._reduce("prod", x)

    def extreme(
        self, x: Tensor, reducer: str, with_arg: bool
    ) -> tuple[Tensor, Tensor | None]:
        rows = self._to_rows(x)
        value, winners = self._with_winners(reducer, rows)
        # The kernel lets NaN win. Looking for it in the result is the cheaper way.
        if value.detach().max().isnan():
            value, winners = self._with_winners(reducer, without_nan(rows, reducer))
        if not with_arg:
            return self._from_rows(value), None
        arg = self._positions(winners, rows.size(0))
        return self._from_rows(value), self._from_rows(arg)

    def gather(self, y: Tensor) -> Tensor:
        return self._from_rows(_linear(self._to_rows(y), self._native, False))

    def _counts(self) -> Tensor:
        if self._lengths is None:
            return torch.from_numpy(Graph._wrap(self._native).in_degrees())
        return self._lengths

    def _positions(self, winners: Tensor, entries: int) -> Tensor:
        """Turns each winner's rank within its group into its position in the data.

        NumPy takes these small steps in fewer passes than PyTorch, and wakes no threads.
        """
        counts = self._counts().numpy()
        starts = counts.cumsum() - counts
        positions = winners.numpy().reshape(self.size, -1) + starts[:, None]
        if self._lengths is None:
            order = Graph._wrap(self._native).sort_edges()[1]
            step = -(-_BLOCK // positions.shape[1])
            for start in range(0, self.size, step):
                block = positions[start : start + step]
                block[:] = order.take(block, mode="clip")
        positions[counts == 0] = entries
        return torch.from_numpy(positions.reshape(winners.shape))

    def _with_winners(self, reducer: str, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The kernel keeps its winners for the gradient, so they cost no second pass."""
        call = self._call(reducer, rows)
        if rows.requires_grad:
            value, winners = Recorded.apply(call, rows)  # type: ignore[no-untyped-call]
        else:
            value, winners = call.forward([rows])
        return value, winners

    def _reduce(self, reducer: str, x: Tensor) -> Tensor:
        rows = self._to_rows(x)
        return self._from_rows(backend.apply(self._call(reducer, rows), [rows])[0])

    def _call(self, reducer: str, rows: Tensor) -> KernelCall:
        function = _function(reducer, "edge", rows)
        return KernelCall(backend, function, Graph._wrap(self._native))

    def _to_rows(self, x: Tensor) -> Tensor:
        return x.movedim(self.dim, 0) if self.dim else x

    def _from_rows(self, rows: Tensor) -> Tensor:
        return rows.movedim(0, self.dim).contiguous() if self.dim else rows


def _build(
    op: _core.GraphOp, size: int, entries: int, ids: list[object]
) -> _core.Graph:
    """The checks of `Graph.from_edges` are done already, and outlast a small sum."""
    check_fits((1, size), entries, bytes_per_node=12)
    native: _core.Graph = op.run(None, GraphSizes(1, size, entries), ids, None)[0]
    return native


def _function(reducer: str, target: str, rows: Tensor) -> _core.Function:
    return _copy_function(reducer, target, (*rows.shape,)[1:], _TYPE_NAMES[rows.dtype])


def _linear(rows: Tensor, native: _core.Graph, is_sum: bool) -> Tensor:
    """A sum or a gather. Each is the other's gradient."""
    result: Tensor
    if rows.requires_grad and torch.is_grad_enabled():
        result = _Linear.apply(rows, native, is_sum)  # type: ignore[no-untyped-call]
    else:
        reducer, target = ("sum", "edge") if is_sum else ("none", "dst")
        function, inputs = _function(reducer, target, rows), [backend.export(rows)]
        (result,) = function.forward_to(native, inputs, backend._adopt_capsule)
    return result


class _Linear(torch.autograd.Function):
    """The library's general node would take longer than a sum of 4,000 rows does."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, native: _core.Graph, is_sum: bool) -> Tensor:
        ctx.transposed = native, not is_sum
        return _linear(rows, native, is_sum)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, None]:
        native, is_sum = ctx.transposed
        if gradient.layout is not torch.strided:
            gradient = gradient.to_dense()
        if old_vmap.is_batch(gradient):
            (batch,) = old_vmap.for_each(
                lambda sample: [_linear(sample[0], native, is_sum)], [gradient]
            )
            return batch, None, None
        if kernels_take(gradient):
            return _linear(gradient, native, is_sum), None, None
        # The general call knows what to do under a transform or a tracer.
        reducer, target = ("sum", "edge") if is_sum else ("none", "dst")
        graph = Graph._wrap(native)
        return copy_reduce(reducer, graph, target, gradient), None, None
