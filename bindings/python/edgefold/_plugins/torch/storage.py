"""Whether a tensor's memory holds its values.

PyTorch exports any dense tensor by DLPack, as its storage's address plus its offset. It
does so even if the storage is absent or too small, and the kernels would then crash.
"""

import torch
from torch import Tensor

from . import old_vmap

_functorch = torch._C._functorch
_PLAIN = (Tensor, torch.nn.Parameter)
_ADVICE = {
    "DTensor": "convert it first, with full_tensor() or to_local()",
    "FakeTensor": "use it inside its FakeTensorMode, or pass a real tensor",
    "MaskedTensor": "convert it first, with to_tensor(value)",
}


def is_stored(tensor: Tensor) -> bool:
    """Whether all of its elements lie in memory of its own."""
    try:
        storage = tensor.untyped_storage()
        if type(tensor) not in _PLAIN and storage.device.type == "meta":
            return False  # It is fake, and would warn about being asked for an address.
        size = tensor.nbytes if tensor.is_contiguous() else _span(tensor)
        return not size or (
            storage.data_ptr() != 0
            and tensor.storage_offset() * tensor.itemsize + size <= storage.nbytes()
        )
    except RuntimeError:  # It has no storage, or only the pretence of one.
        return False


def is_lazy(tensor: Tensor) -> bool:
    """Whether a flag changes the meaning of its memory, which DLPack cannot say."""
    return tensor.is_neg() or tensor.is_conj() or tensor._is_zerotensor()


def stored(tensor: Tensor, name: str = "a tensor") -> Tensor:
    """The tensor itself, or one with its values, that DLPack can describe."""
    if is_stored(tensor) or tensor._is_zerotensor():
        return tensor.clone() if is_lazy(tensor) else tensor
    if (inner := _unwrapped(tensor)) is not tensor:
        return stored(inner, name)
    if tensor.is_meta:
        raise ValueError(f"{name} must have values here, but is on the meta device")
    check_not_freed(tensor, name)
    kinds = [kind.__name__ for kind in type(tensor).__mro__]
    advice = next(
        filter(None, map(_ADVICE.get, kinds)), "pass the tensor that it wraps"
    )
    raise TypeError(
        f"{name} must have memory of its own, but this {kinds[0]} has none; {advice}"
    )


def check_not_freed(tensor: Tensor, name: str) -> None:
    """Refuses a tensor whose storage has shrunk. PyTorch's own ops may crash on it."""
    try:
        held = tensor.untyped_storage().nbytes()
    except RuntimeError:
        return
    needed = tensor.storage_offset() * tensor.itemsize + _span(tensor)
    if tensor.numel() and held < needed:
        raise TypeError(
            f"{name} must have memory for all of its elements, but this one of shape "
            f"{(*tensor.shape,)} needs {needed} bytes and its storage has {held}; if "
            "the storage was freed, as FSDP does, restore it or clone() the tensor first"
        )


def _span(tensor: Tensor) -> int:
    """The bytes from the first element to the end of the last. No stride is negative."""
    last = 0
    for size, step in zip(tensor.shape, tensor.stride()):
        last += (size - 1) * step
    return (last + 1) * tensor.itemsize


def _unwrapped(tensor: Tensor) -> Tensor:
    """What the tensor wraps, if that has the same values; otherwise the tensor."""
    inner: Tensor
    if torch._is_functional_tensor(tensor):
        torch._sync(tensor)  # type: ignore[attr-defined, no-untyped-call]
        return torch._from_functional_tensor(tensor)
    if _functorch.is_functorch_wrapped_tensor(tensor) or old_vmap.is_batch(tensor):
        return _out_of_transform(tensor)
    # These are found by name, so that neither package needs to be imported.
    for kind in type(tensor).__mro__:
        if kind.__module__.startswith("torch_geometric.") and "as_tensor" in vars(kind):
            inner = tensor.as_tensor()  # type: ignore[attr-defined]
            return inner
        if kind.__name__ == "AsyncCollectiveTensor":
            inner = tensor.wait()  # type: ignore[attr-defined]
            return inner
    return tensor


def _out_of_transform(tensor: Tensor) -> Tensor:
    """torch.func wraps every tensor, even ids, which have no derivative."""
    if not tensor.is_floating_point():
        if _functorch.is_gradtrackingtensor(tensor):
            return _functorch.get_unwrapped(tensor)
        raise NotImplementedError(
            "torch.vmap cannot map over ids or segment lengths; pass them with "
            "in_dims=None, or loop over the samples"
        )
    if old_vmap.is_batch(tensor):
        raise NotImplementedError(
            "PyTorch's old vmap, behind vectorize=True, has no rules for "
            "extensions in forward mode; use torch.func"
        )
    # torch.func.vjp's pullback runs after the wrappers' level has ended.
    if (inner := _functorch.unwrap_if_dead(tensor)) is tensor:
        raise TypeError(
            "a tensor inside a torch.func transform has no memory of its own; pass it "
            "straight to an op, or read it outside the transform"
        )
    return inner
