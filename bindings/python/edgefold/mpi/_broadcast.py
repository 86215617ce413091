"""Gives every rank the root's values: a model's in place, and a tree's anew."""

from collections.abc import Iterator, Sequence
from typing import Any

from .. import _core
from .._base.registry import find_backend
from . import _compiling
from ._communicators import checks_before_collective, join
from ._objects import broadcast_object, checked_root
from ._operands import Operand, assign, fixed, is_traced
from ._trees import Tree, find_owners


def broadcast(tree: Any, root: int = 0, *, comm: Any = None) -> Any:
    """The root's values, for a `tree` of the same structure and shapes on every rank.

    A model, with its buffers, or parameters in any container are overwritten and
    returned. A tree of arrays and scalars is returned anew.
    """
    return _broadcast(tree, root=root, comm=comm)


@_compiling.of_tree
def _broadcast(target: Any, *, root: int, comm: Any) -> Any:
    ranks = join(comm)
    with checks_before_collective(ranks):
        root = checked_root(ranks, root)
        tree = Tree(target)
        framework, owners = find_owners(tree.leaves, "tree")
        leaves = framework.values(owners) if framework else tree.leaves
        arrays = {
            i: Operand(leaf, "an array")
            for i, leaf in enumerate(leaves)
            if find_backend(leaf)
        }
    layouts = (f"{i}: {x.dtype}{fixed(x.shape)}" for i, x in arrays.items())
    purpose = f"broadcast of {tree.structure} with arrays {', '.join(layouts)}"
    results = _broadcast_arrays(ranks, purpose, root, [*arrays.values()])
    if framework:
        for x, result in zip(arrays.values(), results, strict=True):
            assign(x, result)
        return target
    received = dict(zip(arrays, results, strict=True))
    others = {i: leaf for i, leaf in enumerate(leaves) if i not in arrays}
    # Under a compiler this would run only while tracing, so skip it if all are None.
    if others and not _are_all_none_beside_tracers(others, arrays):
        received |= broadcast_object(others, root, comm=comm)
    return tree.rebuild(received.get(i) for i in range(len(leaves)))


def _are_all_none_beside_tracers(
    others: dict[int, Any], arrays: dict[int, Operand]
) -> bool:
    return all(leaf is None for leaf in others.values()) and any(
        is_traced(x.backend, x.array) for x in arrays.values()
    )


def _broadcast_arrays(
    ranks: _core.Communicator, purpose: str, root: int, arrays: Sequence[Operand]
) -> Iterator[Any]:
    """Sends them in turn. The ranks agree on the whole tree before any of it moves."""
    if not arrays:
        ranks.agree(purpose)
    for x in arrays:
        with checks_before_collective(ranks):
            function = ranks.broadcast_function(purpose, root, fixed(x.shape), x.dtype)
            call = x.call_of(function)
        yield x.backend.apply(call, [x.array])[0]
        purpose = "broadcast"
