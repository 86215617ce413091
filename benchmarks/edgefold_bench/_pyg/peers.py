"""PyG's own forms of a model: eager, on a sparse matrix, and compiled."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from types import FunctionType
from typing import Any

import torch
import torch_geometric.typing
from torch import Tensor
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, remove_self_loops, to_torch_csr_tensor

from .._messages.torch_peers import MOST_COMPILATIONS
from .batches import Batch
from .models import Network
from .training import Step, Task

# The other layers gather a row for each edge, whatever kind of graph they are given.
_MATRIX_PRODUCTS = ("gcn", "sage", "gin")


def makers(peer: str, task: Task) -> dict[str, Callable[[], Step]]:
    """For each of the peer's forms, returns a function that prepares its step."""
    if peer == "eager":
        return {"edge_index": lambda: Step(task.network(), task.batches)}
    if peer == "compile":
        return {"edge_index": partial(_compiled, task)}
    layouts: dict[str, Callable[[Batch], Any]] = {}
    if task.model in _MATRIX_PRODUCTS:
        layouts["CSR"] = _csr
        if not task.data.molecules:  # GCNConv cannot normalise a matrix with int32 ids.
            layouts["CSR, int32"] = _csr_with_int32
    if torch_geometric.typing.WITH_TORCH_SPARSE and (layouts or task.model == "rgcn"):
        layouts["SparseTensor"] = _sparse_tensor
    return {name: partial(_sparse, task, layout) for name, layout in layouts.items()}


def _prepared(task: Task) -> tuple[Network, list[Batch]]:
    """Adds a fixed graph's self-loops and GCN's weights once, instead of in each layer.

    PyG advises this for speed. It also lets `torch.compile` trace the model in one piece.
    """
    if task.data.molecules or task.model not in ("gcn", "gat", "gatv2"):
        return task.network(), task.batches
    (batch,) = task.batches
    if task.model == "gcn":
        network = task.network(normalize=False)
        graph, edge_data = gcn_norm(batch.graph, num_nodes=len(batch.x))
    else:
        network = task.network(add_self_loops=False)
        without = remove_self_loops(batch.graph, batch.edge_data)
        graph, edge_data = add_self_loops(*without, "mean", len(batch.x))
    return network, [replace(batch, graph=graph, edge_data=edge_data)]


def _sparse(task: Task, layout: Callable[[Batch], Any]) -> Step:
    network, batches = _prepared(task)
    with warnings.catch_warnings(action="ignore"):  # PyTorch says that CSR is in beta.
        matrices = [replace(x, graph=layout(x), edge_data=None) for x in batches]
    return Step(network, matrices)


def _csr(batch: Batch) -> Any:
    return to_torch_csr_tensor(batch.graph.flip(0), batch.edge_data, len(batch.x))


def _csr_with_int32(batch: Batch) -> Tensor:
    matrix = _csr(batch)
    ids = matrix.crow_indices().int(), matrix.col_indices().int()
    return torch.sparse_csr_tensor(*ids, matrix.values(), matrix.shape)


def _sparse_tensor(batch: Batch) -> Any:
    return torch_geometric.typing.SparseTensor.from_edge_index(
        batch.graph.flip(0), batch.edge_data, (len(batch.x), len(batch.x))
    )


def _compiled(task: Task) -> Step:
    network, batches = _prepared(task)
    of_molecules = bool(task.data.molecules)
    if not of_molecules:  # One compilation serves every graph, and knows the widths.
        (batch,) = batches
        for array, axis in ((batch.x, 0), (batch.graph, 1), (batch.edge_data, 0)):
            if array is not None:
                torch._dynamo.maybe_mark_dynamic(array, axis)
    forward = _compiled_forward(task.model, task.width, of_molecules)
    return Step(network, batches, forward=partial(forward, network))


@cache
def _compiled_forward(model: str, width: int, of_molecules: bool) -> Any:
    # Dynamo keeps its decisions with a function's code, including that of giving up on
    # it. Each model gets a copy, so that one model cannot spoil another's compilation.
    name = f"forward_{model}_{width}_{of_molecules}"
    code = Network.forward.__code__.replace(co_name=name)
    function = FunctionType(code, Network.forward.__globals__)
    return torch.compile(function, dynamic=of_molecules or None)


def unlimited_compilations() -> Any:
    """Past its limit, Dynamo would run the functions that the layers share eagerly."""
    return torch._dynamo.config.patch(
        cache_size_limit=MOST_COMPILATIONS,
        accumulated_cache_size_limit=MOST_COMPILATIONS,
    )


def count_compilations() -> int:
    return int(torch._dynamo.utils.counters["stats"]["unique_graphs"])
