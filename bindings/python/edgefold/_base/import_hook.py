"""Imports one module as soon as the program has imported another."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_followers: set[tuple[str, str]] = set()  # Each with its trigger first.


def import_after(trigger: str, follower: str) -> None:
    _followers.add((trigger, follower))
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
    catch_up(trigger)


def catch_up(only: str | None = None) -> None:
    """Imports the followers that are due, even if another finder found the trigger."""
    for trigger, follower in [*_followers]:
        module = sys.modules.get(trigger)
        # If another thread is importing the trigger, that thread imports the follower.
        is_partial = getattr(getattr(module, "__spec__", None), "_initializing", False)
        if module is not None and (only == trigger or not (only or is_partial)):
            importlib.import_module(follower)
            _followers.discard((trigger, follower))


class _Watcher:
    """Finds no module itself, but extends the loader that the other finders give."""

    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(
        self, fullname: str, path: object = None, target: object = None
    ) -> ModuleSpec | None:
        if fullname not in dict([*_followers]) or fullname in self._searching:
            return None
        self._searching.add(fullname)  # So that the search below passes this finder by.
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self._searching.discard(fullname)
        if spec is None or spec.loader is None or spec.origin is None:
            return spec
        load = spec.loader.exec_module

        def load_with_followers(module: ModuleType) -> None:
            load(module)
            catch_up(fullname)  # Another trigger may be only partly imported.

        spec.loader.exec_module = load_with_followers  # type: ignore[method-assign]
        return spec


_watcher = _Watcher()
