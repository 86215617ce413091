"""What a Capture must know of PyTorch's operations, besides their rules."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ._deferred import tensors_in
from ._rules.table import spellings
from ._state import Declined, is_plain


def _functions(names: str) -> set[Any]:
    return {function for name in names.split() for function in spellings(name)}


_PROPERTIES = """shape ndim dtype device layout requires_grad
is_cpu is_cuda is_meta is_nested is_sparse is_quantized"""
# These give the right answer for a Deferred.
METADATA = {getattr(Tensor, name).__get__ for name in _PROPERTIES.split()} | _functions(
    "size dim ndimension numel nelement element_size is_floating_point is_complex __len__"
)
# These need only the shape and the type of the argument at this position.
READ_ONLY_THE_SHAPE = dict.fromkeys(
    _functions("new_zeros new_ones new_empty new_full new_tensor")
    | _functions("zeros_like ones_like empty_like full_like rand_like randn_like"),
    0,
) | dict.fromkeys(_functions("expand_as view_as reshape_as type_as to"), 1)
# These compute nothing, and their results have their arguments' gradients.
ONLY_LOOK = _functions("__getitem__ view reshape unsqueeze squeeze t")
DETACH = _functions("detach")
SPLITS = _functions("split chunk unbind")
SCATTERS = _functions("scatter_add scatter_add_ index_add index_add_")

# These may change any of their arguments, or let other code do so.
_MAY_WRITE = _functions("batch_norm instance_norm numpy __array__ __dlpack__ data_ptr")
_WRITES_FIRST = {
    "__setitem__",
    "__set__",
    "__iand__",
    "__ior__",
    "__ixor__",
    "__ipow__",
}


def stand_in(x: Tensor) -> Tensor:
    """A plain tensor like `x`, with one element of memory."""
    return torch.empty((), dtype=x.dtype, device=x.device).expand(x.shape)


def written(function: Any, args: Any, kwargs: dict[str, Any]) -> list[Tensor]:
    """The tensors that a call may change."""
    name = getattr(function, "__name__", "")
    if (
        function in _MAY_WRITE
        or isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket))
        or kwargs.get("max_norm") is not None
    ):
        return tensors_in((*args, *kwargs.values()))
    is_in_place = name.endswith("_") and not name.endswith("__")
    if is_in_place or name in _WRITES_FIRST or kwargs.get("inplace"):
        return tensors_in(args[:1] or kwargs.values())
    return tensors_in([kwargs["out"]]) if "out" in kwargs else []


def memory_of(tensors: Iterable[Tensor | None]) -> set[int]:
    """The address of each one's storage, which its views share."""
    inner = (getattr(x, "_data", x) for x in tensors if x is not None)
    return {
        x.untyped_storage().data_ptr()
        for x in inner
        if is_plain(x) and not torch._C._functorch.is_functorch_wrapped_tensor(x)
    }


def along(index: Tensor, dim: int, shape: tuple[int, ...], function: Any) -> Tensor:
    """The 1-D index of `index_add`, or that which was expanded for `scatter_add`."""
    if function.__name__.startswith("index"):
        return index
    others = [i for i in range(index.ndim) if i != dim]
    if index.shape != shape or any(index.stride(i) and shape[i] > 1 for i in others):
        raise Declined("its index differs between the features")
    return index[tuple(slice(None) if i == dim else 0 for i in range(index.ndim))]
