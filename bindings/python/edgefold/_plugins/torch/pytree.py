"""A Graph as a PyTorch pytree, which lets it be an argument of an exported program.

Its leaves are its image, and then an empty tensor with a row for each source, one for
each destination and one for each edge. A size is a shape so that it can be dynamic.
Exported programs store this structure, so it cannot change.
"""

import operator
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._C import _functorch
from torch._C import _TorchDispatchModeKey as _Mode
from torch.utils import _pytree

from edgefold import SampledBlock, empty, synchronize

from ..interface import Graph, asarray, image_converters, tracing, waiting_on_release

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


class _Context(list[int]):
    """Whether a graph is reversed, and its GPU. It also recalls which graph that was."""

    source: Callable[[], Graph | None]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ([*self],)


def _flatten(graph: Graph) -> tuple[list[Any], Any]:
    src, dst, edges, _, is_reversed, gpu = graph._sizes
    counts = src, dst, edges
    if (tracer := tracing.active_tracer()) is not None:
        if torch._C._are_functorch_transforms_active():
            return [], [
                graph
            ]  # torch.func cannot wrap a tensor that is made inside it.
        image = torch.as_tensor(tracer.image_of(graph))
        return [image, *[image.new_empty((n, 0)) for n in counts]], [is_reversed, gpu]
    if graph not in _leaves:
        _owners[id(_leaves.setdefault(graph, _new_leaves(graph, counts))[-1])] = graph
    context = _Context([is_reversed, gpu])
    context.source = weakref.ref(graph)
    return [*_leaves[graph]], context


def _new_leaves(graph: Graph, counts: Sequence[int]) -> list[Tensor]:
    """None is made by a PyTorch op unless the graph is traced, so no tracer sees them."""
    image = image_of(graph)
    if type(image) is not Tensor:
        return [image, *[image.new_empty((n, 0)) for n in counts]]
    if graph._native is not None:
        # Code that maps over a tree may write to a leaf, so it must be a copy. Dynamo
        # must read that copy too, or export would take the graph for a constant.
        copy = asarray(graph._image)._copy_to(graph.device)
        if graph._sizes.gpu:  # Any of PyTorch's streams may use it.
            copy = waiting_on_release(copy)
            synchronize()
        image = graph._converted["torch"] = _as_tensor(copy)
    return [image, *[_as_tensor(empty((int(n), 0), "int32")) for n in counts]]


def _flatten_with_keys(graph: Graph) -> tuple[list[Any], Any]:
    leaves, context = _flatten(graph)
    return [(_pytree.MappingKey(key), x) for key, x in zip(_KEYS, leaves)], context


def _unflatten(children: Iterable[Any], context: Any) -> Graph:
    """PyTorch may pass anything as a leaf, and must get it back."""
    if len(leaves := [*children]) == 0:
        whole: Graph = context[0]
        return whole
    image, counts = leaves[0], [_rows_of(x) for x in leaves[1:]]
    graph = Graph._from_image(image, (*counts, 0, context[0], context[1]))
    if tracing.active_tracer() is not None:
        return graph
    source = context.source() if isinstance(context, _Context) else None
    if source is not None and _was_computed_on(image, source):
        if image is _leaves.get(source, [None])[0]:  # It was changed in place.
            del _leaves[source], source._converted["torch"]
        return source.to(image.device)
    if (owner := _owner_of(leaves)) is not None:
        return owner
    if type(image) is Tensor and str(image.device) not in (graph.device, "meta"):
        # The tree was moved, and each device has an image of another layout.
        return Graph._from_image(image.to(graph.device), graph._sizes).to(image.device)
    _leaves[graph] = leaves
    return graph


def _rows_of(leaf: Any) -> Any:
    shape = getattr(leaf, "shape", None)
    return shape[0] if isinstance(shape, tuple) and shape else 0


def _was_computed_on(leaf: Any, source: Graph) -> bool:
    """Whether code that meant to cast or scale a batch's tensors has ruined the image."""
    if type(leaf) is not Tensor or leaf.is_meta or source._native is None:
        return False
    if leaf.shape != source._image.shape or _functorch.is_functorch_wrapped_tensor(
        leaf
    ):
        return False
    if leaf.dtype != torch.int32:
        return True
    # In a fake mode, which export may have entered, no tensor's values can be read.
    if not leaf.is_cpu or source.device != "cpu" or _is_active(_Mode.FAKE):
        return False
    # Every image on the CPU starts with the same word.
    return bool(np.from_dlpack(asarray(leaf))[0] != source._image[0])


def _owner_of(leaves: Sequence[Any]) -> Graph | None:
    """torch.func takes all arguments apart, and a graph should come through as it was."""
    plain = [*map(_unwrapped, leaves)]
    owner = _owners.get(id(plain[-1]))
    if owner is None or not all(map(operator.is_, plain, _leaves.get(owner, [0]))):
        return None
    # make_fx must see every use of the leaves, as a later call may pass others.
    return None if _is_active(_Mode.PROXY) else owner


def _is_active(mode: _Mode) -> bool:
    return torch._C._get_dispatch_mode(mode) is not None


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
if torch.__version__ < (2, 7):  # type: ignore[operator]
    # Traced programs took their arguments apart by a registry of their own.
    from torch.fx._pytree import register_pytree_flatten_spec

    register_pytree_flatten_spec(Graph, lambda graph, _: _flatten(graph)[0])
if hasattr(_pytree, "_register_namedtuple"):
    _pytree._register_namedtuple(
        SampledBlock, serialized_type_name="edgefold.SampledBlock"
    )
