"""fold: from Messages to a Function and its inputs."""

import array
import contextlib
import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import _core
from .._base import tracing
from .._base.arguments import check_names
from .._base.backend import FEATURE_TYPES, Backend
from .._base.registry import backend_of
from .._calls.dispatch import common_backend, describe_features
from .._calls.kernel_call import KernelCall
from .._graph.graph import Graph, check_graph
from .maps import map_array
from .message import Message
from .spellings import refuse_other_spelling

# An operation, the steps that are its operands, and its integers. If it reads arrays,
# the integers are their numbers.
_Step = tuple[str, tuple[int, ...], tuple[int, ...]]
_READERS = ("src", "dst", "edge", "shared", "weak", "dropout")
# What errors call an array, by its role. Those in _FEATURES have derivatives.
_FEATURES = {axis: f"the array of ef.{axis}" for axis in ("src", "dst", "edge")}
_FEATURES |= {
    "table": "the array that is read through a map",
    "shared": "a shared array",
    "weak": "a number",
}
_NAMES = _FEATURES | {
    f"{axis} map": f"ef.{axis}'s map" for axis in ("src", "dst", "edge")
}
_NAMES["seed"] = "seed"
_REDUCERS = ("sum", "mean", "max", "min", "prod", "var", "std", "none")
_NODE_MAPS = {"src map", "dst map"}
_skipped_rewrites: tuple[str, ...] = ()


def fold(
    reducer: str | tuple[str, ...], graph: Graph, message: Message | tuple[Message, ...]
) -> Any:
    """Computes a Message on every edge, and reduces it at each destination, fused.

    Args:
        reducer: "sum", "mean", "max", "min", "prod", "var" or "std"; or "none" for one
            output row for each edge. A destination with no edges gets 0, or 1 for "prod".
        graph: The edges.
        message: Arithmetic on `src`, `dst` and `edge`. See docs/messages.md.

    Returns:
        An array of the operands' framework and promoted type, recorded by its autograd.
        A tuple for `reducer` or `message`, or tuples of one length for both, gives a
        tuple of arrays, which share their passes over the edges.
    """
    steps, numbers, results, arrays = _script(reducer, message)
    out = _fold(graph, steps, numbers, results, *arrays)
    is_tuple = isinstance(reducer, (tuple, list)) or isinstance(message, (tuple, list))
    return (out,) if is_tuple and len(results) == 1 else out


def explain(
    reducer: str | tuple[str, ...], message: Message | tuple[Message, ...]
) -> str:
    """Describes the passes of such a `fold`, and any array that it keeps for each edge."""
    return _core.explain(_bind(*_script(reducer, message))[1])


def function_of(
    reducer: str | tuple[str, ...], message: Message
) -> tuple[_core.Function, Sequence[Any]]:
    """What such a `fold` runs, and on which arrays."""
    return _bind(*_script(reducer, message))[1:]


@contextlib.contextmanager
def without_rewrites(*names: str) -> Iterator[None]:
    """For tests: turns off some of the Rewrites of kernels/message/rewrite.h."""
    global _skipped_rewrites
    before, _skipped_rewrites = _skipped_rewrites, names
    try:
        yield
    finally:
        _skipped_rewrites = before


def _pairs(reducer: Any, message: Any) -> list[tuple[str, Message]]:
    if (
        isinstance(reducer, str)
        and reducer in _REDUCERS
        and isinstance(message, Message)
    ):
        return [(reducer, message)]
    many_reducers = isinstance(reducer, (tuple, list))
    many_messages = isinstance(message, (tuple, list))
    reducers = (
        reducer if many_reducers else [reducer] * (len(message) if many_messages else 1)
    )
    messages = message if many_messages else [message] * len(reducers)
    if len(reducers) != len(messages):
        raise ValueError(
            "reducer and message must be tuples of one length, but their lengths are "
            f"{len(reducers)} and {len(messages)}"
        )
    if len(reducers) == 0:
        raise ValueError("reducer and message must not be empty tuples")
    for name, each in zip(reducers, messages):
        check_names(reducer=name)
        refuse_other_spelling("reducer", name, _REDUCERS)
        if not isinstance(each, Message):
            raise TypeError(
                f"message must be a Message, but is {type(each).__name__}; wrap an array "
                "in ef.src, ef.dst or ef.edge"
            )
    return list(zip(reducers, messages))


def _script(reducer: Any, message: Any) -> tuple[Any, Any, Any, list[Any]]:
    """Returns the steps, the number of each, the results, and the arrays that are read."""
    steps: list[_Step] = []
    arrays: list[Any] = []
    numbers, results = [], []
    written: Any = {} if tracing.active_tracer() is None else _TracedNumbers()
    find = written.get
    for name, root in _pairs(reducer, message):
        waiting = [root]  # Recursion would overflow on a long chain.
        while waiting:
            node = waiting.pop()
            if find(node) is not None:
                continue
            operands = tuple([find(operand) for operand in node._operands])
            if None in operands:
                waiting += [node, *node._operands[::-1]]
                continue
            integers = node._integers
            if len(node._arrays) > 0:
                integers = tuple(range(len(arrays), len(arrays) + len(node._arrays)))
                arrays.extend(node._arrays)
            written.setdefault(node, len(steps))
            steps.append((node._op, operands, integers))
            numbers.append(node._number)
        results.append((name, find(root)))
    return tuple(steps), numbers, tuple(results), arrays


