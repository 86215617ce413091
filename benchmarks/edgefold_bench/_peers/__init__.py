"""The libraries that edgefold is timed against, each in every form that might be its best."""

import importlib
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from .._contest import Forms
from .._environment import is_installed
from .._graphs import EdgeList
from .._problem import Problem

# Each peer's name, which is also that of its module, and the package that it needs.
PACKAGES = {
    "dgl": "dgl",
    "torch-csr": "torch",
    "pyg": "torch_geometric",
    "jax": "jax",
    "scipy": "scipy",
    "eigen": "scipy",  # SciPy builds its matrices.
    "cusparse": "torch",  # PyTorch brings the library, and holds the arrays.
    "pyg-compiled": "torch_geometric",
}
GPU_PEERS = ("cusparse", "pyg-compiled")  # These run by default only on a GPU.
NAMES = tuple(name for name in PACKAGES if name not in GPU_PEERS)
LAYER_LIBRARIES = ("dgl", "pyg")
_CPU_ONLY = ("jax", "scipy", "eigen")


class Peer(Protocol):
    """One graph, prepared for a peer."""

    def forms(self, problem: Problem) -> Forms:
        """The ways to solve `problem`, by name; none if the peer has no such op."""


MakePeer = Callable[[EdgeList, str], Peer]  # on a device


def find(
    names: Sequence[str], device: str = "cpu", package: str = __name__
) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns the `Peer` class of each peer that can run, and why the others cannot."""
    os.environ.setdefault("DGLBACKEND", "pytorch")  # Or else DGL writes a config file.
    warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant)")
    peers, missing = {}, {}
    for name in names:
        if device != "cpu" and name in _CPU_ONLY:
            missing[name] = "it is timed only on the CPU"
        elif device == "cpu" and name == "cusparse":
            missing[name] = "it needs a GPU"
        elif not is_installed(PACKAGES[name]):
            missing[name] = f"{PACKAGES[name]} is not installed"
        else:
            # Only DGL and PyG have a module of their own for each benchmark.
            home = package if name in LAYER_LIBRARIES else __name__
            try:
                module = importlib.import_module(f"{home}.{name.replace('-', '_')}")
                peers[name] = module.Peer
            except (ImportError, OSError) as error:  # as when built for another PyTorch
                missing[name] = f"it cannot be loaded: {error}"
    return peers, missing
