"""One layer on one graph: the arrays that every contender is given."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch

import edgefold as ef

from .. import _frameworks
from .._contest import Call
from .._graphs import EdgeList, Ids
from .._problem import Floats, Inputs, Spec
from . import fused, layers


class Topology:
    """A graph with a random relation on each edge, prepared for every contender."""

    def __init__(self, edges: EdgeList, device: str = "cpu") -> None:
        self.edges, self.device = edges, device
        rng = np.random.default_rng(0)
        self._relations = rng.integers(layers.RELATIONS, size=edges.num_edges)
        graph = ef.Graph.from_edges(edges.src, edges.dst, edges.num_nodes)
        self.typed_graph = fused.TypedGraph(
            graph.to(device), torch.from_numpy(self._relations)
        )

    @cached_property
    def ids(self) -> dict[str, Ids]:
        """The index arrays that a peer can compute in advance."""
        src, dst = self.edges.src, self.edges.dst
        order = np.argsort(self._relations, kind="stable")
        return {
            "src": src,
            "dst": dst,
            "in_degrees": self.edges.in_degrees,
            "src_by_relation": src[order],
            "dst_by_relation": dst[order],
            "src_and_relation": src * layers.RELATIONS + self._relations,
            "dst_and_relation": dst * layers.RELATIONS + self._relations,
        }

    @cached_property
    def relation_ends(self) -> tuple[int, ...]:
        """Where each relation's edges end in the arrays that are sorted by relation."""
        counts = np.bincount(self._relations, minlength=layers.RELATIONS)
        return tuple(counts.cumsum().tolist())


class LayerProblem:
    """The operands and upstream gradients, which are made on first use."""

    def __init__(self, layer: str, topology: Topology, width: int) -> None:
        self.layer, self.topology, self.width = layer, topology, width
        self.signature = layers.signature(layer, width)

    @property
    def operand_bytes(self) -> int:
        shapes = map(self._shape, self.signature.operands.values())
        return 4 * sum(map(math.prod, shapes))

    @property
    def result_bytes(self) -> int:
        _, result, count = self.signature
        return 4 * count * math.prod(self._shape(result))

    def operands(self, framework: str, dtype: str = "float32") -> tuple[Any, ...]:
        convert = _frameworks.load(framework).convert
        return tuple(convert(x, dtype, self.topology.device) for x in self._operands)

    def call(
        self,
        framework: str,
        function: Callable[..., Any],
        graph: Any,
        backward: bool,
        dtype: str = "float32",
    ) -> Call:
        """`function` takes `graph`, and then the operands."""
        library = _frameworks.load(framework)
        upstream = None
        if backward:
            upstream = tuple(
                library.convert(x, dtype, self.topology.device) for x in self._upstream
            )
            upstream = upstream if len(upstream) > 1 else upstream[0]
        operands = self.operands(framework, dtype)
        return library.make_call(function, graph, operands, upstream)

    def fused_call(self, backward: bool) -> Call:
        function = getattr(fused, self.layer)
        return self.call("torch", function, self.topology.typed_graph, backward)

    @cached_property
    def _operands(self) -> list[Floats]:
        rng = np.random.default_rng(1)
        return [self._random(x, rng) for x in self.signature.operands.values()]

    @cached_property
    def _upstream(self) -> list[Floats]:
        rng, (_, result, count) = np.random.default_rng(2), self.signature
        return [self._random(result, rng) for _ in range(count)]

    def _shape(self, operand: layers.Operand) -> tuple[int, ...]:
        edges = self.topology.edges
        rows = {"node": (edges.num_nodes,), "edge": (edges.num_edges,), "shared": ()}
        return (*rows[operand.target], *operand.shape)

    def _random(self, operand: layers.Operand, rng: np.random.Generator) -> Floats:
        if operand.target == "edge":  # `Inputs` fills gigabytes quickly.
            inputs = Inputs(self.topology.edges, operand.shape)
            return inputs.values(Spec("e", "edge", operand.shape))
        # Nodes are drawn one by one, because two equal rows would tie in a maximum.
        values = _frameworks.aligned_empty(self._shape(operand), np.dtype("float32"))
        rng.random(dtype=np.float32, out=values)
        values -= 0.5
        is_matrix = operand.target == "shared" and len(operand.shape) > 1
        # A matrix keeps the variance of what it multiplies, so that no gate saturates.
        values *= math.sqrt(12 / operand.shape[-2]) if is_matrix else 2
        return values
