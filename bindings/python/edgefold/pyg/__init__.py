"""Runs PyTorch Geometric's layers, and those written with it, on edgefold's kernels.

    from edgefold import pyg

    pyg.enable()  # Or start the script with `python -m edgefold.pyg train.py`.
    print(pyg.explain(model, x, edge_index))  # Shows which layers are fused.

Models need no change. See docs/pyg.md.
"""

from collections.abc import Callable as _Callable
from typing import Any as _Any

try:
    import torch_geometric as _  # noqa: F401
except ModuleNotFoundError as error:
    if error.name not in ("torch", "torch_geometric"):
        raise
    raise ImportError(
        f"edgefold.pyg needs PyTorch Geometric, but {error.name} is not installed; "
        'install it with pip install "edgefold[pyg]"',
        name=error.name,
    ) from error

from . import _state
from ._patches import patches as _patches_to_pyg
from ._report import Report as _Report
from ._report import observe as _observe

__all__ = ["disable", "enable", "explain", "is_enabled"]


def enable(*, gpu: bool | None = None, min_edges: int | None = None) -> None:
    """Makes every `MessagePassing` layer in the process run on edgefold where that helps.

    Args:
        gpu: Whether to take CUDA tensors too. None leaves them to PyG, because
            edgefold's GPU kernels have not been checked on hardware.
        min_edges: Graphs with fewer edges are left to PyG. 0 fuses all that can be
            fused, and None chooses by what pays.
    """
    _state.settings = _state.checked_settings(gpu, min_edges)
    _patches_to_pyg.hold(enable)


def disable() -> None:
    """Undoes `enable`, however many times that was called."""
    _state.settings = None
    _patches_to_pyg.release(enable)


def is_enabled() -> bool:
    return _state.settings is not None


def explain(model: _Callable[..., _Any], /, *args: _Any, **kwargs: _Any) -> _Report:
    """Runs `model(*args, **kwargs)` once, as with `min_edges=0`, and says what was fused.

    The report prints as a table. Iterating it gives a row for each call of a layer, with
    `layer`, `fused` and `reason`. It works whether or not `enable` has been called.
    """
    with _patches_to_pyg.held():
        return _observe(model, args, kwargs)
