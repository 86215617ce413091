"""The interface between edgefold and a framework's plugin. See docs/frameworks.md.

`ef.ops.copy_u_sum(g, x)`, for example, finds the Backend for the type of `x`, and calls
`backend.apply(call, [x])`. The plugin runs `call.forward([x])`, and tells its autograd to
run `call.backward`. The Call reaches the memory of `x` by `backend.export`, and wraps
its result by `backend.adopt`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .devices import DEFAULT_STREAM, device_of

FEATURE_TYPES = ("float16", "bfloat16", "float32", "float64")
# The shape and type of an output.
Layout = tuple[tuple[int, ...], str]


class Call(ABC):
    """One use of an op, which a plugin runs and records without knowing which it is.

    Its outputs are `num_results` results, and then residuals, which have no
    derivative. Its primals are its inputs and then its outputs. None stands for a
    derivative that is zero or unwanted, and for a primal that was not saved.

    A Call is immutable. Members that start with an underscore serve the transforms and
    compilers of the built-in plugins, and may change in any release.
    """

    __slots__ = ("backend",)
    backend: "Backend"
    # Whether it runs a kernel of the library's. If not, it runs a user's code, which the
    # framework must batch and compile itself.
    _is_native = False

    @property
    def num_results(self) -> int:
        return 1

    @property
    def ordered(self) -> bool:
        """Whether it talks to other ranks, which must all run such calls in one order."""
        return False

    @abstractmethod
    def evaluate(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """The results alone, for when no derivative will follow."""

    @abstractmethod
    def forward(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """The outputs. Run it with the framework's recording off."""

    def evaluate_into(self, inputs: Sequence[Any], out: Any) -> None:
        """Overwrites `out` with the only result."""
        raise NotImplementedError

    @abstractmethod
    def saves(self, wanted: Sequence[bool]) -> Sequence[bool]:
        """Which primals `backward` needs, to give the `wanted` inputs' gradients."""

    @abstractmethod
    def backward(
        self, primals: Sequence[Any], gradients: Sequence[Any], wanted: Sequence[bool]
    ) -> Sequence[Any]:
        """From a gradient for each result to one for each input.

        It computes by `Backend.apply`, so the framework can differentiate it in turn.
        """

    def _jvp(self, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
        """A tangent for each result, or None if `backward` must be transposed instead."""
        return None

    def _traced(self) -> "Call":
        """This call, but added to the program being traced instead of run."""
        return self

    def _split(self) -> tuple[Any, Callable[[Any], "Call"]]:
        """All that it holds that may be traced, and a function from that to a Call."""
        raise NotImplementedError

    # Only a native call has the rest.

    def _with_residuals(self) -> "Call":
        """The call that `forward` runs. It is this one, if that adds no outputs."""
        raise NotImplementedError

    def _outputs(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Runs it unrecorded, with only those residuals that it has already."""
        raise NotImplementedError

    def _outputs_on_host(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Runs an ordered call on NumPy arrays, wherever its graph is."""
        raise NotImplementedError

    def _output_layouts(self, shapes: Sequence[Sequence[int]]) -> list[Layout]:
        """Also checks that inputs of these shapes fit the graph."""
        raise NotImplementedError

    def _batched(
        self,
        inputs: Sequence[Any],
        dims: Sequence[int | None],
        size: int,
        xp: Any,
        run: Any,
    ) -> list[Any] | None:
        """vmap: the outputs, with `size` samples on axis 1; or None to run them in turn.

        `dims` gives each input's axis of samples. `xp` has NumPy's functions of shape, and
        `run(call, inputs)` gives a call's outputs.
        """
        raise NotImplementedError

    def _graph_device(self) -> str:
        raise NotImplementedError

    def _check_devices(self, inputs: Sequence[Any]) -> None:
        """Raises ValueError unless the inputs are on the graph's device."""


class Backend(ABC):
    """One framework's arrays, and its way of recording derivatives."""

    #: As users know the framework: "NumPy".
    name: str
    #: The classes of its arrays.
    array_types: tuple[type, ...]
    # Optional: `adopt` for a legacy DLPack capsule, which saves a microsecond a call.
    _adopt_capsule: Any = None
    # False if the framework reuses GPU memory on streams other than `stream`.
    _frees_on_stream = True

    @abstractmethod
    def describe(self, array: Any, argument: str) -> tuple[tuple[int, ...], str]:
        """The array's shape, and its type as NumPy spells it.

        Raises, naming `argument`, if the array could not be exported.
        """

    @abstractmethod
    def export(self, array: Any) -> object:
        """A DLPack capsule or producer, sharing the array's memory if it can."""

    @abstractmethod
    def adopt(self, array: Any, like: Any = None) -> Any:
        """A DLPack producer as the framework's array, on the device of `like`."""

    def _export_unrecorded(self, arrays: Sequence[Any]) -> list[object] | None:
        """Optional, with `_adopt_capsule`: the exports, if `apply` would only evaluate."""
        return None

    def device(self, array: Any) -> str:
        """Such as "cpu" or "cuda:0"."""
        return device_of(_core.Array(self.export(array)))

    def stream(self, device: str) -> int:
        """The CUDA stream on which what `export` gives may be used, as a handle."""
        return DEFAULT_STREAM

    def empty(self, shape: Sequence[int], dtype: str, device: str) -> Any:
        """An uninitialised array on a GPU, for use on `stream`."""
        return self.adopt(_core.Array._empty(shape, dtype, device))

    def _lends_memory(self, device: str) -> bool:
        """Whether `empty` may supply scratch memory now. If not, CUDA's own pool does."""
        return True

    def apply(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        """The call's results, recorded by the framework's autograd if it has one."""
        return call.evaluate(inputs)

    def add(self, a: Any, b: Any) -> Any:
        """The recorded sum of two arrays of one shape and type."""
        return a + b

    def cast(self, array: Any, dtype: str) -> Any:
        """The recorded conversion to another floating type."""
        return array.astype(dtype)

    def as_result(self, value: Any) -> Any:
        """What a user's Function returned as an array, if it is a scalar of some kind."""
        return value

    def draw_seed(self) -> Any:
        """A new integer from the generator that the framework's users seed."""
        return int(np.random.randint(2**63, dtype=np.int64))

    def wait(self) -> None:
        """Waits for any ordered calls that the framework runs in the background."""

    def is_writable(self, array: Any) -> bool:
        """Whether what `export` gives may be written to."""
        return False

    def overwrite(self, call: Call, inputs: Sequence[Any], out: Any) -> None:
        """Writes the result to a writable `out`. Raises ValueError while recording."""
        call.evaluate_into(inputs, out)


class CompilingBackend(Backend):
    """A framework with a compiler, under which arrays have no values yet. Private."""

    @abstractmethod
    def is_traced(self, array: Any) -> bool: ...

    @abstractmethod
    def as_array(self, values: Any) -> Any:
        """Concrete integers, or an array of the framework, as the latter."""

    def constant_beside(self, values: Any, like: Any) -> Any:
        """As `as_array`, for use on the device of `like`."""
        return self.as_array(values)

    def image_of(self, graph: Any) -> Any:
        """The graph's image, as an array of the framework."""
        return self.as_array(graph._image)

    def draw_seed_beside(self, like: Any) -> Any:
        """As `draw_seed`, from the generator of the device of `like`."""
        return self.draw_seed()

    @abstractmethod
    def index_type(self) -> str: ...

    @abstractmethod
    def trace_call(
        self,
        name: str,
        sizes: Sequence[int],
        inputs: Sequence[Any],
        outputs: Sequence[Layout],
        ordered: bool = False,
    ) -> Sequence[Any]:
        """Adds a call of bindings/compiled/calls.h to the program being traced.

        An `ordered` call has one output, and may be neither moved nor dropped.
        """
