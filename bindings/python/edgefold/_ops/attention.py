"""Fused graph attention."""

import functools
from typing import Any

from .. import _core
from .._base import tracing
from .._base.arguments import as_real
from .._base.registry import backend_of
from .._calls.dispatch import common_backend, describe_features, run
from .._graph.graph import Graph, check_graph
from .seeds import seed_array

_function = functools.lru_cache(1024)(_core.attention)


@tracing.opaque
def dot_attention(
    g: Graph,
    q: Any,
    k: Any,
    v: Any,
    *,
    scale: float | None = None,
    bias: Any = None,
    dropout: float = 0.0,
    seed: Any = None,
) -> Any:
    """Attention in which the edge u -> d scores `scale * q[d] . k[u]`.

    Args:
        g: The edges.
        q, k: Of shapes `(num_dst, H, D)` and `(num_src, H, D)`, for H heads.
        v: The values, of shape `(num_src, H, Dv)`.
        scale: By default `1 / sqrt(D)`.
        bias: Of shape `(num_edges, H)`, added to the scores; -inf masks an edge.
        dropout: The fraction of the weights to drop, from 0 to below 1. The others are
            scaled by `1 / (1 - dropout)`. It always applies, so pass 0 to evaluate.
        seed: An integer, which may be traced, that fixes what is dropped. Without it,
            each call draws one from the framework's generator, or in JAX raises.

    Returns:
        Of shape `(num_dst, H, Dv)`: each destination's sum of `v[u]`, weighted by the
        softmax of its edges' scores.
    """
    constant = None if scale is None else as_real(scale, "scale")
    return _attend("dot", g, {"k": k, "q": q, "v": v}, constant, bias, dropout, seed)


@tracing.opaque
def gat_attention(
    g: Graph,
    src_score: Any,
    dst_score: Any,
    v: Any,
    *,
    negative_slope: float = 0.2,
    bias: Any = None,
    dropout: float = 0.0,
    seed: Any = None,
) -> Any:
    """Attention in which u -> d scores `leaky_relu(src_score[u] + dst_score[d])`.

    The two have shapes `(num_src, H)` and `(num_dst, H)`. See `dot_attention` for the
    rest.
    """
    arrays = {"src_score": src_score, "dst_score": dst_score, "v": v}
    slope = as_real(negative_slope, "negative_slope")
    return _attend("gat", g, arrays, slope, bias, dropout, seed)


@tracing.opaque
def gatv2_attention(
    g: Graph,
    src: Any,
    dst: Any,
    weight: Any,
    v: Any = None,
    *,
    negative_slope: float = 0.2,
    bias: Any = None,
    dropout: float = 0.0,
    seed: Any = None,
) -> Any:
    """Attention in which u -> d scores `weight . leaky_relu(src[u] + dst[d])`.

    The three have shapes `(H, D)`, `(num_src, H, D)` and `(num_dst, H, D)`, and `v`
    defaults to `src`. See `dot_attention` for the rest.
    """
    arrays = {"src": src, "dst": dst, "v": src if v is None else v, "weight": weight}
    slope = as_real(negative_slope, "negative_slope")
    return _attend("gatv2", g, arrays, slope, bias, dropout, seed)


def _attend(
    score: str,
    graph: Graph,
    arrays: dict[str, Any],
    constant: float | None,
    bias: Any,
    dropout: float,
    seed: Any,
) -> Any:
    """`arrays` has the source and destination terms, the values, and perhaps a weight."""
    check_graph(graph, "g")
    names = [*arrays][:3]
    if bias is not None:
        arrays["bias"] = bias
    backend = common_backend(arrays)
    dropout = as_real(dropout, "dropout")
    if 0 < dropout < 1:
        arrays["seed"] = seed_array(backend, seed, arrays["v"], graph.device != "cpu")

    def describe(name: str) -> tuple[str, tuple[int, ...], str] | None:
        if name not in arrays:
            return None
        if name not in ("weight", "seed"):
            return name, *describe_features(backend, arrays[name], name)
        shape, dtype = backend_of(arrays[name], name).describe(arrays[name], name)
        return name, tuple(map(int, shape)), dtype

    inputs = tuple(map(describe, [*names, "weight", "bias", "seed"]))
    return run(
        backend, _function(score, inputs, constant, dropout), graph, [*arrays.values()]
    )
