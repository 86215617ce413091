"""Importing this undoes PyG's discovery of our stand-in for torch_scatter.

PyG would call it from TorchScript, which cannot compile it. `install` has this imported
right after `torch_geometric.typing`, before the rest of PyG reads the two names.
"""

import sys

if _typing := sys.modules.get("torch_geometric.typing"):
    vars(_typing).update(WITH_TORCH_SCATTER=False, torch_scatter=object)
