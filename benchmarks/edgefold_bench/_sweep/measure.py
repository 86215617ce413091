"""Measures one corner against a gather, the op and a scatter in plain PyTorch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

import edgefold as ef

from .._contest import Effort, Form, contest
from .._frameworks.torch import make_call
from .._graphs import EdgeList
from .._messages.agreement import check_gradient
from .._reference import WrongResultError, raise_if_outvoted
from .._results import Json
from .._suite import FORWARD_BACKWARD
from .corners import Corner

_OPS: dict[str, Callable[..., Tensor]] = {
    "copy": lambda x: x,
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "dot": lambda x, y: (x * y).sum(-1, keepdim=True),
}
_CHECKED_ROWS = 1 << 14


class Bench:
    def __init__(self, edges: EdgeList) -> None:
        self._graph = ef.Graph.from_edges(edges.src, edges.dst, edges.num_nodes)
        self._ids = {"u": torch.from_numpy(edges.src), "v": torch.from_numpy(edges.dst)}
        self._degrees = torch.from_numpy(edges.in_degrees).clamp(min=1).float()
        self._rows = {"u": edges.num_nodes, "v": edges.num_nodes, "e": edges.num_edges}
        self._noise = torch.empty(0)

    def cell(self, corner: Corner, direction: str, effort: Effort) -> Json:
        """The two must agree, or else the run stops."""
        operands, upstream = self._operands(corner), None
        if direction == FORWARD_BACKWARD:
            upstream = self._random(self._ours(corner, *operands).shape, 0)
        make = partial(make_call, graph=corner, operands=operands, upstream=upstream)
        scatters = ["scatter"] + ["index_add"] * (corner.reducer in ("sum", "mean"))
        forms = {
            name: Form(partial(make, partial(self._plain, name))) for name in scatters
        }
        times = contest(make(self._ours), {"torch": forms}, partial(_check, []), effort)
        raise_if_outvoted(times)
        return times.to_json()

    def _random(self, shape: Sequence[int], start: int) -> Tensor:
        """Uniform between 0.5 and 1.5. Drawing new numbers would take longer than a cell."""
        end = start + torch.Size(shape).numel()
        if len(self._noise) < end:
            generator = torch.Generator().manual_seed(0)
            self._noise = torch.rand(2 * end, generator=generator) + 0.5
        return self._noise[start:end].view(*shape).clone()

    def _operands(self, corner: Corner) -> tuple[Tensor, ...]:
        operands: list[Tensor] = []
        for target, features in zip(corner.targets, corner.features):
            start = sum(x.numel() for x in operands)
            operands.append(self._random((self._rows[target], *features), start))
        if corner.reducer != "prod":
            return tuple(operands)
        # The messages must be close to 1, or a hub's product would overflow.
        means = {"add": (0.5, 0.5), "sub": (1.5, 0.5)}.get(corner.op, (1.0, 1.0))
        if corner.op == "dot":
            means = 1.0, 1 / corner.message[-1]
        return tuple((x / 100 + 0.99) * mean for x, mean in zip(operands, means))

    def _ours(self, corner: Corner, *operands: Tensor) -> Any:
        op, reducer, targets, _ = corner
        if op == "copy":
            return ef.copy_reduce(reducer, self._graph, targets, operands[0])
        lhs, rhs = operands
        return ef.binary_reduce(
            reducer, op, self._graph, targets[0], targets[1], lhs, rhs
        )

    def _plain(self, scatter: str, corner: Corner, *operands: Tensor) -> Tensor:
        rows = (
            x if target == "e" else x.index_select(0, self._ids[target])
            for target, x in zip(corner.targets, operands)
        )
        messages, reducer, dst = _OPS[corner.op](*rows), corner.reducer, self._ids["v"]
        if reducer == "none":
            return messages
        column = (-1, *[1] * (messages.dim() - 1))
        index = dst.view(column).expand_as(messages)
        shape = (len(self._degrees), *messages.shape[1:])
        if reducer == "prod":
            return messages.new_ones(shape).scatter_reduce_(0, index, messages, "prod")
        out = messages.new_zeros(shape)
        if reducer in ("max", "min"):
            return out.scatter_reduce_(
                0, index, messages, f"a{reducer}", include_self=False
            )
        if scatter == "scatter":
            out = out.scatter_add_(0, index, messages)
        else:
            out = out.index_add_(0, dst, messages)
        return out / self._degrees.view(column) if reducer == "mean" else out


def _check(agreed: list[Tensor], outputs: Sequence[Tensor]) -> None:
    """Compares the outputs' first rows with `agreed`, which the first to arrive fill.

    The comparison is by norm, since PyTorch splits the gradient of a tie in a maximum.
    """
    rows = [x.detach()[:_CHECKED_ROWS].double() for x in outputs]
    agreed[:] = agreed or rows
    for number, (wanted, got) in enumerate(zip(agreed, rows, strict=True)):
        name = f"gradient {number}" if number else "the result"
        if got.shape != wanted.shape:
            raise WrongResultError(f"{name} has shape {got.shape}, not {wanted.shape}")
        check_gradient(name, got.numpy(), wanted.numpy())
