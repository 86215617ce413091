"""Reductions by PyTorch's own ops, for any index, type, device and tracer."""

import torch
from torch import Tensor

from ._arguments import resized


def worst(dtype: torch.dtype, reducer: str) -> float:
    """The finite value of `dtype` that every other one beats, in a "max" or a "min"."""
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return limits.min if reducer == "max" else limits.max


def without_nan(x: Tensor, reducer: str) -> Tensor:
    """`x`, with an infinity that cannot win in place of each NaN."""
    if not x.is_floating_point():
        return x
    return x.masked_fill(x.isnan(), -torch.inf if reducer == "max" else torch.inf)


class TorchGroups:
    """Puts the entries along `dim` into `size` groups.

    `index` has as many axes as the data, and is stretched over those of size 1.
    """

    def __init__(self, index: Tensor, dim: int, size: int) -> None:
        self._index, self.dim, self.size = index, dim, size

    def counts(self) -> Tensor:
        """The size of each group, in a shape that broadcasts to a result's."""
        return self.sum(torch.ones_like(self._index))

    def sum(self, x: Tensor) -> Tensor:
        return self._filled(x, 0).scatter_add(self.dim, self._index.expand_as(x), x)

    def add_into(self, out: Tensor, x: Tensor) -> Tensor:
        return out.scatter_add_(self.dim, self._index.expand_as(x), x)

    def mean(self, x: Tensor) -> Tensor:
        """`x` is floating. A half type could not hold a large group's count or sum."""
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        return (self.sum(wide) / self.counts().clamp(min=1)).to(x.dtype)

    def product(self, x: Tensor) -> Tensor:
        return self._reduce(x, "prod", 1)

    def extreme(
        self, x: Tensor, reducer: str, with_arg: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Each group's "max" or "min" without its NaNs, and the first position of it.

        An empty group gets 0 and the number of entries. If the result does not beat
        `worst`, the position means nothing.
        """
        dim, entries = self.dim, x.size(self.dim)
        x = without_nan(x, reducer)
        best = self._reduce(x.detach(), f"a{reducer}", 0, include_self=False)
        positions = torch.arange(entries, device=x.device)
        positions = positions.view(resized([1] * x.dim(), dim, entries))
        ties = torch.where(x == self.gather(best), positions, entries)
        arg = self._reduce(ties, "amin", entries)
        # PyTorch's amax shares the gradient among ties, but one entry must get it all.
        padded = torch.cat([x, x.new_zeros(resized(x.shape, dim, 1))], dim)
        return padded.gather(dim, arg), arg

    def gather(self, y: Tensor) -> Tensor:
        """Each entry's copy of its group's value."""
        shape = resized(y.shape, self.dim, self._index.size(self.dim))
        return y.gather(self.dim, self._index.expand(shape))

    def _filled(self, x: Tensor, value: int) -> Tensor:
        return x.new_full(resized(x.shape, self.dim, self.size), value)

    def _reduce(
        self, x: Tensor, reducer: str, start: int, include_self: bool = True
    ) -> Tensor:
        return self._filled(x, start).scatter_reduce(
            self.dim, self._index.expand_as(x), x, reducer, include_self=include_self
        )
