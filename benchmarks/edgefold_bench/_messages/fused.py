"""edgefold's side: each layer's message as a user would write it, on PyTorch tensors."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

import edgefold as ef

from .._suite import NEGATIVE_SLOPE
from .layers import CUTOFF, GEN_EPSILON, RADIAL_FUNCTIONS, SMALLEST_STD, SOFTENING

_FREQUENCIES = torch.arange(1, RADIAL_FUNCTIONS + 1) * (math.pi / CUTOFF)


class TypedGraph(NamedTuple):
    graph: ef.Graph
    edge_type: Tensor


def gine(g: TypedGraph, x: Tensor, e: Tensor) -> Any:
    return ef.fold("sum", g.graph, (ef.src(x) + ef.edge(e)).relu())


def gated(g: TypedGraph, k: Tensor, q: Tensor, v: Tensor) -> Any:
    return ef.fold("sum", g.graph, (ef.dst(k) + ef.src(q)).sigmoid() * ef.src(v))


def gatv2_edge(
    g: TypedGraph, a: Tensor, b: Tensor, e: Tensor, w: Tensor, att: Tensor
) -> Any:
    hidden = ef.src(a) + ef.dst(b) + (ef.edge(e) @ w).reshape(*att.shape)
    score = (hidden.leaky_relu(NEGATIVE_SLOPE) * att).sum(-1, keepdims=True)
    return ef.fold("sum", g.graph, score.edge_softmax() * ef.src(a))


def transformer_edge(
    g: TypedGraph, q: Tensor, k: Tensor, v: Tensor, e: Tensor, w: Tensor
) -> Any:
    embedded = (ef.edge(e) @ w).reshape(*q.shape[1:])
    score = (ef.dst(q) * (ef.src(k) + embedded)).sum(-1, keepdims=True)
    weight = (score / math.sqrt(q.shape[-1])).edge_softmax()
    return ef.fold("sum", g.graph, weight * (ef.src(v) + embedded))


def pna(g: TypedGraph, x: Tensor, w: Tensor, b: Tensor) -> Any:
    message = ef.concat([ef.dst(x), ef.src(x)]) @ w + b
    *others, std = ef.fold(("mean", "min", "max", "std"), g.graph, message)
    return (*others, torch.threshold(std, SMALLEST_STD, 0.0))


def rgcn(g: TypedGraph, x: Tensor, w: Tensor) -> Any:
    return ef.fold("sum", g.graph, ef.src(x) @ ef.edge(w, map=g.edge_type))


def cgconv(
    g: TypedGraph,
    x: Tensor,
    e: Tensor,
    w_gate: Tensor,
    b_gate: Tensor,
    w_core: Tensor,
    b_core: Tensor,
) -> Any:
    z = ef.concat([ef.dst(x), ef.src(x), ef.edge(e)])
    message = (z @ w_gate + b_gate).sigmoid() * (z @ w_core + b_core).softplus()
    return ef.fold("sum", g.graph, message)


def gen(g: TypedGraph, x: Tensor, e: Tensor) -> Any:
    message = (ef.src(x) + ef.edge(e)).relu() + GEN_EPSILON
    return ef.fold("sum", g.graph, message.edge_softmax() * message)


def edgeconv(
    g: TypedGraph, x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor
) -> Any:
    z = ef.concat([ef.dst(x), ef.src(x) - ef.dst(x)])
    return ef.fold("max", g.graph, (z @ w1 + b1).relu() @ w2 + b2)


def force_field(
    g: TypedGraph, position: Tensor, x: Tensor, w: Tensor, b: Tensor
) -> Any:
    offset = ef.src(position) - ef.dst(position)
    distance = ((offset * offset).sum(-1, keepdims=True) + SOFTENING).sqrt()
    basis = (distance * _FREQUENCIES).sin() / distance
    envelope = 0.5 * ((distance * (math.pi / CUTOFF)).cos() + 1)
    return ef.fold("sum", g.graph, (basis @ w + b) * envelope * ef.src(x))
