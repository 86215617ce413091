"""A Call of one of the library's Functions, on one graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._base.backend import Backend, Call, CompilingBackend, Layout
from .._base.numpy_backend import backend as numpy_backend
from .._base.streams import queue_of
from .._graph.graph import Graph
from .._graph.sizes import GraphSizes


@dataclass(frozen=True, slots=True, eq=False)
class KernelCall(Call):
    backend: Backend
    function: _core.Function
    graph: Graph
    _is_native = True

    @property
    def num_results(self) -> int:
        return self.function.num_results

    @property
    def ordered(self) -> bool:
        return self.function.ordered

    def _graph_device(self) -> str:
        return self.graph.device

    def evaluate(self, inputs: Sequence[Any]) -> Sequence[Any]:
        outputs = self._run(self.function, inputs)
        return outputs if len(outputs) == 1 else outputs[: self.num_results]

    def forward(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return self._run(self.function.with_residuals(), inputs)

    def evaluate_into(self, inputs: Sequence[Any], out: Any) -> None:
        if self.graph._sizes.gpu:
            self._check_devices(inputs)
        self._run_into(self.function, inputs, [out])

    def saves(self, wanted: Sequence[bool]) -> Sequence[bool]:
        return self.function.with_residuals().primals_to_save(wanted)

    def backward(
        self, primals: Sequence[Any], gradients: Sequence[Any], wanted: Sequence[bool]
    ) -> Sequence[Any]:
        if _all_none(gradients):
            return [None] * len(wanted)
        return self.function.with_residuals().vjp(self, primals, gradients, wanted)

    def _jvp(self, primals: Sequence[Any], tangents: Sequence[Any]) -> Sequence[Any]:
        if _all_none(tangents):
            return [None] * self.num_results
        return self.function.with_residuals().jvp(self, primals, tangents)

    def _traced(self) -> Call:
        return _TracedCall(self.backend, self.function, self.graph)

    def _split(self) -> tuple[Any, Any]:
        assert isinstance(self.backend, CompilingBackend)
        rest = _CallWithoutImage(self.backend, self.function, self.graph._sizes)
        return self.backend.image_of(self.graph), rest

    def _with_residuals(self) -> Call:
        full = self.function.with_residuals()
        return (
            self
            if full is self.function
            else type(self)(self.backend, full, self.graph)
        )

    def _outputs(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return self._run(self.function, inputs)

    def _outputs_on_host(self, inputs: Sequence[Any]) -> Sequence[Any]:
        layouts = self._output_layouts([x.shape for x in inputs])
        outputs: list[Any] = [_core.Array._empty(*layout) for layout in layouts]
        exported = [*map(numpy_backend.export, inputs)]
        self.function.forward_into(self.graph._concrete(), exported, outputs, None)
        return [*map(numpy_backend.adopt, outputs)]

    def _output_layouts(self, shapes: Sequence[Sequence[int]]) -> list[Layout]:
        return output_layouts(self.function, self.graph._sizes, shapes)

    def _batched(
        self,
        inputs: Sequence[Any],
        dims: Sequence[int | None],
        size: int,
        xp: Any,
        run: Any,
    ) -> list[Any] | None:
        """The samples become one more feature axis, if the Function allows that."""
        single = self.function
        batched = single.batched([dim is not None for dim in dims], size)
        if batched is None:
            return None
        arrays = []
        for x, dim, old, new in zip(inputs, dims, single.inputs, batched.inputs):
            if dim is not None:
                x = xp.moveaxis(x, dim, 1)
                x = xp.reshape(x, (x.shape[0], *new.features))
            elif new.features != old.features:
                x = xp.broadcast_to(x[:, None], (x.shape[0], *new.features))
            arrays.append(x)
        outputs = run(type(self)(self.backend, batched, self.graph), arrays)
        return [
            xp.reshape(y, (y.shape[0], size, *spec.features))
            for y, spec in zip(outputs, single.outputs, strict=True)
        ]

    def _check_devices(self, inputs: Sequence[Any]) -> None:
        device = self.graph.device
        placed = [
            (spec, self.backend.device(x))
            for spec, x in zip(self.function.inputs, inputs, strict=True)
            if not (spec.is_seed or spec.is_map)  # Those may be on the host.
            or (not isinstance(x, _core.Array) and self.backend.device(x) == "meta")
        ]
        if all(own == "meta" for _, own in placed):  # They have shapes, and no values.
            return
        for spec, own in placed:
            if own != device:
                raise ValueError(
                    f"{spec.name} must be on the graph's device, {device}, but is on "
                    f"{own}; move one of the two"
                )

    def _apply(self, function: _core.Function, inputs: Sequence[Any]) -> Sequence[Any]:
        """The derivative rules, which are in C++, run other Functions through this."""
        return self.backend.apply(
            KernelCall(self.backend, function, self.graph), inputs
        )

    def _run(self, function: _core.Function, inputs: Sequence[Any]) -> Sequence[Any]:
        backend, graph = self.backend, self.graph
        if graph._sizes.gpu:
            # The framework allocates the outputs, so that it knows their stream. The
            # check comes first, since the framework may have no such GPU.
            self._check_devices(inputs)
            layouts = output_layouts(function, graph._sizes, [x.shape for x in inputs])
            outputs = [backend.empty(*layout, graph.device) for layout in layouts]
            self._run_into(function, inputs, outputs)
            return outputs
        native = graph._native or graph._concrete()
        exported = [*map(backend.export, inputs)]
        if adopt := backend._adopt_capsule:
            return function.forward_to(native, exported, adopt)
        return [*map(backend.adopt, function.forward(native, exported))]

    def _run_into(
        self, function: _core.Function, inputs: Sequence[Any], outputs: Sequence[Any]
    ) -> None:
        export = self.backend.export
        # A seed may be an Array on the host, whatever the framework.
        exported = [x if isinstance(x, _core.Array) else export(x) for x in inputs]
        queue = queue_of(self.backend, self.graph.device)
        native = self.graph._concrete()
        function.forward_into(native, exported, [*map(export, outputs)], queue)


class _TracedCall(KernelCall):
    __slots__ = ()

    def _run(self, function: _core.Function, inputs: Sequence[Any]) -> Sequence[Any]:
        backend, sizes = self.backend, self.graph._sizes
        assert isinstance(backend, CompilingBackend)
        outputs = output_layouts(function, sizes, [x.shape for x in inputs])
        arrays = [backend.image_of(self.graph), *inputs]
        return backend.trace_call(
            function.publish(), sizes, arrays, outputs, function.ordered
        )


@dataclass(frozen=True)
class _CallWithoutImage:
    """The constant part of a traced call. JAX hashes it, and refers to it weakly."""

    backend: Backend
    function: _core.Function
    sizes: Sequence[int]

    def __repr__(self) -> str:
        return repr(self.function)

    def __call__(self, image: Any) -> Call:
        return KernelCall(
            self.backend, self.function, Graph._from_image(image, self.sizes)
        )


def output_layouts(
    function: _core.Function, sizes: GraphSizes, shapes: Sequence[Sequence[int]]
) -> list[Layout]:
    """Also checks the inputs' rows, which C++ cannot do while a compiler traces."""
    tables: dict[int, int] = {}  # A table may have any number of rows.
    for spec, shape in zip(function.inputs, shapes, strict=True):
        if spec.table >= 0:
            tables.setdefault(spec.table, shape[0])
        elif spec.axis is not None and shape[0] != sizes[spec.axis]:
            raise ValueError(
                f"{spec.name} must have {sizes[spec.axis]} {'entries' if spec.is_map else 'rows'}, "
                f"one for each of the graph's {spec.axis.plural}, but has {shape[0]}"
            )

    def full_shape(spec: _core.ArraySpec) -> tuple[int, ...]:
        if spec.axis is None:
            return spec.features
        return (
            tables[spec.table] if spec.table >= 0 else sizes[spec.axis],
            *spec.features,
        )

    return [(full_shape(spec), spec.dtype) for spec in function.outputs]


def _all_none(values: Sequence[Any]) -> bool:
    for value in values:
        if value is not None:
            return False
    return True
