"""`PNAConv`, whose degree scalers move to after the product that follows them.

PyG joins a scaled copy of the aggregates for each scaler, and multiplies that by a
matrix. Once the edges are fused, those copies are most of the layer's time and memory.
A scale is one number for each node, so it can be applied to the narrower product.
"""

import types
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import DegreeScalerAggregation, Linear, PNAConv

from . import _adjacency, _state
from ._state import Declined, is_plain


def forward(
    original: Any, self: Any, x: Any, edge_index: Any, edge_attr: Any = None
) -> Tensor:
    """Stands in for `PNAConv.forward`."""
    call = _state.thread.call
    if (
        call is None
        or call.layer is not self
        or not call.is_trusted
        or _state.autocast_type()
    ):
        raise Declined
    skipped = [self.aggr_module, *self.post_nns, *[nn[0] for nn in self.post_nns]]
    kinds = (DegreeScalerAggregation, torch.nn.Sequential, Linear)
    if type(self) is not PNAConv or any(
        type(m) not in kinds or _state.has_hooks(m) for m in skipped
    ):
        raise Declined
    if (
        not is_plain(x)
        or x.shape[1:] != (self.in_channels,)
        or not call.settings.takes(x)
    ):
        raise Declined
    if _adjacency.count_edges(edge_index) < call.least_edges:
        raise Declined

    # PyG saves only copies of x, so the model may go on to change it in place.
    x = x.clone().view(len(x), -1, self.F_in).expand(-1, self.towers, -1)
    call.scales = scales = list[Tensor]()
    try:
        aggregates = self.propagate(edge_index, x=x, edge_attr=edge_attr)
    finally:
        call.scales = None
    towers = zip(self.post_nns, _towers(x), _towers(aggregates))
    outs = [_after_aggregation(nn, own, others, *scales) for nn, own, others in towers]
    out: Tensor = self.lin(outs[0] if len(outs) == 1 else torch.cat(outs, dim=1))
    return out


def _towers(x: Tensor) -> tuple[Tensor, ...]:
    """The gradient of `unbind` is a copy, and that of `squeeze` is not."""
    return (x.squeeze(1),) if x.shape[1] == 1 else x.unbind(1)


def _after_aggregation(
    nn: Any, x: Tensor, aggregates: Tensor, scales: Tensor
) -> Tensor:
    first, *rest = nn
    widths = [x.shape[1]] + [aggregates.shape[1]] * scales.shape[1]
    own, *others = first.weight.split(widths, dim=1)
    out = F.linear(x, own, first.bias)
    products = F.linear(aggregates, torch.cat(others)).chunk(len(others), dim=1)
    for product, scale in zip(products, scales.split(1, dim=1)):
        out = out.addcmul_(product, scale)
    for module in rest:
        out = module(out)
    return out


def aggregate(
    original: Any,
    self: Any,
    x: Any,
    index: Any = None,
    ptr: Any = None,
    dim_size: Any = None,
    dim: int = -2,
) -> Tensor:
    """Stands in for `DegreeScalerAggregation.forward`, and leaves the scaling to `forward`."""
    call = _state.thread.call
    if call is None or call.scales is None or self is not call.layer.aggr_module:
        raise Declined
    out: Tensor = self.aggr(x, index, ptr, dim_size, dim)
    # PyG's own formulas give the scales, if what they scale is 1.
    of_ones = types.SimpleNamespace(
        aggr=lambda *_: out.new_ones(len(out), 1),
        **{
            x: getattr(self, x)
            for x in ("scaler", "avg_deg_lin", "avg_deg_log", "assert_index_present")
        },
    )
    call.scales.append(original(of_ones, x, index, ptr, dim_size, 0))
    return out
