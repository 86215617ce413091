"""`RGCNConv`, whose loop over the relations becomes one fold."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn.conv import FastRGCNConv, RGCNConv

from .._ops.message import Message, edge, src
from . import _adjacency, _state
from ._edges import Edges, find, for_any_mode, unwrapped
from ._propagation import DESTINATION, SOURCE, Propagation, Value
from ._state import FLOATING, Declined, is_plain


def forward(
    original: Any, self: Any, x: Any, edge_index: Any, edge_type: Any = None
) -> Tensor:
    call = _state.thread.call
    if call is None or call.layer is not self or not call.is_trusted:
        raise Declined
    if _state.has_hooks(self.aggr_module):
        raise Declined
    if type(self) not in (RGCNConv, FastRGCNConv) or self.aggr not in (
        "add",
        "sum",
        "mean",
    ):
        raise Declined
    if not isinstance(edge_index, Tensor) or edge_index.layout is not torch.strided:
        raise Declined
    count = _adjacency.count_edges(edge_index)
    if count < call.least_edges or _state.autocast_type():
        raise Declined
    sources, destinations = x if isinstance(x, tuple) else (x, x)
    if x is None:
        sources = destinations = torch.arange(
            self.in_channels_l, device=self.weight.device
        )
    if not (is_plain(sources) and is_plain(destinations)):
        raise Declined

    route = _adjacency.propagation(edge_index, self.flow, call.settings)
    # PyG gives its sizes in the order of edge_index's rows, whatever the flow.
    if self.flow != "source_to_target" and sources is not destinations:
        raise Declined
    route.set_nodes(SOURCE, len(sources))
    route.set_nodes(DESTINATION, len(destinations))
    types = find(unwrapped(edge_type))
    if types.ids[0].shape != (count,) or types.nodes(1) > self.num_relations:
        raise Declined

    weight = _matrices(self)
    message = _message(route, sources, weight, types.ids[0])
    if self.aggr == "mean":
        message = message * edge(_shares(route, types, weight.dtype))
    (out,) = route.fold(["sum"], Value(message, 0, weight.dtype, count))
    if self.root is not None:
        is_features = destinations.is_floating_point()
        out = out + (
            destinations @ self.root if is_features else self.root[destinations]
        )
    return out if self.bias is None else out + self.bias


def _matrices(layer: Any) -> Tensor:
    """A whole matrix for each relation."""
    weight: Tensor = layer.weight
    if layer.num_bases is not None:
        weight = torch.tensordot(layer.comp, weight, dims=1)
    if layer.num_blocks is not None:
        diagonal = torch.eye(layer.num_blocks, dtype=weight.dtype, device=weight.device)
        weight = weight[:, :, :, None, :] * diagonal[:, None, :, None]
    return weight.reshape(layer.num_relations, layer.in_channels_l, layer.out_channels)


def _message(route: Propagation, x: Tensor, weight: Tensor, types: Tensor) -> Message:
    rows = weight.shape[1]
    if (
        x.ndim == 2
        and x.dtype is weight.dtype
        and x.dtype in FLOATING
        and x.shape[1] == rows
    ):
        return src(x) @ edge(weight, map=types)
    if x.ndim != 1 or x.dtype is not torch.int64 or x.min() < 0 or x.max() >= rows:
        raise Declined
    # A node without features has an id, which picks a row of the matrix.
    return edge(weight.flatten(0, 1), map=types * rows + x[route.ids(SOURCE)])


def _shares(route: Propagation, types: Edges, dtype: torch.dtype) -> Tensor:
    """For each edge, 1 over the number of edges with its destination and its type."""

    def make() -> Tensor:
        groups = route.ids(DESTINATION).long() * types.nodes(1) + types.ids[0]
        if groups.max() > 16 * len(
            groups
        ):  # A count for every pair would be too large.
            groups = groups.unique(return_inverse=True)[1]
        return groups.bincount().to(dtype).reciprocal_().index_select(0, groups)

    # Kept with the types, for one graph at a time: either may change without the other.
    latest: dict[Any, Tensor] = types.derive("shares", dict)
    key = route.edges.serial, route.is_reversed, dtype
    if (shares := latest.get(key)) is None:
        latest.clear()
        shares = latest[key] = for_any_mode(make)
    return shares
