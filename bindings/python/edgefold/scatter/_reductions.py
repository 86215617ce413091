"""torch_scatter's rules for `out`, integers and empty groups, over any Groups."""

import torch
from torch import Tensor

from ._arguments import is_readable
from ._groups import Groups
from ._torch_groups import worst


def mean(groups: Groups, src: Tensor, out: Tensor | None, rounding: str) -> Tensor:
    """`out` adds to the sum but not to the count. `rounding` applies to integers."""
    is_integer = not (src.is_floating_point() or src.dtype.is_complex)
    if out is None and not is_integer:
        return groups.mean(src)
    total = groups.sum(src) if out is None else groups.add_into(out, src)
    counts = groups.counts().clamp(min=1)
    if is_integer:
        return total.copy_(total.div(counts, rounding_mode=rounding))
    return total.div_(counts.to(torch.promote_types(src.dtype, torch.float32)))


def extreme(
    groups: Groups, src: Tensor, reducer: str, out: Tensor | None, with_arg: bool
) -> tuple[Tensor, Tensor | None]:
    """A "max" or "min", in which an entry wins only if it beats `out`, or else `worst`.

    A group without a winner keeps `out`, or gets 0. Its arg is the number of entries.
    """
    value, arg, won = contest(groups, src, reducer, out, with_arg)
    if won is not None:
        value = torch.where(won, value, value.new_zeros(()) if out is None else out)
    return value if out is None else out.copy_(value), arg


def contest(
    groups: Groups, src: Tensor, reducer: str, out: Tensor | None, with_arg: bool
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """The best values, their args, and where they win; None if that is everywhere."""
    if src.dtype == torch.bool or src.dtype.is_complex:
        raise RuntimeError(f"a {reducer} needs real numbers, but src is {src.dtype}")
    value, arg = groups.extreme(src, reducer, with_arg)
    beats, bar = torch.gt if reducer == "max" else torch.lt, worst(src.dtype, reducer)
    if out is not None:
        won = beats(value, out) & (groups.counts() > 0)
    elif is_readable(value) and value.numel() and _all_beat(value, bar, reducer):
        return value, arg, None
    else:
        won = beats(value, bar)
    if arg is not None:
        arg = torch.where(won, arg, src.size(groups.dim))
    return value, arg, won


def extreme_and_arg(
    groups: Groups, src: Tensor, reducer: str, out: Tensor | None
) -> tuple[Tensor, Tensor]:
    value, arg = extreme(groups, src, reducer, out, with_arg=True)
    assert arg is not None
    return value, arg


def _all_beat(value: Tensor, bar: float, reducer: str) -> bool:
    value = value.detach()
    return value.min().item() > bar if reducer == "max" else value.max().item() < bar
