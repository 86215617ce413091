"""Repeats a propagation without capturing it again.

Capturing takes some tenths of a millisecond, as long as the kernels of a small batch.
PyG's own layers choose their operations by their settings and their inputs' shapes
alone. So if a propagation came to one fold, of arguments and parameters as they are, a
later one with the same settings and shapes is that fold too.
"""

import copy
import weakref
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _core
from .._plugins.torch.backend import backend
from ._edges import Edges
from ._propagation import Propagation
from ._saving import run_fold
from ._state import Declined, is_plain

_LIBRARIES = ("torch.nn.modules.", "torch_geometric.nn.")
_METHODS = ("message", "aggregate", "update", "edge_update")
_MOST_RECIPES = 8  # For one layer: training and evaluation, with a few kinds of input.


class _Read(NamedTuple):
    """How to get one input of the fold."""

    tensor: int | None  # Its place in `Situation.tensors`, or None for a new seed.
    is_transposed: bool = False
    shape: tuple[int, ...] | None = None


class _Recipe(NamedTuple):
    settings: list[Any]
    shapes: list[Hashable]
    function: _core.Function
    reads: list[_Read]
    nodes: tuple[int, int]  # Places in `Situation.sizes`, for the rows of edge_index.
    is_reversed: bool


# A Recipe refers to no tensor and no module.
_recipes: weakref.WeakKeyDictionary[Any, list[_Recipe]] = weakref.WeakKeyDictionary()


class Situation:
    """All that decides what one of PyG's own layers does in a propagation.

    The numbers of nodes and edges may differ between two equal situations. What counts
    is which of them are equal, so each is replaced by its place in `sizes`.
    """

    def __init__(self, layer: Any, arguments: Iterable[Any], edges: int) -> None:
        self._layer = layer
        self.tensors: list[Tensor] = []
        self.sizes = [edges]
        self._shapes: list[Hashable] = [torch.is_grad_enabled()]
        self._add_arguments(arguments)
        self._arguments = len(self.tensors)
        self._settings: list[Any] = [[getattr(type(layer), x) for x in _METHODS]]
        self._add_module(layer)

    def _add_arguments(self, arguments: Iterable[Any]) -> None:
        for x in arguments:
            if type(x) in (tuple, list):
                self._shapes.append(len(x))
                self._add_arguments(x)
            elif x is None or type(x) is int:  # An integer is a number of nodes.
                self._shapes.append(x if x is None else (self._size(x),))
            elif is_plain(x) and x.ndim:
                rows, *features = x.shape
                same = [y is x for y in self.tensors]
                self._shapes.append(
                    (self._size(rows), x.dtype, x.device, *features, *same)
                )
                self.tensors.append(x)
            else:
                raise Declined

    def _size(self, size: int) -> int:
        if size not in self.sizes:
            self.sizes.append(size)
        return self.sizes.index(size)

    def _add_module(self, module: Any) -> None:
        fields = vars(module).copy()
        own = {**fields.pop("_parameters"), **fields.pop("_buffers")}
        children = fields.pop("_modules")
        self._settings.append((type(module), type(module).forward, fields))
        for name, x in own.items():
            if x is None:
                self._shapes.append(name)
            elif is_plain(x):  # A lazy parameter is not.
                self._shapes.append((name, x.dtype, x.device, x.shape))
                self.tensors.append(x)
            else:
                raise Declined
        for name, child in children.items():
            self._shapes.append((name, child is None))
            if child is not None:
                self._add_module(child)

    def replay(self, edges: Edges) -> Tensor:
        recipe = self._find()
        graph = edges.graph(self.sizes[recipe.nodes[0]], self.sizes[recipe.nodes[1]])
        if recipe.is_reversed:
            graph = graph.reverse()
        return run_fold(recipe.function, graph, [*map(self._read, recipe.reads)])[0]

    def _find(self) -> _Recipe:
        for recipe in _recipes.get(self._layer, ()):
            try:
                if recipe.shapes == self._shapes and recipe.settings == self._settings:
                    return recipe
            except (RuntimeError, ValueError):  # A setting has become an array.
                pass
        raise Declined

    def _read(self, read: _Read) -> Tensor:
        if read.tensor is None:
            return backend.draw_seed()
        x = self.tensors[read.tensor]
        if read.is_transposed:
            return x.t()
        return x if read.shape is None else x.reshape(read.shape)

    def learn(self, route: Propagation, result: Any) -> None:
        """Keeps a Recipe of the propagation that gave `result`, or raises Declined."""
        if route.folds is None or len(route.folds) != 1:
            raise Declined
        ((function, arrays, outs),) = route.folds
        fixed = {n for x in self.tensors for n in x.shape[1:]}
        fixed |= {n for x in self.tensors[self._arguments :] for n in x.shape}
        # With such a number of edges, a rule may have taken features for edges.
        if len(outs) != 1 or outs[0] is not result or route.count in (1, *fixed):
            raise Declined
        nodes = route.sizes()
        if not set(nodes) <= set(self.sizes):
            raise Declined
        settings = _copy_of_settings(self._settings)
        reads = [*map(self._derive, function.inputs, arrays)]
        if reads.count(_Read(None)) > 1:  # Seeds must be drawn in the same order.
            raise Declined
        places = self.sizes.index(nodes[0]), self.sizes.index(nodes[1])
        recipe = _Recipe(
            settings, self._shapes, function, reads, places, route.is_reversed
        )
        _recipes[self._layer] = [recipe, *_recipes.get(self._layer, ())][:_MOST_RECIPES]

    def _derive(self, spec: _core.ArraySpec, array: Tensor) -> _Read:
        """An array with rows must come from an argument, and any other from a module."""
        if spec.is_seed:
            return _Read(None)
        has_rows = spec.axis is not None
        start, stop = (0, self._arguments) if has_rows else (self._arguments, None)
        if spec.is_map or spec.table >= 0:
            raise Declined
        candidates = [
            (place, x)
            for place, x in list(enumerate(self.tensors))[start:stop]
            if x.data_ptr() == array.data_ptr() and x.dtype is array.dtype
        ]
        # Two tensors in one memory, such as tied weights, may be parted later.
        if len({id(x) if has_rows else place for place, x in candidates}) != 1:
            raise Declined
        place, x = candidates[0]
        if x is array:
            return _Read(place)
        if not x.is_contiguous() or x.numel() != array.numel():
            raise Declined
        if array.is_contiguous() and (not has_rows or len(x) == len(array)):
            return _Read(
                place, shape=(-1, *array.shape[1:]) if has_rows else array.shape
            )
        if not has_rows and x.ndim == 2 and array.shape == x.shape[::-1]:
            return _Read(place, is_transposed=True)
        raise Declined


def _copy_of_settings(settings: list[Any]) -> list[Any]:
    """Raises Declined unless all the code is a library's, and every setting is plain."""
    methods, *modules = settings
    code = [*methods, *[x for module in modules for x in module[:2]]]
    if not all(getattr(x, "__module__", "").startswith(_LIBRARIES) for x in code):
        raise Declined
    return [methods] + [
        (cls, forward, {name: _copy_of_setting(name, x) for name, x in fields.items()})
        for cls, forward, fields in modules
    ]


def _copy_of_setting(name: str, value: Any) -> Any:
    if name == "inspector":  # It knows only the layer's signatures.
        return value
    if isinstance(value, (list, tuple, set, dict)):
        for entry in value.values() if isinstance(value, dict) else value:
            _copy_of_setting("", entry)
        return copy.deepcopy(value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise Declined
