"""PyTorch's models and tensors, for edgefold.mpi."""

from collections.abc import Sequence
from typing import Any

import torch

from ..interface import GradientViews, mpi_support
from . import storage
from .autograd import is_differentiating


class _Torch(mpi_support.MpiSupport):
    """These loops are tuned: with many small tensors, they cost more than MPI does."""

    in_place = True
    xp = torch

    def owns(self, value: Any) -> bool:
        return isinstance(value, torch.nn.Module | torch.nn.Parameter) or (
            type(value) is torch.Tensor
            and value.requires_grad
            and value.is_leaf
            and not torch._C._functorch.is_functorch_wrapped_tensor(value)
        )

    def parameters(self, owners: Sequence[Any]) -> list[Any]:
        return self._tensors(owners, ("_parameters",))

    def values(self, owners: Sequence[Any]) -> list[Any]:
        return [x.detach() for x in self._tensors(owners, ("_parameters", "_buffers"))]

    def _tensors(self, owners: Sequence[Any], tables: Sequence[str]) -> list[Any]:
        """Several times as fast as `Module.parameters`, which builds every name."""
        module_type = torch.nn.Module
        kinds = {kind for kind in {*map(type, owners)} if issubclass(kind, module_type)}
        if not kinds:
            return mpi_support.distinct(owners)
        modules = [x for x in owners if type(x) in kinds]
        tensors = [x for x in owners if type(x) not in kinds]
        seen = set()
        for module in modules:  # The list grows.
            if (children := module.__dict__["_modules"]) and id(module) not in seen:
                seen.add(id(module))
                modules += [x for x in children.values() if x is not None]
        for table in tables:
            tensors += [
                x
                for module in modules
                for x in module.__dict__[table].values()
                if x is not None
            ]
        return mpi_support.distinct(tensors)

    def export_gradients(
        self, parameters: Sequence[Any], max_over_ranks: Any
    ) -> GradientViews:
        gradients = [parameter.grad for parameter in parameters]
        is_stored = all(x is None or storage.is_stored(x) for x in gradients)
        if is_stored and (views := GradientViews.borrow(gradients, self._needs_copy)):
            return views
        exported: list[object] = []
        addresses = set()  # torch.autograd.grad gives a and b of `a + b` one tensor.
        for parameter, x in zip(parameters, gradients):
            if x is None:
                exported.append(None)
                continue
            if not (is_stored or x.is_sparse or storage.is_stored(x)):
                x = parameter.grad = storage.stored(x, "a gradient")
            if self._needs_copy(x) or (x.numel() and x.data_ptr() in addresses):
                x = parameter.grad = x.to_dense().clone()
            addresses.add(x.data_ptr())
            exported.append(
                torch._C._to_dlpack(x) if x.is_cpu else mpi_support.export_gradient(x)
            )
        return GradientViews(exported)

    @staticmethod
    def _needs_copy(x: Any) -> bool:
        """Whether its memory cannot simply be overwritten with new values."""
        return bool(x.is_sparse or x.is_conj() or x.is_neg() or _is_expanded(x))

    def store_gradients(
        self, parameters: Sequence[Any], results: Sequence[tuple[int, Any]]
    ) -> None:
        for i, result in results:
            parameter = parameters[i]
            gradient = mpi_support.adopt_gradient(result, parameter)
            if (gradient.shape, gradient.dtype) != (parameter.shape, parameter.dtype):
                raise ValueError(
                    f"parameter {i} must have one shape and type on every rank, but is "
                    f"{parameter.dtype} of shape {tuple(parameter.shape)} here, and "
                    f"{gradient.dtype} of shape {result.shape} where it was used"
                )
            # In the parameter's own layout, which fused optimisers take for granted.
            parameter.grad = torch.empty_like(parameter).copy_(gradient)

    def is_on_gpu(self, value: Any) -> bool:
        if not isinstance(
            value, torch.Tensor | torch.UntypedStorage | torch.TypedStorage
        ):
            return False
        device = getattr(value, "_untyped_storage", value).device  # A typed one warns.
        return device.type not in ("cpu", "meta")

    def is_recorded(self, array: Any) -> bool:
        return is_differentiating([array])

    def is_mutable(self, array: Any) -> bool:
        return not _is_expanded(array)

    def assign(self, out: Any, value: Any) -> bool:
        if out.is_leaf and out.requires_grad:  # A parameter.
            out, value = out.detach(), value.detach()
        out.copy_(value)
        return True


def _is_expanded(tensor: Any) -> bool:
    """Whether some of the tensor's elements share their memory."""
    return not tensor.is_contiguous() and any(
        step == 0 and size > 1 for step, size in zip(tensor.stride(), tensor.shape)
    )


mpi_support.supports["PyTorch"] = _Torch()
