"""Tensors on the edges that have not been computed, and may never be.

A `Deferred` is what a layer's code holds. Its `Node` has two accounts of it: a Message,
for a reduction to fold, and the PyTorch `Operation` that it stands for, to be run if the
values are needed after all. The `Deferred` then turns into the plain tensor.
"""

import contextlib
import itertools
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ._propagation import Propagation, Value, edge_message
from ._state import Declined, autocast_type, transform

_ages = itertools.count()


def substitute(
    kind: Any, change: Callable[[Any], Any], arguments: Iterable[Any]
) -> Any:
    """Applies `change` to the arguments of this kind, in lists and tuples too."""
    return [
        change(x)
        if isinstance(x, kind)
        else type(x)(substitute(kind, change, x))
        if type(x) in (list, tuple)
        else x
        for x in arguments
    ]


def tensors_in(arguments: Iterable[Any]) -> list[Tensor]:
    """Those that `substitute` would find, in its order."""
    found = []
    for x in arguments:
        if isinstance(x, Tensor):
            found.append(x)
        elif type(x) in (list, tuple):
            found += tensors_in(x)
    return found


class Operation:
    """`function(*args, **kwargs)`, with a Node for each Deferred, and the modes it had."""

    __slots__ = ("args", "autocast", "function", "kwargs", "operands", "records")

    def __init__(self, function: Any, args: Any, kwargs: dict[str, Any]) -> None:
        self.function, self.operands = function, list[Any]()
        self.args = substitute(Tensor, self._note, args)
        values = substitute(Tensor, self._note, kwargs.values()) if kwargs else ()
        self.kwargs = dict(zip(kwargs, values))
        self.records, self.autocast = torch.is_grad_enabled(), autocast_type()

    def _note(self, tensor: Tensor) -> Any:
        self.operands.append(tensor.node if type(tensor) is Deferred else tensor)
        return self.operands[-1]

    def built_operands(self) -> list[Tensor]:
        return [x.compute() if isinstance(x, Node) else x for x in self.operands]

    def run(self, operands: list[Tensor]) -> Tensor:
        supply = iter(operands)
        args = substitute((Node, Tensor), lambda _: next(supply), self.args)
        values = substitute(
            (Node, Tensor), lambda _: next(supply), self.kwargs.values()
        )
        with contextlib.ExitStack() as modes:
            modes.enter_context(torch.set_grad_enabled(self.records))
            modes.enter_context(torch._C._DisableFuncTorch())
            if self.autocast != autocast_type():
                is_on = self.autocast is not None
                modes.enter_context(torch.autocast("cpu", self.autocast, is_on))
            result: Tensor = self.function(*args, **dict(zip(self.kwargs, values)))
            is_operand = any(result is x for x in operands)
            return result.view_as(result) if is_operand else result


class Node(Value):
    __slots__ = (
        "__weakref__",
        "age",
        "base",
        "handle",
        "is_read",
        "operation",
        "route",
        "tensor",
    )

    def __init__(self, value: Value, operation: Operation, route: Propagation) -> None:
        self.message, self.axis, self.dtype = value.message, value.axis, value.dtype
        self.shape, self.ndim = value.shape, value.ndim
        self.route, self.age = route, next(_ages)
        self.operation: Operation | None = operation  # Until there is a tensor.
        self.tensor: Tensor | None = None
        self.handle: weakref.ref[Deferred] | None = None
        self.base: Node | None = (
            None  # If this is a view, the Node that has the memory.
        )
        self.is_read = False  # Whether another Node's Message is built on this one's.
        for x in operation.operands:
            if isinstance(x, Node):
                x.is_read = True
                if x.message is self.message:  # Each must be free to change its own.
                    self.message = x.message.reshape(x.message.shape)

    def lineage(self) -> list["Node"]:
        """This Node and those that it is computed from, oldest first."""
        found, waiting = {self.age: self}, [self]
        while waiting:
            operation = waiting.pop().operation
            for x in operation.operands if operation else ():
                if isinstance(x, Node) and x.age not in found:
                    found[x.age] = x
                    waiting.append(x)
        return [found[age] for age in sorted(found)]

    def compute(self) -> Tensor:
        """Builds the tensor as PyTorch would have, with every tensor on the way to it."""
        waiting = self.lineage()[::-1]
        while waiting:  # Each is freed as soon as nothing else needs it.
            if operation := (node := waiting.pop()).operation:
                node._keep(operation.run(operation.built_operands()))
        assert self.tensor is not None
        return self.tensor

    def fold(self) -> Tensor:
        """Builds this tensor alone, so autograd knows nothing of those on the way."""
        if self.base is not None:  # A view must share its base's memory.
            self.base.fold()
        elif self.operation and not transform():
            records = torch.set_grad_enabled(self.operation.records)
            with records, contextlib.suppress(Declined):
                self._keep(*self.route.fold(["none"], self))
        return self.compute()

    def _keep(self, tensor: Tensor) -> None:
        if self.route.on_build is not None:
            self.route.on_build(self)
        if (handle := self.release()) is not None and _swap(handle, tensor):
            tensor = handle
        self.tensor, self.operation = tensor, None
        if self.is_read:  # What is built on it now reads the tensor, as in PyTorch.
            with torch.enable_grad():
                self.message._become(edge_message(tensor, self.axis))

    def release(self) -> "Deferred | None":
        """Forgets the Deferred, and gives it if it is still in use."""
        reference, self.handle = self.handle, None
        return None if reference is None else reference()


