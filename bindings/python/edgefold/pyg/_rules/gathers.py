"""Reading a row for each edge: of its source, of its destination, or of a table."""

from typing import Any

import torch
from torch import Tensor

from ..._ops.message import dst, edge, src
from .._edges import unwrapped
from .._propagation import Propagation, Value
from .._state import FLOATING, Declined
from .operands import checked
from .shapes import select
from .table import rule


@rule("index_select", reads_index=True)
def _index_select(route: Propagation, input: Any, dim: int, index: Any) -> Value:
    if checked(route, input).dtype not in FLOATING or input.numel() == 0:
        raise Declined("it gathers no floating-point values")
    axis, end = range(input.ndim)[dim], route.end_of(index)
    rows = input.movedim(axis, 0) if axis else input
    if end is not None:
        route.set_nodes(end, rows.shape[0])
        return Value((src, dst)[end](rows), axis, input.dtype, route.count)
    least, most = torch.aminmax(ids := unwrapped(index))
    if least < 0 or most >= rows.shape[0]:
        raise Declined("its index is negative or out of range")
    return Value(edge(rows, map=ids), axis, input.dtype, route.count)


@rule(Tensor.__getitem__, is_view=True, reads_index=True)
def _getitem(route: Propagation, input: Any, index: Any) -> Value:
    if isinstance(input, Value):
        return select(route, input, index)
    return _index_select(route, input, 0, index)


@rule(torch.nn.functional.embedding, reads_index=True)
def _embedding(route: Propagation, input: Any, weight: Any, **options: Any) -> Value:
    options.pop("norm_type", None)
    if any(x is not None and x is not False for x in options.values()):
        raise Declined("it is not a plain look-up")
    return _index_select(route, weight, 0, input)
