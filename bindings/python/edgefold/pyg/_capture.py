"""Sees every PyTorch operation inside `propagate`, and defers those on the edges.

    x_j = x.index_select(0, edge_index[0])    a Deferred, for ef.src(x)
    m = (x_j + lin(edge_attr)).relu()         a Deferred, for a longer Message
    scatter(m, edge_index[1])                 ef.fold; see _reductions.py
    batch_norm(m)                             has no rule, so m is built first

Deferring must not change what a program means. So what is pending is built before a
write to anything that it reads, and before it can outlive the layer's call.
"""

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .._plugins.torch.backend import backend
from . import _operations, _state
from ._barriers import barriers
from ._compiling import call_uncompiled, skipped, under_dynamo
from ._deferred import Deferred, Node, Operation, defer, replace, substitute, tensors_in
from ._propagation import Propagation, Value
from ._rules import IN_PLACE, RULES, Rule
from ._rules.elementwise import seeded_dropout
from ._rules.shapes import pieces
from ._state import Declined

# What a rule raises for arguments that it does not cover, or that PyTorch will refuse.
_REFUSALS = (
    *(Declined, TypeError, ValueError, IndexError, AttributeError, RuntimeError),
    ZeroDivisionError,
)


class Capture(TorchFunctionMode):
    def __init__(self, route: Propagation, row: Any) -> None:
        self.route, self.row = route, row
        self._has_stopped = False
        self._records = torch.is_grad_enabled()
        self._has_forward_mode = torch._C._is_fwd_grad_enabled()
        # After a reduction, a tensor with a row for each edge may be the nodes' instead.
        self.has_reduced = False
        self.gathered: set[int] = set()  # The ids of `x_j` and the like.
        self._nodes: list[weakref.ref[Node]] = []
        if row is not None:
            route.on_build = row.note_built

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        outer, _state.thread.capture = _state.thread.capture, self
        barriers.hold(self)
        try:
            with self:
                yield
        finally:
            barriers.release(self)
            _state.thread.capture = outer

    @skipped
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling() or function in _operations.METADATA:
            return function(*args, **kwargs)
        if under_dynamo():  # It met a Deferred, and is running the function as it is.
            call_uncompiled(self.stop, "a compiled function")
            return function(*args, **kwargs)
        return self._call(function, args, kwargs)

    def _call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        tensors = tensors_in((*args, *kwargs.values()) if kwargs else args)
        deferred = [x for x in tensors if type(x) is Deferred]
        if deferred and function in _operations.READ_ONLY_THE_SHAPE:
            at = _operations.READ_ONLY_THE_SHAPE[function]
            if len(args) > at and len(deferred) == 1 and deferred[0] is args[at]:
                like = _operations.stand_in(args[at])
                return function(*args[:at], like, *args[at + 1 :], **kwargs)

        refusal = None
        if (deferred or self._starts(function, tensors)) and self.can_defer():
            try:
                return self._defer_call(function, args, kwargs, tensors)
            except _REFUSALS as error:
                refusal = str(error) if isinstance(error, Declined) else None
        if self.row is not None:
            self.row.blame(function, refusal)
        if deferred or function not in _operations.ONLY_LOOK:
            self.route.folds = None  # There is more to this propagation than a fold.
        self.build(deferred)
        if written := _operations.written(function, args, kwargs):
            self._before_write(written)
        if deferred:  # One that C++ holds could not be turned into its tensor.
            args = substitute(Deferred, lambda x: x.node.compute(), args)
        result = function(*args, **kwargs)
        if self.row is not None and not self.has_reduced:
            self.row.note_result(result, tensors, self.route.count)
        return result

    def can_defer(self) -> bool:
        # The results of an autograd Function get a history that no Node would know of.
        # That forward mode has been turned off is the only sign of being inside one.
        is_inside = self._has_forward_mode and not torch._C._is_fwd_grad_enabled()
        # Under no_grad, a Message does not mark its parts as constants.
        has_begun_to_record = not self._records and torch.is_grad_enabled()
        return not (
            is_inside or has_begun_to_record or self._has_stopped or _state.transform()
        )

    def _starts(self, function: Any, tensors: list[Tensor]) -> bool:
        """Whether to defer an operation on plain tensors: a gather, or `lin(edge_attr)`."""
        if (rule := RULES.get(function)) is None:
            return False
        count = self.route.count
        if rule.reads_index:
            return len(tensors) == 2 and (count,) in (
                tensors[0].shape,
                tensors[1].shape,
            )
        if rule.is_view or self.has_reduced:
            return False
        return any(x.ndim > 1 and x.shape[0] == count for x in tensors)

    def _defer_call(self, function: Any, args: Any, kwargs: Any, tensors: Any) -> Any:
        if kwargs.get("inplace"):
            return self._in_place(function, args, kwargs | {"inplace": False}, tensors)
        if rule := RULES.get(function):
            return self.defer(rule, function, args, kwargs, tensors)
        if function in IN_PLACE:
            return self._in_place(IN_PLACE[function], args, kwargs, tensors)
        if function is torch.nn.functional.dropout:
            return self._dropout(*args, **kwargs)
        if function in _operations.SPLITS:
            indices = pieces(function, *args, **kwargs)
            get = torch._C.TensorBase.__getitem__
            return tuple(
                self._defer_call(get, (args[0], i), {}, tensors) for i in indices
            )
        if function in _operations.SCATTERS:
            return self._scatter(function, *args, **kwargs)
        raise Declined

    def defer(
        self, rule: Rule, function: Any, args: Any, kwargs: Any, tensors: list[Tensor]
    ) -> Tensor:
        operation = Operation(function, args, kwargs)
        value: Value = rule.apply(self.route, *operation.args, **operation.kwargs)
        first = operation.operands[0]
        if value is first:
            return tensors[0]
        if 0 in value.shape:
            raise Declined("it is empty")
        if self._records and not operation.records and value.dtype is not torch.bool:
            value = value.like(value.message.stop_gradient())
        node = Node(value, operation, self.route)
        if rule.is_view and isinstance(first, Node):
            node.base = first.base or first
        self._nodes.append(weakref.ref(node))
        is_constant = not operation.records or function in _operations.DETACH
        result = defer(node, [] if is_constant else tensors)
        if function is Tensor.index_select:
            self.gathered.add(id(result))
        return result

    def _in_place(self, function: Any, args: Any, kwargs: Any, tensors: Any) -> Tensor:
        target = args[0]
        if (
            type(target) is not Deferred
            or not torch.is_grad_enabled()
            and target.requires_grad
        ):
            raise Declined("it writes to a tensor")
        memory = target.node.base or target.node
        sharing = [x for x in self.pending() if (x.node.base or x.node) is memory]
        if memory.tensor is not None or len(sharing) > 1:
            raise Declined("it writes to a tensor that has views")
        result = self._defer_call(function, args, kwargs, tensors)
        fits = (result.shape, result.dtype) == (target.shape, target.dtype)
        if result is not target and not (fits and replace(target, result)):
            raise Declined
        return target

    def _dropout(
        self, input: Deferred, p: float, training: bool, inplace: bool
    ) -> Tensor:
        if not 0 <= p < 1:
            raise Declined("it drops everything")
        if p == 0 or not training:
            return input
        seed = backend.draw_seed()
        args = input, p, seed, self.route, input.node.axis
        return self.defer(
            RULES[seeded_dropout], seeded_dropout, args, {}, [input, seed]
        )

    def _scatter(
        self,
        function: Any,
        out: Tensor,
        dim: int,
        index: Tensor,
        *args: Any,
        **kwargs: Any,
    ) -> Tensor:
        """A sum that the layer writes itself, with `scatter_add` or `index_add`."""
        (source,) = (*args, *kwargs.values())
        node, dim = source.node, range(out.ndim)[dim]
        index = _operations.along(index, dim, node.shape, function)
        shape = (*node.shape[:dim], out.shape[dim], *node.shape[dim + 1 :])
        if not _state.is_plain(out) or (out.shape, out.dtype) != (shape, node.dtype):
            raise Declined
        (total,) = self.reduce(["sum"], node, index, dim, out.shape[dim])
        if not function.__name__.endswith("_"):
            return out + total
        self._before_write([out])
        return out.add_(total)

    def reduce(
        self, reducers: list[str], value: Value, index: Any, dim: int, size: int | None
    ) -> list[Tensor]:
        if range(value.ndim)[dim] != value.axis or value.dtype not in _state.FLOATING:
            raise Declined("it does not reduce floating-point values over the edges")
        self.route.check_destinations(index, size)
        results = self.route.fold(reducers, value)
        self.has_reduced = True
        if self.row is not None:
            self.row.note_reduced(value)
        return results

    def pending(self) -> list[Deferred]:
        """The Deferred tensors that are still in use, oldest first."""
        nodes = (reference() for reference in self._nodes)
        handles = (node.handle() for node in nodes if node and node.handle)
        return [x for x in handles if x is not None]

    @staticmethod
    def build(tensors: Iterable[Tensor]) -> None:
        """For an operation that needs their values."""
        pairs = [(x.node, x.requires_grad) for x in tensors if type(x) is Deferred]
        for node, is_recorded in sorted(pairs, key=lambda pair: pair[0].age):
            # The layer may yet ask for a gradient with respect to a tensor on the way.
            node.compute() if is_recorded else node.fold()

    def let_out(self, tensors: Iterable[Tensor]) -> None:
        """Builds tensors that outlive the propagation, and nothing on the way to them."""
        nodes = [x.node for x in tensors if type(x) is Deferred]
        if nodes and self.row is not None:
            self.row.blame("a tensor that outlives the propagation")
        for node in sorted(nodes, key=lambda node: node.age):
            node.fold()

    def stop(self, cause: str) -> None:
        """Leaves the rest of the propagation to PyTorch."""
        with torch._C.DisableTorchFunction():
            if self.row is not None:
                self.row.blame(cause)
            self.build(self.pending())
        self._has_stopped, self.route.folds = True, None

    def _before_write(self, targets: list[Tensor]) -> None:
        memory = _operations.memory_of(targets)
        if memory & _operations.memory_of(self.route.indices()):
            return self.stop("a write to an index")
        pending = self.pending()
        read = [
            x.tensor if isinstance(x, Node) else x
            for handle in pending
            for node in handle.node.lineage()
            for x in (node.operation.operands if node.operation else [node])
        ]
        if memory & _operations.memory_of(read):
            self.build(pending)
        return None
