"""`NeighborLoader`'s sampling, for which PyG needs pyg-lib or torch-sparse."""

from typing import Any

import torch_geometric.typing
from torch import Tensor
from torch_geometric.sampler import SamplerOutput
from torch_geometric.sampler.base import SubgraphType

from .. import _core
from .._base.arguments import export_ids
from .._ops.sampling import as_fanouts
from .._plugins.torch.backend import backend
from ._state import Declined


def sample(
    original: Any, self: Any, seed: Any, seed_time: Any = None, **kwargs: Any
) -> SamplerOutput:
    """Stands in for `NeighborSampler._sample`. PyG's `seed` is the nodes to start from."""
    if (
        torch_geometric.typing.WITH_PYG_LIB
        or torch_geometric.typing.WITH_TORCH_SPARSE
        or not isinstance(seed, Tensor)
        or self.disjoint  # Temporal sampling is always disjoint.
        or self.edge_weight is not None
        or self.subgraph_type == SubgraphType.induced
    ):
        raise Declined
    if not self.row.is_contiguous():
        # PyTorch ignores the strides when PyG compresses the other row into `colptr`.
        raise ValueError(
            "with is_sorted=True, edge_index must be contiguous, or else PyG misreads "
            "it; set data.edge_index = data.edge_index.contiguous() first"
        )
    # It reads PyG's own CSR, which the loader's workers share.
    arrays, nodes_added, edges_added = _core.sample_subgraph(
        export_ids(self.colptr, "colptr"),
        export_ids(self.row, "row"),
        export_ids(seed, "input_nodes"),
        as_fanouts(self.num_neighbors.get_mapped_values(), "num_neighbors"),
        int(backend.draw_seed()),
        bool(self.replace),
    )
    node, row, col, edge = (backend.adopt(x).to(self.colptr.dtype) for x in arrays)
    if getattr(self, "sample_direction", "forward") == "backward":
        row, col = col, row
    return SamplerOutput(
        node=node,
        row=row,
        col=col,
        edge=edge,
        num_sampled_nodes=nodes_added,
        num_sampled_edges=edges_added,
    )
