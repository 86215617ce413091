"""The choices in edgefold's GPU path that only timing on hardware can settle."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from unittest import mock

from edgefold import _core

Variant = Callable[[], AbstractContextManager[object]]


def variants(is_routed: bool = False) -> dict[str, Variant]:
    """Each reverses one choice. `is_routed` says that cuSPARSE might take the op."""
    found: dict[str, Variant] = {
        "unordered_rows": partial(_with, orders_rows=False),
        "separate_scratch": partial(_with, merges_scratch=False),
    }
    if is_routed:
        is_on = os.environ.get("EDGEFOLD_CUSPARSE") == "1"
        name, setting = ("without_cusparse", "0") if is_on else ("with_cusparse", "1")
        found[name] = partial(mock.patch.dict, os.environ, EDGEFOLD_CUSPARSE=setting)
    return found


@contextmanager
def _with(**choices: bool) -> Iterator[None]:
    _core.set_gpu_variants(**choices)
    try:
        yield
    finally:
        _core.set_gpu_variants()
