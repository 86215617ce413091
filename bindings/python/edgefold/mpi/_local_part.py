"""What a partition has beside its local graph, and the exchange of boundary rows."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, TypeVar

from .. import _core
from .._base import background
from .._base.backend import Backend
from .._base.numpy_backend import backend as numpy_backend
from .._base.registry import backend_of
from .._calls.kernel_call import KernelCall, output_layouts
from .._calls.vjp import Watched, unwatched
from .._graph.graph import Graph, GraphKind
from .._graph.sizes import compiler_of
from ._communicators import checks_before_collective, name_in_this_process

_SRC = _core.Axis.SRC
_G = TypeVar("_G", bound=Graph)
_numbers = itertools.count()


class LocalPart(GraphKind[_G]):
    """The local graph's sources are this rank's nodes and its halo: the other ranks'
    nodes that have an edge to one of this rank's. They are in order of global id, so a
    kernel visits a node's edges in the same order as on the whole graph.
    """

    def __init__(
        self, graph_type: type[_G], ranks: _core.Communicator, native: _core.Partition
    ) -> None:
        super().__init__(name_in_this_process("Partition", next(_numbers)), graph_type)
        self.ranks, self.native = ranks, native
        self.node_ids = numpy_backend.adopt(native.node_ids())
        self.edge_ids = numpy_backend.adopt(native.edge_ids())
        self._pinned = functools.lru_cache(native.pinned_function)

    def localise(
        self,
        backend: Backend,
        function: _core.Function,
        graph: Graph,
        inputs: Sequence[Any],
    ) -> tuple[_core.Function, Sequence[Any]]:
        """What to run on the local graph, in place of the function on these inputs."""
        if self.ranks.size == 1:
            return self._pinned(function), inputs
        specs = function.inputs
        if all(spec.axis != _SRC for spec in specs):
            return self._pinned(function), inputs
        background.wait()
        with checks_before_collective(self.ranks):
            own_sizes = graph._sizes._replace(src=graph._sizes.dst)
            output_layouts(function, own_sizes, [x.shape for x in inputs])
            _check_devices(function, graph, [*map(unwatched, inputs)])
        if (
            graph.device == "cpu"
            and all(map(_is_constant, inputs[1:]))
            and (overlapped := self.native.overlapped_function(function))
        ):
            return overlapped, inputs
        # GATv2's values are often its sources, which then cross only once.
        gathered: dict[int, Any] = {}
        for spec, x in zip(specs, inputs):
            if spec.axis == _SRC and id(x) not in gathered:
                exchange = self.native.exchange_function(repr(function), spec)
                call = KernelCall(backend, exchange, graph)
                gathered[id(x)] = backend.apply(call, [x])[0]
        return function, [
            gathered[id(x)] if spec.axis == _SRC else x
            for spec, x in zip(specs, inputs)
        ]

    def edges(self) -> list[Any]:
        global_ids = numpy_backend.adopt(self.native.source_ids()), self.node_ids
        ends = _core.GraphOp.edges().run(self.native.local_graph(), (), [], None)[1]
        return [
            ids[numpy_backend.adopt(local._copy_to("cpu"))]
            for ids, local in zip(global_ids, ends)
        ]

    def out_degrees(self) -> list[Any]:
        return [numpy_backend.adopt(self.native.out_degrees())]


def _check_devices(function: _core.Function, graph: Graph, arrays: list[Any]) -> None:
    if compiler_of(arrays) is None:
        backend = backend_of(arrays[0], "an operand")
        KernelCall(backend, function, graph)._check_devices(arrays)


def _is_constant(weights: Any) -> bool:
    """Whether they seem to need no gradient, which would fetch the halo again."""
    if hasattr(weights, "requires_grad"):
        return not weights.requires_grad
    return not isinstance(weights, Watched) and compiler_of([weights]) is None
