"""Reduces gradients over ranks: a model's in place, and a tree's anew."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from .. import _core
from .._base.backend import Backend
from .._base.devices import device_of
from .._base.mpi_support import MpiSupport, supports
from .._base.numpy_backend import backend as numpy_backend
from .._base.registry import find_backend
from .._base.streams import take_over
from ..ops._messages import check_choice
from . import _compiling
from ._allreduce import reduce_array
from ._communicators import checks_before_collective, join
from ._operands import Operand, fixed, is_traced, support_of, widened
from ._trees import Tree, find_owners, framework_of


def allreduce_gradients(
    target: Any, *, op: str = "mean", weight: Any = 1.0, comm: Any = None
) -> Any:
    """Gives every rank the same bits of the weighted mean, or sum, of their gradients.

    Args:
        target: A PyTorch, Chainer or MXNet model, or parameters in any container, whose
            gradients are overwritten; or a tree of arrays, which is returned anew. A
            gradient that is None on some ranks counts there as zero.
        op: "mean", which divides by the sum of the ranks' weights, or "sum".
        weight: How many times this rank counts, such as its minibatch's size.
        comm: An mpi4py communicator; by default, the world.
    """
    return _reduce(target, op=op, weight=weight, comm=comm)


@_compiling.of_tree
def _reduce(target: Any, *, op: str, weight: Any, comm: Any) -> Any:
    ranks = join(comm)
    with checks_before_collective(ranks):
        check_choice("op", op, ("mean", "sum"))
        owners = [*target] if isinstance(target, Iterator) else target
        if (framework := _framework_of_flat_list(owners)) is None:
            tree = Tree(owners)
            framework, owners = find_owners(tree.leaves, "target")
    if framework is None:
        return tree.rebuild(_reduce_tree(ranks, tree, op, weight))
    with checks_before_collective(ranks):
        parameters = framework.parameters(owners)
        weight = _as_number(weight)
        gradients = framework.export_gradients(
            parameters, lambda x: reduce_array(ranks, "the parameters in use", "max", x)
        )
    results = ranks.reduce_gradients(op, "", gradients, weight, framework.in_place)
    framework.store_gradients(parameters, results)
    return target


def _framework_of_flat_list(target: Any) -> MpiSupport | None:
    """A shortcut for a list of `Parameter`s. Walking it as a tree is most of a call."""
    if type(target) in (list, tuple) and len(kinds := {*map(type, target)}) == 1:
        return framework_of(target[0]) if kinds.pop().__name__ == "Parameter" else None
    return None


def _as_number(weight: Any) -> float:
    if isinstance(weight, str | bytes) or not hasattr(weight, "__float__"):
        raise TypeError(f"weight must be a number, but is {type(weight).__name__}")
    return float(weight)


def _reduce_tree(
    ranks: _core.Communicator, tree: Tree, op: str, weight: Any
) -> list[Any]:
    with checks_before_collective(ranks):
        operands = {
            i: Operand(leaf, "a gradient")
            for i, leaf in enumerate(tree.leaves)
            if leaf is not None
            and not any(x.is_no_gradient(leaf) for x in supports.values())
        }
        arrays = {i: x.cast(x.mean_type()) for i, x in operands.items()}
        recorder = _recorder_of([*arrays.values(), weight])
        if recorder is None:
            weight = _as_number(weight)
            exported: list[object] = [
                _on_host(operands[i].backend, arrays[i]) if i in arrays else None
                for i in range(len(tree.leaves))
            ]
            views = _core.GradientViews(exported)
    leaves = [*tree.leaves]
    if recorder is not None:
        purpose = f"{op} of the gradients {tree.structure} at {[*arrays]}"
        for i, y in _reduce_recorded(ranks, recorder, purpose, arrays, op, weight):
            leaves[i] = y
        return leaves
    first = next(iter(operands.values()), None)
    for i, result in ranks.reduce_gradients(op, tree.structure, views, weight, False):
        if like := operands.get(i, first):
            leaves[i] = like.backend.adopt(result, like.array)
            if i in operands or not result.shape:
                leaves[i] = like.as_given(leaves[i])
        else:
            leaves[i] = numpy_backend.adopt(result)
    return leaves


def _on_host(backend: Backend, array: Any) -> _core.Array:
    """Exports a gradient on the host. The framework moves the result back itself."""
    taken = take_over(backend, array)
    return taken if device_of(taken) == "cpu" else taken._copy_to("cpu")


def _recorder_of(values: Sequence[Any]) -> Backend | None:
    """The framework that is compiling or differentiating any of the values."""
    for value in values:
        backend = find_backend(value)
        if backend and (
            is_traced(backend, value) or support_of(backend).is_recorded(value)
        ):
            return backend
    return None


def _reduce_recorded(
    ranks: _core.Communicator,
    backend: Backend,
    purpose: str,
    arrays: dict[int, Any],
    op: str,
    weight: Any,
) -> Iterator[tuple[int, Any]]:
    """Reduces by the framework's operations, with a bucket for each type and device."""
    xp = support_of(backend).xp
    groups: dict[tuple[str, str], dict[int, Operand]] = {}
    with checks_before_collective(ranks):
        if find_backend(weight) is not backend:
            weight = _as_number(weight)
            if not 0 <= weight < math.inf:
                raise ValueError(
                    f"weight must be finite and at least 0, but is {weight}"
                )
        for i, array in arrays.items():
            own = array if find_backend(array) is backend else xp.asarray(array)
            x = Operand(own)
            groups.setdefault((widened(x.dtype), x.device), {})[i] = x
            purpose += f" {x.dtype}{fixed(x.shape)}"
    for (dtype, _), group in groups.items():
        flat = [x.cast(dtype).reshape(-1) for x in group.values()]
        ends = [*itertools.accumulate(len(piece) for piece in flat)]
        # The last element sums the weights.
        one = flat[0][:0].sum().reshape(1) + 1
        factor = one * (
            weight if type(weight) is float else backend.cast(weight, dtype)
        )
        bucket = xp.concatenate([*flat, one])
        # The gradient of an empty batch may be NaN, and must not count.
        bucket = xp.where(factor == 0, 0, bucket) * factor
        total = reduce_array(ranks, purpose, "sum", bucket)
        if op == "mean":
            total = total / total[-1]
        for (i, x), begin, end in zip(group.items(), [0, *ends], ends):
            yield i, backend.cast(total[begin:end].reshape(x.shape), x.dtype)
