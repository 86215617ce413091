"""What edgefold.mpi needs to know of a framework, beyond its Backend."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .registry import backend_of
from .streams import take_over


class MpiSupport:
    """The defaults suit a framework that has no models, and arrays like NumPy's."""

    #: Whether the reducer may overwrite what `export_gradients` gives.
    in_place = False
    #: Its module of NumPy's functions, if `is_recorded` can be true.
    xp: Any = None

    def owns(self, value: Any) -> bool:
        """Whether it is a model or a parameter. The next four take such owners."""
        return False

    def parameters(self, owners: Sequence[Any]) -> list[Any]:
        raise NotImplementedError

    def values(self, owners: Sequence[Any]) -> list[Any]:
        """The arrays of the parameters, and of state such as running averages."""
        return self.parameters(owners)

    def export_gradients(
        self, parameters: Sequence[Any], max_over_ranks: Callable[[Any], Any]
    ) -> _core.GradientViews:
        """Each parameter's gradient, or None if this rank did not use the parameter."""
        return _core.GradientViews([export_gradient(x.grad) for x in parameters])

    def store_gradients(
        self, parameters: Sequence[Any], results: Sequence[tuple[int, _core.Array]]
    ) -> None:
        raise NotImplementedError

    def take_apart(self, node: Any) -> tuple[list[Any], Callable[..., Any]] | None:
        """For a container of the framework's: its children, and how to rebuild it."""
        return None

    def is_on_gpu(self, value: Any) -> bool:
        """For its arrays that do not say so by DLPack, such as sparse ones."""
        return False

    def is_recorded(self, array: Any) -> bool:
        """Whether a gradient must be reduced by the framework's own operations."""
        return False

    def is_no_gradient(self, leaf: Any) -> bool:
        """Whether it stands for the gradient of an integer."""
        return False

    def can_sum(self, dtype: str) -> bool:
        """Whether `sum` takes such arrays. Others are summed by NumPy."""
        return True

    def sum(self, array: Any, axes: tuple[int, ...]) -> Any:
        return array.sum(axes)

    def is_mutable(self, array: Any) -> bool:
        """False for an array that is writable, but must not be given new values."""
        return True

    def assign(self, out: Any, value: Any) -> bool:
        """Overwrites `out`, or returns False to leave that to `Backend.overwrite`."""
        return False


# By the name of the Backend. Each plugin adds its own.
supports: dict[str, MpiSupport] = {}
# The subclasses of Graph in edgefold.mpi, which a compiler may need to be told of.
graph_types: set[type] = set()


def distinct(items: Sequence[Any]) -> list[Any]:
    if len({*map(id, items)}) == len(items):  # Faster, and the usual case.
        return [*items]
    return [*dict(zip(map(id, items), items)).values()]


def export_gradient(array: Any) -> object:
    if array is None:
        return None
    backend = backend_of(array, "a gradient")
    backend.describe(array, "a gradient")
    return take_over(backend, array)


def adopt_gradient(result: _core.Array, parameter: Any) -> Any:
    return backend_of(parameter, "a parameter").adopt(result, parameter)
