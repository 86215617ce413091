"""For a plugin whose compiled programs call back into Python: runs an op by its name."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._base.backend import Backend, Call, Layout
from .._base.devices import device_numbered
from .._base.streams import queue_of, take_over
from .._graph.graph import Graph
from .._graph.sizes import GraphSizes
from .kernel_call import KernelCall


def output_device(backend: Backend, name: str, sizes: Any, inputs: Any) -> str:
    """That of the graph, or of the ids that it is built from."""
    # The lengths of segments need not be where their graph is wanted.
    if " from_segments " in name:
        return device_numbered(GraphSizes(*sizes).gpu)
    return backend.device(inputs[0])


def run_by_name(
    backend: Backend, name: str, sizes: Any, inputs: Any, layouts: Sequence[Layout]
) -> list[Any]:
    device = output_device(backend, name, sizes, inputs)
    if device == "cpu":
        own: list[Any] = [_core.Array._empty(*layout) for layout in layouts]
        # Lengths or eids may be on a GPU even so, and are then read from there.
        taken = [
            backend.export(x) if backend.device(x) == "cpu" else take_over(backend, x)
            for x in inputs
        ]
        _core.run_compiled_call(name, sizes, taken, own, None)
        return [*map(backend.adopt, own)]
    results = [backend.empty(*layout, device) for layout in layouts]
    exported, outputs = ([*map(backend.export, xs)] for xs in (inputs, results))
    _core.run_compiled_call(name, sizes, exported, outputs, queue_of(backend, device))
    return results


def call_by_name(backend: Backend, name: str, sizes: Any, image: Any) -> Call:
    return KernelCall(
        backend, _core.Function.named(name), Graph._from_image(image, sizes)
    )
