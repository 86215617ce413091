"""Stands in for torch_scatter in `import` statements."""

import sys

from .._base import import_hook
from . import _arguments, _composite, _coo, _csr, _scatter

_SUBMODULES = {
    "scatter": _scatter,
    "segment_coo": _coo,
    "segment_csr": _csr,
    "utils": _arguments,
    "composite": _composite,
    "composite.logsumexp": _composite,
    "composite.softmax": _composite,
    "composite.std": _composite,
}


def install() -> None:
    """Makes `import torch_scatter` give `edgefold.scatter`, unless the real one imports.

    PyG goes on believing that torch_scatter is absent, whichever is imported first.
    """
    if _torch_scatter_imports():
        return
    package = sys.modules["torch_scatter"] = sys.modules[__name__.rpartition(".")[0]]
    for name, module in _SUBMODULES.items():
        sys.modules[f"torch_scatter.{name}"] = module
    # The other submodules have the names of functions, which hide them as attributes.
    vars(package).update(utils=_arguments, composite=_composite)
    import_hook.import_after("torch_geometric.typing", f"{__package__}._hide_from_pyg")


def _torch_scatter_imports() -> bool:
    try:
        import torch_scatter  # noqa: F401
    except Exception:  # noqa: BLE001 (a mismatched build raises OSError, among others)
        return False
    return True
