"""The forms in which PyG takes a graph: an edge_index, or a sparse matrix."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.typing import SparseTensor

from ._edges import Edges, find, unwrapped
from ._propagation import Propagation
from ._state import Declined, Settings


def count_edges(adjacency: Any) -> int:
    if isinstance(adjacency, SparseTensor):
        return int(adjacency.nnz())
    if isinstance(adjacency, Tensor) and adjacency.layout is not torch.strided:
        return adjacency._nnz()
    if isinstance(adjacency, Tensor) and adjacency.ndim == 2 and len(adjacency) == 2:
        return adjacency.shape[1]
    raise Declined("left to PyG, as its graph is not an edge_index or a sparse matrix")


def _taken(ids: Any, settings: Settings) -> Tensor:
    if not settings.takes(ids):
        raise Declined(f"left to PyG on {ids.device.type}")
    return unwrapped(ids)


def edges_of_index(edge_index: Any, settings: Settings) -> Edges:
    return find(_taken(edge_index, settings))


def edges_of_matrix(matrix: Any, settings: Settings) -> tuple[Edges, Tensor | None]:
    """The Edges of a matrix with a row for each destination, and its values."""
    if isinstance(matrix, SparseTensor):
        rows, columns, values = matrix.csr()
        return find(rows, _taken(columns, settings)), values
    if matrix.layout is torch.sparse_csr and matrix.crow_indices().ndim == 1:
        ids = matrix.crow_indices(), _taken(matrix.col_indices(), settings)
        return find(*ids, owner=matrix), matrix.values()
    if (
        matrix.layout is torch.sparse_coo
        and matrix.sparse_dim() == 2
        and matrix.is_coalesced()
    ):
        edge_index = _taken(matrix.indices(), settings).flip(0)
        return find(edge_index, owner=matrix), matrix.values()
    raise Declined("left to PyG, as its matrix is not CSR or coalesced COO")


def propagation(adjacency: Any, flow: str, settings: Settings) -> Propagation:
    if isinstance(adjacency, Tensor) and adjacency.layout is torch.strided:
        route = Propagation(
            edges_of_index(adjacency, settings), flow == "target_to_source"
        )
        route.recognise(unwrapped(adjacency))
    else:
        route = Propagation(edges_of_matrix(adjacency, settings)[0])
    return route
