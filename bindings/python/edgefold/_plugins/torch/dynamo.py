"""What Dynamo sees of our ops: one function of tensors, which it does not look into.

AOTAutograd then traces that function as it would run in eager mode, derivative rules
and all, down to the operator of operators.py.
"""

import inspect
import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._dynamo.variables import builtin
from torch.utils import _pytree

from edgefold import Message, fold, src

from ..interface import Graph, kinds_by_name, tracing

_GRAPH = "a graph"  # Marks the tuple that stands for one.


class _DynamoTracer:
    def call(self, name: str, args: Any, kwargs: Any) -> Any:
        flat = [self._flatten(x) for x in args]
        named = [self._flatten(x) for x in kwargs.values()]
        rebuilt = [
            Graph._from_image(x[0], tuple([size.shape[1] for size in x[1:]]))
            if isinstance(x, tuple)
            else x
            for x in _call(name, flat, list(kwargs.keys()), named)
        ]
        return rebuilt[0] if len(rebuilt) == 1 else tuple(rebuilt)

    def call_on_tree(self, name: str, tree: Any, options: Any, convert: Any) -> Any:
        leaves, structure = _pytree.tree_flatten(tree)
        # A model or its parameters would be changed in place, which must happen eagerly.
        if any(type(x) is not Tensor or x.requires_grad for x in leaves):
            return self.call_eagerly(name, (tree,), options)
        results = self.call(_LEAVES_OF_RESULT, (name, tree), convert(self, options))
        return _pytree.tree_unflatten(
            results if len(leaves) != 1 else [results], structure
        )

    def call_eagerly(self, name: str, args: Any, kwargs: Any) -> Any:
        return torch.compiler.disable(tracing.functions[name])(*args, **kwargs)

    def call_user_function(self, function: Any, inputs: Any) -> Any:
        # Under torch.func, Dynamo would differentiate `forward` and ignore `backward`.
        # So the graph breaks, and Dynamo's report of that gives this function's name.
        if torch._C._are_functorch_transforms_active():
            return _ef_function_cannot_be_compiled_under_torch_func(function, inputs)
        return _UserFunction.apply(function, *inputs)  # type: ignore[no-untyped-call]

    def constant(self, name: str, *args: Any) -> Any:
        return _constant(name, *args)

    def as_array(self, scalar: Any) -> Tensor:
        return torch.as_tensor(scalar)

    def image_of(self, graph: Graph) -> Any:
        tensor = graph._converted.get("torch")
        return graph._image if tensor is None else tensor

    def _flatten(self, value: Any) -> Any:
        if isinstance(value, Graph):
            image = torch.as_tensor(self.image_of(value))
            kind = "" if value._kind is None else value._kind.name
            return (_GRAPH, kind, image, *value._sizes)
        return torch.as_tensor(value) if isinstance(value, np.ndarray) else value


def _unflatten(value: Any) -> Any:
    match value:
        case (str(mark), kind, image, *sizes) if mark == _GRAPH:
            graph = Graph._from_image(image, sizes)
            return kinds_by_name[kind].wrap(graph) if kind else graph
    return value


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call(name: str, args: Any, keywords: Any, values: Any) -> Any:
    kwargs = dict(zip(keywords, map(_unflatten, values), strict=True))
    result = tracing.functions[name](*map(_unflatten, args), **kwargs)
    # Only tensors can come back, so each size of a graph is the shape of an empty one.
    return tuple(
        (torch.as_tensor(x._image), *[torch.empty(0, size) for size in x._sizes])
        if isinstance(x, Graph)
        else x
        for x in (result if isinstance(result, tuple) else (result,))
    )


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _constant(name: str, *args: Any) -> Any:
    return tracing.functions[name](*args)


def _leaves_of_result(name: str, tree: Any, **options: Any) -> Any:
    return tuple(_pytree.tree_leaves(tracing.functions[name](tree, **options)))


_LEAVES_OF_RESULT = tracing.name_of(_leaves_of_result)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _ef_function_cannot_be_compiled_under_torch_func(function: Any, inputs: Any) -> Any:
    return function(*inputs)


class _UserFunction(torch.autograd.Function):
    """Dynamo traces a user's own code, but refuses a class that has `jvp`."""

    @staticmethod
    def forward(ctx: Any, function: Any, *inputs: Tensor) -> Any:
        output = function.forward(*inputs).clone()  # It may not alias an input.
        ctx.function = function
        ctx.save_for_backward(*inputs, output)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        *inputs, output = ctx.saved_tensors
        return None, *ctx.function.backward(tuple(inputs), output, gradient)


def _teach_operator(name: str) -> None:
    """Dynamo lacks rules for `@` and `~` on objects. This adds them, for Messages only."""

    def rule(self: Any, tx: Any, first: Any, *others: Any) -> Any:
        if isinstance(getattr(first, "value", None), Message):
            return first.call_method(tx, f"__{name}__", list(others), {})
        return None

    if not hasattr(builtin.BuiltinVariable, f"call_{name}"):
        setattr(builtin.BuiltinVariable, f"call_{name}", rule)
        getattr(builtin.BuiltinVariable, "call_function_handler_cache", {}).clear()


def _leave_messages_untraced() -> None:
    """Breaks the graph at every function that the modules of Messages call."""
    for names in src.__globals__, fold.__globals__:
        for name, value in [*names.items()]:
            if inspect.isfunction(value):
                names[name] = torch.compiler.disable(value)


# An older Dynamo misreads their code: it gets a slice of a range wrong, for one.
if torch.__version__ < (2, 6):  # type: ignore[operator]
    _leave_messages_untraced()
for _name in "matmul", "imatmul", "invert":
    _teach_operator(_name)
# Dynamo turns `m @ t` into a method of the tensor, but would not use the reflected one.
for _product in operator.matmul, operator.imatmul:
    getattr(builtin, "BUILTIN_TO_TENSOR_RFN_MAP", {}).setdefault(
        _product, Tensor.__rmatmul__
    )
tracer = _DynamoTracer()
