"""Imports one module as soon as the program has imported another."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


def import_after(trigger: str, follower: str) -> None:
    if sys.modules.get(trigger) is not None:
        importlib.import_module(follower)
    else:
        sys.meta_path.insert(0, _Watcher(trigger, follower))


class _Watcher:
    """Finds nothing itself, but extends the loader that the other finders give."""

    def __init__(self, trigger: str, follower: str) -> None:
        self._trigger, self._follower, self._searching = trigger, follower, False

    def find_spec(
        self, fullname: str, path: object = None, target: object = None
    ) -> ModuleSpec | None:
        if fullname != self._trigger or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self._searching = False
        if spec is None or spec.loader is None or spec.origin is None:
            return spec
        load = spec.loader.exec_module

        def load_both(module: ModuleType) -> None:
            load(module)
            if module.__name__ == self._trigger:
                importlib.import_module(self._follower)

        spec.loader.exec_module = load_both  # type: ignore[method-assign]
        return spec
