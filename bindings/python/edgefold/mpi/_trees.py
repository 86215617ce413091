"""Nested containers, taken apart in an order that is the same on every rank."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from typing import Any

from .._base.mpi_support import MpiSupport, supports

# Takes the next leaves, and makes a container of them.
_Build = Callable[[Iterator[Any]], Any]


class Tree:
    """A leaf is anything but a container, including None and a whole model."""

    def __init__(self, root: Any) -> None:
        self.leaves: list[Any] = []
        self.structure, self._build = self._visit(root)

    def rebuild(self, leaves: Iterable[Any]) -> Any:
        return self._build(iter(leaves))

    def _visit(self, node: Any) -> tuple[str, _Build]:
        parts = None if framework_of(node) else _take_apart(node)
        if parts is None:
            self.leaves.append(node)
            return "*", next
        labels, children, make = parts
        visited = [*map(self._visit, children)]
        text = ", ".join(label + inner for label, (inner, _) in zip(labels, visited))
        builds = [build for _, build in visited]
        return f"[{text}]", lambda leaves: make([build(leaves) for build in builds])


def _take_apart(
    node: Any,
) -> tuple[list[str], list[Any], Callable[[list[Any]], Any]] | None:
    kind: Any = type(node)
    make: Callable[[list[Any]], Any]
    if isinstance(node, Mapping):
        keys = sorted(node, key=repr)
        return (
            [f"{key!r}: " for key in keys],
            [node[key] for key in keys],
            lambda values: _like_mapping(node, dict(zip(keys, values))),
        )
    if isinstance(node, set | frozenset):
        raise TypeError("a set has no order that the ranks share; pass a list")
    if isinstance(node, list | tuple | deque):
        children, make = [*node], getattr(kind, "_make", kind)  # Named tuples have it.
    elif isinstance(node, Iterator | ValuesView):
        children, make = [*node], list
    elif parts := next(
        filter(None, (x.take_apart(node) for x in supports.values())), None
    ):
        children, make = parts
    else:
        return None
    return [""] * len(children), children, make


def _like_mapping(model: Any, values: dict[Any, Any]) -> Any:
    ordered = {key: values[key] for key in model}
    if isinstance(model, defaultdict):
        return defaultdict(model.default_factory, ordered)
    return type(model)(ordered)


def framework_of(value: Any) -> MpiSupport | None:
    """The framework of which `value` is a model or a parameter."""
    for framework in supports.values():
        if framework.owns(value):
            return framework
    return None


def find_owners(
    leaves: Sequence[Any], argument: str
) -> tuple[MpiSupport | None, list[Any]]:
    """The models and parameters among the leaves; none if they are plain arrays."""
    # Strings are the names that come with `named_parameters()`.
    owners = [x for x in leaves if x is not None and not isinstance(x, str)]
    found = {*map(framework_of, owners)}
    if len(found) > 1:
        raise TypeError(
            f"{argument} must hold either one framework's models and parameters, or "
            "plain arrays, but holds a mixture; pass each kind in a call of its own"
        )
    framework = next(iter(found), None)
    return framework, owners if framework else []
