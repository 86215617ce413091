"""Measures one model's epoch on one graph: its time, and its peak memory."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._contest import MODEL_EDGES, Effort, Form, Forms, contest, lack_of_memory
from .._graphs import EdgeList
from .._peak_memory import added_peak
from .._reference import Expected
from .._results import Json
from . import layers
from .network import HEAD_WIDTH, HEADS, Dataset, Prepare, make_epoch

# These are relative to an array's largest value. Rounding can flip a ReLU, which changes
# a gradient far more than it changes the logits.
_TOLERANCES = {"logits": 1e-4, "the first layer's gradient": 1e-2}
_HIDDEN_BYTES = 4 * HEADS * HEAD_WIDTH
_NODE_ARRAYS = 12  # An epoch holds this many arrays of hidden features at its peak.


def with_self_loops(edges: EdgeList) -> EdgeList:
    loops = np.arange(edges.num_nodes)
    src, dst = np.append(edges.src, loops), np.append(edges.dst, loops)
    return EdgeList.from_pairs(src, dst, edges.num_nodes)


def cell(model: str, edges: EdgeList, peers: Mapping[str, Any], effort: Effort) -> Json:
    """edgefold is checked against float64 on a model of the graph, and the peers against
    edgefold on the graph itself."""
    if reason := lack_of_memory(_NODE_ARRAYS * _HIDDEN_BYTES * edges.num_nodes):
        raise MemoryError(reason)
    small = with_self_loops(edges.scale_model(MODEL_EDGES))
    small_data, data = Dataset(small.num_nodes), Dataset(edges.num_nodes)
    reference = make_epoch(
        partial(layers.on_indexing, model, small),
        Dataset(small.num_nodes, torch.float64),
    )
    on_model = make_epoch(partial(layers.on_edgefold, model, small), small_data)
    _check(list(reference()), on_model())

    prepare = partial(layers.on_edgefold, model, edges)
    forms = {name: _forms(peer, model, edges, data) for name, peer in peers.items()}
    models = {
        name: _forms(peer, model, small, small_data) for name, peer in peers.items()
    }
    result = contest(
        make_epoch(prepare, data),
        forms,
        partial(_check, []),
        effort,
        models if edges.num_edges > 2 * MODEL_EDGES else None,
    ).to_json()
    result["edgefold"]["peak_bytes"] = _peak_bytes(prepare, data)
    if name := result["fastest_peer"]:
        fastest = result["peers"][name]
        prepare_peer, _ = peers[name](edges).forms(model)[fastest["form"]]
        fastest["peak_bytes"] = _peak_bytes(prepare_peer, data)
    return result


def _forms(peer: Any, model: str, edges: EdgeList, data: Dataset) -> Forms:
    return {
        name: Form(
            partial(make_epoch, prepare, data),
            int(
                _HIDDEN_BYTES
                * (messages * edges.num_edges + _NODE_ARRAYS * edges.num_nodes)
            ),
        )
        for name, (prepare, messages) in peer(edges).forms(model).items()
    }


def _peak_bytes(prepare: Prepare, data: Dataset) -> int:
    """Measures building the graph and the network, and then one epoch."""
    return added_peak(lambda: make_epoch(prepare, data)())[1]


def _check(agreed: list[Tensor], outputs: Sequence[Tensor]) -> None:
    """Compares the outputs with `agreed`, which the first outputs to arrive fill."""
    agreed[:] = agreed or outputs
    for name, wanted, got in zip(_TOLERANCES, agreed, outputs, strict=True):
        values = wanted.double().numpy()
        tolerance = np.asarray(_TOLERANCES[name] * np.abs(values).max())
        Expected(values, tolerance).check(got.double().numpy(), name)
