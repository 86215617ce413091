"""Imports one module as soon as the program has imported another."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


def import_after(trigger: str, follower: str) -> None:
    if sys.modules.get(trigger) is not None:
        importlib.import_module(follower)
        return
    _watcher.followers.setdefault(trigger, []).append(follower)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


class _Watcher:
    """Finds no module itself, but extends the loader that the other finders give."""

    def __init__(self) -> None:
        self.followers: dict[str, list[str]] = {}
        self._searching: set[str] = set()

    def find_spec(
        self, fullname: str, path: object = None, target: object = None
    ) -> ModuleSpec | None:
        if fullname not in self.followers or fullname in self._searching:
            return None
        self._searching.add(fullname)
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self._searching.discard(fullname)
        if spec is None or spec.loader is None or spec.origin is None:
            return spec
        load = spec.loader.exec_module

        def load_with_followers(module: ModuleType) -> None:
            load(module)
            for follower in self.followers.get(module.__name__, ()):
                importlib.import_module(follower)

        spec.loader.exec_module = load_with_followers  # type: ignore[method-assign]
        return spec


_watcher = _Watcher()
