"""One plugin for each framework. None is imported before its framework is."""

import importlib
import os
import sys
from typing import Any

from .._base import registry
from .._base.import_hook import import_after


def register() -> None:
    backends = {
        name: f"{name}.backend" for name in ("chainer", "jax", "mxnet", "torch")
    }
    backends |= {"cupy": "cupy", "edgefold": "array", "jaxlib": "jax.backend"}
    for package, module in backends.items():
        registry.built_in[package] = f"{__name__}.{module}"
    registry.built_in["numpy"] = "edgefold._base.numpy_backend"
    # A compiler may meet a Graph before any op has seen an array of its framework.
    import_after("jax", f"{__name__}.jax.hooks")
    import_after("torch", f"{__name__}.torch.hooks")
    # A graph may need CuPy's memory before any op has seen one of its arrays.
    import_after("cupy", f"{__name__}.cupy")


def jax_export_checks() -> list[Any]:
    """What `jax.export.export` needs as `disabled_checks`, to accept edgefold's ops.

    JAX refuses a custom call that it cannot vouch for. edgefold keeps its own working
    in every later release.
    """
    return [*importlib.import_module(f"{__name__}.jax.hooks").export_checks()]


def register_for_mpi() -> None:
    for package in ("chainer", "jax", "mxnet", "torch"):
        import_after(package, f"{__name__}.{package}.mpi")


def limit_threads(count: int) -> None:
    """Tells every framework, imported or not, how many cores this process has."""
    os.environ["OMP_NUM_THREADS"] = str(count)
    os.environ.setdefault("PJRT_NPROC", str(count))  # The size of XLA's pool.
    torch = sys.modules.get("torch")
    if torch is not None and torch.get_num_threads() > count:
        torch.set_num_threads(count)