def _swap(first: Any, second: Any) -> bool:
    """Gives a Deferred another's tensor and class, unless C++ holds one of the two."""
    # PyTorch 2.3 has no _use_count, and raises instead.
    if (
        hasattr(first, "_use_count")
        and max(first._use_count(), second._use_count()) > 1
    ):
        return False
    try:
        torch._C._swap_tensor_impl(first, second)
    except RuntimeError:
        return False
    first.__class__, second.__class__ = second.__class__, first.__class__
    vars(first).pop("node")
    return True


class Deferred(Tensor):
    """A tensor with a shape and a type, but no memory.

    A Capture sees the operations on it. Those that go round a Capture, such as
    TorchScript's, get their values from `__torch_dispatch__` and gradients from `_Link`.
    """

    _is_deferred = True  # edgefold.scatter, which lies below this package, asks.
    node: Node
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        def compute(x: Deferred) -> Tensor:
            with (
                torch.overrides.enable_reentrant_dispatch(),
                torch._C.DisableTorchFunction(),
            ):
                return x.node.compute()

        args, kwargs = tree_map_only(Deferred, compute, (args, kwargs or {}))
        with torch._C.DisableTorchFunction():
            return function(*args, **kwargs)


def defer(node: Node, operands: list[Tensor]) -> Deferred:
    """`operands` are the tensors of the Node's operation, or none if it is a constant."""
    if node.dtype.is_floating_point and any(x.requires_grad for x in operands):
        return _attach(node, _link(node, *operands))
    return _attach(node, _hollow(node))


def replace(target: Deferred, result: Deferred) -> bool:
    """Makes `target` stand for `result`, as an in-place operation does, if it can."""
    old, new = target.node, result.node
    old.handle = new.handle = None
    is_swapped = _swap(target, result)
    _attach(new if is_swapped else old, target)
    return is_swapped


def _attach(node: Node, handle: Deferred) -> Deferred:
    handle.node, node.handle = node, weakref.ref(handle)
    return handle


def _hollow(node: Node) -> Deferred:
    hollow: Deferred = Tensor._make_wrapper_subclass(
        Deferred, node.shape, dtype=node.dtype, device=node.route.device
    )
    return hollow


class _Link(torch.autograd.Function):
    """Puts a Deferred in autograd's graph. A fold goes round it, to the arrays."""

    @staticmethod
    def forward(ctx: Any, node: Node, *operands: Tensor) -> Deferred:
        ctx.operation = node.operation
        return _hollow(node)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        wanted = ctx.needs_input_grad[1:]
        with torch.enable_grad():
            # Views give partial derivatives even where one operand depends on another.
            operands = [
                x.view_as(x)
                if x.requires_grad or not keep
                else x.detach().requires_grad_()
                for x, keep in zip(ctx.operation.built_operands(), wanted)
            ]
            result = ctx.operation.run(operands)
        inputs = [x for x, keep in zip(operands, wanted) if keep]
        found = iter(
            torch.autograd.grad(
                result,
                inputs,
                gradient,
                True,
                torch.is_grad_enabled(),
                allow_unused=True,
            )
        )
        return None, *[next(found) if keep else None for keep in wanted]


# Function.apply without its Python half, which is slow, and is diverted in a Capture.
_link: Any = super(torch.autograd.Function, _Link).apply
