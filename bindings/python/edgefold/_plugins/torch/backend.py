"""PyTorch's tensors. Its autograd is in autograd.py."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..interface import (
    Array,
    Call,
    CompilingBackend,
    device_number,
    lend,
    share_openmp_with,
)
from . import autograd, operators, pytree, storage

# What torch.utils.dlpack calls, after checks that a capsule does not need.
_to_capsule = torch._C._to_dlpack
_from_capsule = torch._C._from_dlpack
_PLAIN = (Tensor, torch.nn.Parameter)
_DTYPE_NAMES = {
    dtype: str(dtype).removeprefix("torch.")
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype)
}

share_openmp_with(torch._C.__file__)


class TorchBackend(CompilingBackend):
    name = "PyTorch"
    array_types = (Tensor,)
    _adopt_capsule = staticmethod(_from_capsule)

    def describe(self, array: Tensor, argument: str) -> tuple[tuple[int, ...], str]:
        if not (array.is_cpu or array.is_cuda or array.is_meta):
            raise ValueError(
                f"{argument} must be on the cpu or a CUDA device, but is on {array.device}"
            )
        if array.layout is not torch.strided or array.is_nested:
            kind = "nested" if array.is_nested else array.layout
            raise TypeError(
                f"{argument} must be a dense tensor, but is {kind}; convert it first, "
                "as with to_dense()"
            )
        shape = tuple(array.shape)
        if (_modes() or _jit_trace()) and array.is_floating_point():
            # Features have fixed axes. The edges of an edge_index must stay symbolic.
            shape = shape[:1] + tuple(map(int, shape[1:]))
        return shape, _DTYPE_NAMES[array.dtype]

    def export(self, array: Tensor) -> object:
        if storage.is_stored(array) and not (array.is_neg() or array.is_conj()):
            try:
                return _to_capsule(array)
            except RuntimeError:  # PyTorch 2.3 exports a view, which torch.func wraps.
                pass
        with torch._C._DisableFuncTorch():
            return _to_capsule(storage.stored(array))

    def _export_unrecorded(self, arrays: Sequence[Any]) -> list[object] | None:
        # These are the checks of `apply` and `export`, with fewer calls of Python functions.
        for x in arrays:
            if type(x) not in _PLAIN or x.is_neg():
                return None
            if x.requires_grad and torch.is_grad_enabled():
                return None
        if (
            _modes()
            or _jit_trace()
            or _transforms_active()
            or forward_ad._current_level >= 0
        ):
            return None
        if not all(map(storage.is_stored, arrays)):
            return None
        try:
            return [*map(_to_capsule, arrays)]
        except (RuntimeError, BufferError):  # DLPack lacks the type of one.
            return None

    def adopt(self, array: Any, like: Any = None) -> Tensor:
        tensor: Tensor = _from_capsule(array._legacy_capsule())
        if tensor.is_cuda and (stream := self.stream(self.device(tensor))):
            tensor = _from_capsule(lend(array, stream)._legacy_capsule())
        return tensor if like is None else tensor.to(like.device)

    def device(self, array: Tensor) -> str:
        return f"cuda:{array.device.index}" if array.is_cuda else array.device.type

    def stream(self, device: str) -> int:
        # torch.cuda.current_stream makes a Stream object, which takes microseconds.
        return int(torch._C._cuda_getCurrentRawStream(device_number(device) - 1))

    def empty(self, shape: Sequence[int], dtype: str, device: str) -> Tensor:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=device)

    def apply(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        if not (_modes() or _jit_trace() or any(map(_is_meta, inputs))):
            return autograd.apply(call, inputs)
        call._check_devices(inputs)
        is_saved = _jit_trace() or operators.is_exporting()
        if is_saved and call._is_native and not autograd.is_transformed():
            # The operator records its own gradient, so the program needs no residuals.
            return call._traced().evaluate(inputs)
        return autograd.apply(call._traced(), inputs)

    def cast(self, array: Tensor, dtype: str) -> Tensor:
        if not self.is_traced(array):
            storage.check_not_freed(array, "a tensor")
        return array.to(getattr(torch, dtype))

    def draw_seed(self) -> Tensor:
        return torch.randint(2**63 - 1, (), device="cpu")

    def draw_seed_beside(self, like: Tensor) -> Tensor:
        # A replayed CUDA graph draws a new seed only if the generator is the GPU's.
        return torch.randint(2**63 - 1, (), device=like.device)

    def is_writable(self, array: Tensor) -> bool:
        frozen = array.is_inference() and not torch.is_inference_mode_enabled()
        # A write to a functional tensor's memory would be a side effect.
        return not (
            frozen or storage.is_lazy(array) or torch._is_functional_tensor(array)
        )

    def overwrite(self, call: Call, inputs: Sequence[Tensor], out: Tensor) -> None:
        if autograd.is_differentiating((*inputs, out)):
            raise ValueError(
                "out cannot be used while a gradient is being recorded; leave it out, "
                "or call under torch.no_grad()"
            )
        if self.is_traced(out):
            (result,) = self.apply(call, inputs)
            if (result.shape, result.dtype) != (out.shape, out.dtype):
                raise ValueError(
                    f"out must be {result.dtype} of shape {tuple(result.shape)}, but is "
                    f"{out.dtype} of shape {tuple(out.shape)}"
                )
            out.copy_(result)
            return
        call.evaluate_into(inputs, out)
        if not out.is_inference():
            # So that a backward pass that saved the old values fails.
            torch.autograd.graph.increment_version(out)

    def is_traced(self, array: Any) -> bool:
        return bool(_modes() or _jit_trace() or array.is_meta)

    def as_array(self, values: Any) -> Tensor:
        if isinstance(values, torch.SymInt):
            symbol: Any = values
            return torch.full((), symbol, dtype=torch.int64, device="cpu")
        if isinstance(values, Array) and values.device != "cpu":
            # As torch.tensor does, so that a tracer takes it for a constant.
            lifted: Tensor = torch.ops.aten.lift_fresh(self.adopt(values))
            return lifted
        is_tensor = isinstance(values, Tensor)
        return torch.as_tensor(values, device=values.device if is_tensor else "cpu")

    def constant_beside(self, values: Any, like: Tensor) -> Tensor:
        return self.as_array(values).to(like.device)

    def image_of(self, graph: Any) -> Tensor:
        # `as_array` makes a constant that the program copies each time it runs, but most
        # fake modes take no other kind.
        mode = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE)
        if mode is None or mode.allow_non_fake_inputs:
            image: Tensor = pytree.image_of(graph)
            return image
        return self.as_array(graph._image)

    def index_type(self) -> str:
        return "int64"

    trace_call = staticmethod(operators.trace_call)


# A dispatch mode, such as a compiler's, sees only PyTorch's operators. While one is
# active, calls must go through ours.
_modes = torch._C._len_torch_dispatch_stack
_jit_trace = torch._C._is_tracing
_transforms_active = torch._C._are_functorch_transforms_active
_is_meta = operator.attrgetter("is_meta")  # Then the operator gives shapes alone.


backend = TorchBackend()
