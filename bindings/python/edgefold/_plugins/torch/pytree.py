"""A Graph as a PyTorch pytree, which lets it be an argument of an exported program.

Its leaves are its image, and then an empty tensor with a row for each source, one for
each destination and one for each edge. A size is a shape so that it can be dynamic.
Exported programs store this structure, so it cannot change.
"""

import operator
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch
from torch.utils import _pytree

from edgefold import empty

from ..interface import Graph, asarray, image_converters, tracing

_KEYS = ("image", "sources", "destinations", "edges")
# A graph keeps its leaves, as export takes a new tensor for a changed attribute.
_leaves: weakref.WeakKeyDictionary[Graph, list[Any]] = weakref.WeakKeyDictionary()
# By the id of a graph's last leaf.
_owners: weakref.WeakValueDictionary[int, Graph] = weakref.WeakValueDictionary()


def _as_tensor(array: Any) -> Any:
    """Dynamo cannot run this conversion, so every graph makes it beforehand.

    Dynamo can take the NumPy image instead, but not in inference mode or torch.func.
    """
    if array.__dlpack_device__()[0] != 1 and not torch.cuda.is_available():
        return None
    if not torch.is_inference_mode_enabled():
        return torch._C._from_dlpack(array._legacy_capsule())
    with torch.inference_mode(False):  # Otherwise training could not save the tensor.
        return _as_tensor(array)


def image_of(graph: Graph) -> Any:
    """Each graph has one such tensor, so an exported program stores it once."""
    if graph._native is None and isinstance(graph._image, Tensor):
        return graph._image
    if graph._converted.get("torch") is None:  # It was built before `import torch`.
        graph._concrete()
        graph._converted["torch"] = _as_tensor(asarray(graph._image))
    return graph._converted["torch"]


def _flatten(graph: Graph) -> tuple[list[Any], Any]:
    src, dst, edges, _, is_reversed, gpu = graph._sizes
    counts, context = (src, dst, edges), [is_reversed, gpu]
    if (tracer := tracing.active_tracer()) is not None:
        image = torch.as_tensor(tracer.image_of(graph))
        return [image, *[image.new_empty((n, 0)) for n in counts]], context
    if graph not in _leaves:
        if type(image := image_of(graph)) is Tensor:  # No tracer must see these made.
            rows = [_as_tensor(empty((int(n), 0), "int32")) for n in counts]
        else:
            rows = [image.new_empty((n, 0)) for n in counts]
        _owners[id(_leaves.setdefault(graph, [image, *rows])[-1])] = graph
    return [*_leaves[graph]], context


def _flatten_with_keys(graph: Graph) -> tuple[list[Any], Any]:
    leaves, context = _flatten(graph)
    return [(_pytree.MappingKey(key), x) for key, x in zip(_KEYS, leaves)], context


def _unflatten(children: Iterable[Any], context: Any) -> Graph:
    """PyTorch may pass anything as a leaf, and must get it back."""
    leaves, (is_reversed, gpu) = [*children], context
    image, counts = leaves[0], [_rows_of(x) for x in leaves[1:]]
    graph = Graph._from_image(image, (*counts, 0, is_reversed, gpu))
    if tracing.active_tracer() is not None:
        return graph
    if (owner := _owner_of(leaves)) is not None:
        return owner
    if type(image) is Tensor and str(image.device) not in (graph.device, "meta"):
        # The tree was moved, and each device has an image of another layout.
        return Graph._from_image(image.to(graph.device), graph._sizes).to(image.device)
    _leaves[graph] = leaves
    return graph


def _rows_of(leaf: Any) -> Any:
    shape: Sequence[Any] = getattr(leaf, "shape", ())
    return shape[0] if len(shape) > 0 else 0


def _owner_of(leaves: Sequence[Any]) -> Graph | None:
    """torch.func takes all arguments apart, and a graph should come through as it was."""
    plain = [*map(_unwrapped, leaves)]
    owner = _owners.get(id(plain[-1]))
    if owner is None or not all(map(operator.is_, plain, _leaves[owner])):
        return None
    # make_fx must see every use of the leaves, as a later call may pass others.
    recorder = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
    return owner if recorder is None else None


def _unwrapped(leaf: Any) -> Any:
    while isinstance(leaf, Tensor) and _functorch.is_gradtrackingtensor(leaf):
        leaf = _functorch.get_unwrapped(leaf)
    return leaf


image_converters["torch"] = _as_tensor
_pytree.register_pytree_node(
    Graph,
    _flatten,
    _unflatten,
    serialized_type_name="edgefold.Graph",
    flatten_with_keys_fn=_flatten_with_keys,
)
