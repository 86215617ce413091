"""What a framework's plugin provides. It names no op and holds no formula."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from . import _core


class Backend(ABC):
    """One framework's arrays, and its way of recording derivatives."""

    #: As users know the framework: "NumPy".
    name: str

    @abstractmethod
    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        """The array's shape, and its type as NumPy spells it.

        Raises, naming `argument`, if the array could not be exported.
        """

    @abstractmethod
    def export(self, array: Any) -> object:
        """A DLPack capsule or a `_core.Array`, sharing the array's memory if it can."""

    @abstractmethod
    def adopt(self, array: _core.Array, like: Any = None) -> Any:
        """One of the library's arrays as the framework's, on the device of `like`."""

    @abstractmethod
    def apply_into(
        self,
        function: _core.Function,
        graph: _core.Graph,
        inputs: Sequence[Any],
        out: Any,
    ) -> None:
        """Overwrites `out` with the function's result."""

    def apply(
        self, function: _core.Function, graph: _core.Graph, inputs: Sequence[Any]
    ) -> Any:
        """The function's result, recorded by the framework's autograd if it has one."""
        return self.forward(function, graph, inputs)[0]

    def add(self, a: Any, b: Any) -> Any:
        return a + b

    def forward(
        self, function: _core.Function, graph: _core.Graph, inputs: Sequence[Any]
    ) -> list[Any]:
        """The function's result and residuals, unrecorded."""
        outputs = function.forward(graph, [*map(self.export, inputs)])
        return [*map(self.adopt, outputs)]
