"""The rule of each function, in every spelling that PyTorch has for it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

_F = TypeVar("_F", bound=Callable[..., Any])


class Rule(NamedTuple):
    apply: Callable[..., Any]
    is_view: bool = False  # The result may share its first argument's memory.
    reads_index: bool = False  # It can start from a plain tensor and an index.


RULES: dict[Any, Rule] = {}
IN_PLACE: dict[Any, Any] = {}  # From `Tensor.add_` to `Tensor.add`, and so on.


def spellings(name: str) -> list[Any]:
    # PyG replaces torch.index_select, but a mode is shown the original.
    spaces = (Tensor, torch, torch.nn.functional, torch._C._VariableFunctions)
    return [f for space in spaces if callable(f := getattr(space, name, None))]


def rule(*functions: Any, **kind: bool) -> Callable[[_F], _F]:
    """Registers a rule for these functions, or for every function of these names."""

    def register(apply: _F) -> _F:
        for given in functions:
            found = spellings(given) if isinstance(given, str) else [given]
            RULES.update(dict.fromkeys(found, Rule(apply, **kind)))
            if isinstance(given, str) and not kind:
                IN_PLACE.update(dict.fromkeys(spellings(given + "_"), found[0]))
        return apply

    return register
