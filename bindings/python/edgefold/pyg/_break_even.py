"""How large a graph must be before edgefold is faster than PyG.

The figures count elements, edges x width. They are where a training step on a new graph
took the same time either way, on two cores. A layer's figure may not depend on the graphs
that are remembered, or on the grad mode: a checkpoint must go the same way twice.
"""

import math
from typing import Any

from torch import Tensor
from torch_geometric.nn.aggr import MeanAggregation, SumAggregation

_PROPAGATION = 3 << 16
# PyG is quick if the messages are only the sources' rows, added up.
_FACTOR_IF_LIGHT = 2
# A layer that is not PyG's own is captured on every call.
_FACTOR_IF_CAPTURED = 4
_USUAL_WIDTH = 64
# Outside a propagation the rows exist already, so a fold saves less. PyTorch is quick at
# sums, and slow at the gradients of other reductions.
REDUCTION_WITH_GRADIENT, REDUCTION_IN_A_LAYER, REDUCTION = 1 << 18, 1 << 21, 1 << 24
SPARSE_PRODUCT = 1 << 22


def least_edges(layer: Any, arguments: Any, is_pygs: bool) -> int:
    """Guesses the width of the layer's messages, and how much PyG does for each."""
    fields, least = vars(layer), _PROPAGATION
    if not is_pygs:
        least *= _FACTOR_IF_CAPTURED
    width = fields.get("out_channels")
    if _is_light(layer, fields):
        least, width = least * _FACTOR_IF_LIGHT, None
    if type(width) is int and type(heads := fields.get("heads", 1)) is int:
        return least // max(width * heads, 1)
    for x in arguments:
        x = x[0] if type(x) is tuple and x else x
        if isinstance(x, Tensor) and x.is_floating_point():
            return least // max(math.prod(x.shape[1:]), 1)
    return least // _USUAL_WIDTH


def _is_light(layer: Any, fields: dict[str, Any]) -> bool:
    if (
        fields.get("add_self_loops")
        or fields.get("_edge_user_args")
        or "num_relations" in fields
    ):
        return False
    is_sum = type(layer._modules.get("aggr_module")) in (
        SumAggregation,
        MeanAggregation,
    )
    return is_sum and not any(
        name.endswith("_i") for name in fields.get("_user_args", ())
    )
