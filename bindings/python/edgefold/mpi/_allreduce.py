"""Element-by-element reductions over ranks."""

from typing import Any

from .. import _core
from ..ops._messages import check_choice
from . import _compiling
from ._communicators import checks_before_collective, join
from ._operands import Operand, assign, fixed, is_mutable


@_compiling.of_array
def allreduce(x: Any, op: str = "sum", *, comm: Any = None) -> Any:
    """The "sum", "mean", "max" or "min" of every rank's `x`, as a new array or scalar.

    Every rank gets the same bits. The gradient of a sum or a mean is the same allreduce.
    """
    ranks = join(comm)
    with checks_before_collective(ranks):
        check_choice("op", op, ("sum", "mean", "max", "min"))
        operand = Operand(x)
        types = {"sum": operand.sum_type(), "mean": operand.mean_type()}
        array = operand.cast(types.get(op, operand.dtype))
    return operand.as_given(reduce_array(ranks, "allreduce", op, array))


@_compiling.of_array
def sum_inplace(x: Any, *, comm: Any = None) -> Any:
    """Overwrites `x` with its sum over ranks, and returns it.

    Where `x` is immutable, as scalars and JAX's arrays are, the result is a new one.
    """
    ranks = join(comm)
    with checks_before_collective(ranks):
        operand = Operand(x)
        array = operand.cast(operand.sum_type())
    total = reduce_array(ranks, "allreduce", "sum", array)
    if not is_mutable(operand):
        return operand.as_given(total)
    assign(operand, total)
    return x


def reduce_array(ranks: _core.Communicator, purpose: str, op: str, array: Any) -> Any:
    """An allreduce that raises unless every rank gives the same `purpose`."""
    with checks_before_collective(ranks):
        x = Operand(array)
        function = ranks.allreduce_function(purpose, op, fixed(x.shape), x.dtype)
        call = x.call_of(function)
    return x.backend.apply(call, [x.array])[0]
