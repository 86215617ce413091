"""Sends the calls of a Python function to a handler, and undoes that.

PyG's modules, and users' own, import functions by name and keep them in models. So a
function is changed in place, by giving it other code. It keeps its identity, and with it
every reference and pickle. TorchScript and `inspect` find its source by `__wrapped__`.
"""

import contextlib
import functools
import inspect
import os
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from ._compiling import skip_code, skipped, under_dynamo


class Patch(Protocol):
    def apply(self) -> None: ...
    def undo(self) -> None: ...


# It has the function's own parameters, since torch.compile remembers those, and as many
# free variables, which Python requires.
_STUB = """
def enclosing({free}):
    def stub({parameters}):
        if False:
            ({free})
        from {module} import target_of as _target_of
        return _target_of({number})({arguments})
    return stub
"""
_diversions: dict[int, "Diversion"] = {}


class _Bypass(threading.local):
    is_on = False  # While it is, this thread's calls go straight to the originals.


bypass = _Bypass()


@skipped
def target_of(number: int) -> Any:
    diversion = _diversions[number]
    return diversion.original if under_dynamo() or bypass.is_on else diversion.handler


def _stub(function: Any, number: int) -> types.CodeType:
    code = function.__code__
    given = inspect.signature(function).parameters.values()
    bare = [x.replace(default=x.empty, annotation=x.empty) for x in given]
    arguments = [f"{x}={x}" if x.kind is x.KEYWORD_ONLY else str(x) for x in bare]
    source = _STUB.format(
        free=", ".join(code.co_freevars),
        parameters=str(inspect.Signature(bare))[1:-1],
        arguments=", ".join(arguments),
        module=__name__,
        number=number,
    )
    names: dict[str, Any] = {}
    exec(compile(source, "<edgefold.pyg>", "exec"), names)  # noqa: S102
    stub: types.CodeType = names["enclosing"](*code.co_freevars).__code__
    stub = stub.replace(co_name=code.co_name, co_qualname=code.co_qualname)
    skip_code(stub)
    return stub


class Diversion:
    """`make_handler` is given a copy of the function, which is never diverted."""

    def __init__(self, function: Any, make_handler: Callable[[Any], Any]) -> None:
        self._function = function
        self.original = types.FunctionType(
            function.__code__, function.__globals__, closure=function.__closure__
        )
        for name in ("__defaults__", "__kwdefaults__", *functools.WRAPPER_ASSIGNMENTS):
            setattr(self.original, name, getattr(function, name))
        self.handler = make_handler(self.original)
        self._stub = _stub(function, id(self))
        _diversions[id(self)] = self

    @staticmethod
    def can_divert(function: Any) -> bool:
        return isinstance(function, types.FunctionType) and not hasattr(
            function, "__wrapped__"
        )

    def apply(self) -> None:
        self._function.__wrapped__ = self.original
        self._function.__code__ = self._stub

    def undo(self) -> None:
        self._function.__code__ = self.original.__code__
        vars(self._function).pop("__wrapped__", None)


class Attribute:
    """Gives a class another attribute, for one that it inherits or has from C."""

    def __init__(self, owner: type, name: str, value: Any) -> None:
        self._owner, self._name, self._value = owner, name, value
        self._own = vars(owner).get(name)

    def apply(self) -> None:
        setattr(self._owner, self._name, self._value)

    def undo(self) -> None:
        if self._own is None:
            delattr(self._owner, self._name)
        else:
            setattr(self._owner, self._name, self._own)


class Patches:
    """Patches that are applied for as long as anyone holds them."""

    def __init__(self, *patches: Patch) -> None:
        self._patches = list(patches)
        self._holders: set[object] = set()
        self._renew_lock()
        os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self.lock = threading.Lock()

    def is_held(self) -> bool:
        return bool(self._holders)

    def hold(self, holder: object) -> None:
        with self.lock:
            if not self._holders:
                for patch in self._patches:
                    patch.apply()
            self._holders.add(holder)

    def release(self, holder: object) -> None:
        with self.lock:
            if len(self._holders) == 1 and holder in self._holders:
                for patch in self._patches:
                    patch.undo()
            self._holders.discard(holder)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self.hold(holder := object())
        try:
            yield
        finally:
            self.release(holder)