def _without_symbols(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple([_without_symbols(entry) for entry in value])
    return value if isinstance(value, str) else operator.index(value)


class _TracedNumbers:
    """Stands in for a dict from Messages to 0, 1, 2..., which a tracer cannot hash."""

    def __init__(self) -> None:
        self._in_order: list[Message] = []

    def setdefault(self, node: Message, number: int) -> None:
        self._in_order.append(node)

    def get(self, node: Message) -> int | None:
        for number in range(len(self._in_order) - 1, -1, -1):
            if self._in_order[number] is node:
                return number
        return None


def fold_with_names(
    reducer: str, graph: Graph, message: Message, names: Mapping[str, str]
) -> Any:
    """For an op that is a fold. Errors call its arrays by `names`, whose keys are roles."""
    steps, numbers, results, arrays = _script(reducer, message)
    return _fold(graph, steps, numbers, results, *arrays, names=_NAMES | dict(names))


@tracing.opaque
def _fold(
    graph: Graph,
    steps: Any,
    numbers: Any,
    results: Any,
    *arrays: Any,
    names: Mapping[str, str] = _NAMES,
) -> Any:
    check_graph(graph)
    # After a graph break, a compiler may make these integers symbols, which have no hash.
    try:
        hash((steps, results))
    except TypeError:
        steps, results = _without_symbols((steps, results))
    backend, function, inputs = _bind(steps, numbers, results, arrays, names)
    if not _NODE_MAPS.isdisjoint(_roles(tuple(steps))):
        graph._check_takes_maps()
    function, inputs = graph._localise(backend, function, inputs)
    outputs = backend.apply(KernelCall(backend, function, graph), inputs)
    return outputs[0] if len(results) == 1 else tuple(outputs)


def _bind(
    steps: Sequence[_Step],
    numbers: Any,
    results: Any,
    arrays: Sequence[Any],
    names: Mapping[str, str] = _NAMES,
) -> tuple[Backend, _core.Function, Sequence[Any]]:
    """Two reads of one array in one way become one input, with one gradient."""
    roles = _roles(tuple(steps))
    backend = _backend_of_all(
        [(names[role], x) for role, x in zip(roles, arrays) if role in _FEATURES]
    )
    if "weak" in roles:
        arrays = _cast_weak_arrays(backend, roles, arrays)
    positions: dict[tuple[str, int], int] = {}
    inputs: list[Any] = []
    descriptions, input_of_read = [], []
    for role, x in zip(roles, arrays):
        input_of_read.append(positions.setdefault((role, id(x)), len(inputs)))
        if input_of_read[-1] < len(inputs):
            continue
        name = names[role]
        if role.endswith("map"):
            x = map_array(x, name, like=arrays[len(input_of_read) - 2])
        own = backend if role in _FEATURES else backend_of(x, name)
        if role in ("shared", "weak", "seed"):
            shape, dtype = own.describe(x, name)
        else:
            shape, dtype = describe_features(own, x, name)
        inputs.append(x)
        descriptions.append((name, tuple(map(int, shape)), dtype))
    function, arguments = _function(
        tuple(steps),
        # As bytes, since 0.0 and -0.0 would be one key, and NaN none.
        array.array("d", numbers).tobytes(),
        tuple(results),
        tuple(descriptions),
        tuple(input_of_read),
        _skipped_rewrites,
    )
    return backend, function, [inputs[i] for i in arguments]


@functools.lru_cache(1024)
def _roles(steps: tuple[_Step, ...]) -> Sequence[str]:
    """How each array is read."""
    roles = []
    for op, _, read in steps:
        if op in _READERS:
            roles += (
                ["table", f"{op} map"]
                if len(read) > 1
                else [op.replace("dropout", "seed")]
            )
    return roles


def _cast_weak_arrays(
    backend: Backend, roles: Sequence[str], arrays: Sequence[Any]
) -> list[Any]:
    """Gives them the promoted type of the other arrays."""
    dtypes = {
        backend.describe(x, _NAMES[role])[1]
        for role, x in zip(roles, arrays)
        if role in _FEATURES and role != "weak"
    }
    if len(dtypes) > 1 or not dtypes <= set(FEATURE_TYPES):
        dtypes = {"float64" if "float64" in dtypes else "float32"}
    return [
        backend.cast(x, *dtypes) if role == "weak" else x
        for role, x in zip(roles, arrays)
    ]


def _backend_of_all(named: list[tuple[str, Any]]) -> Backend:
    """Checks one array of each class."""
    by_name: dict[str, Any] = {}
    for name, x in {type(x): (name, x) for name, x in named}.values():
        by_name[f"a {type(x).__name__} operand" if name in by_name else name] = x
    return common_backend(by_name)


@functools.lru_cache(1024)
def _function(
    steps: Any,
    numbers: Any,
    results: Any,
    descriptions: Any,
    input_of_read: Any,
    skipped: Any,
) -> tuple[_core.Function, list[int]]:
    script = [
        (
            "shared" if op == "weak" else op,
            operands,
            [input_of_read[i] for i in integers] if op in _READERS else integers,
            number,
        )
        for (op, operands, integers), number in zip(steps, array.array("d", numbers))
    ]
    return _core.fold(descriptions, script, results, skipped)
