"""Graphs with padding, and calls of every op on them. It needs no framework.

The reference for a call is the same call on the graph with its padding removed. Padding
has ends and map entries that are no valid ids, and NaN in its data and its cotangents.
"""

import dataclasses
import itertools
from collections.abc import Callable

import numpy as np

import edgefold as ef

REDUCERS = ("sum", "mean", "max", "min", "prod", "none")
ROWS = 7  # Of an operand that is read through a map.
JUNK = np.array([-1, 0, 1, -(2**31), 2**31 - 1, 10**6])


class Padded:
    """`src` and `dst` hold junk where `mask` is False. `plain` has the other edges."""

    def __init__(self, src, dst, counts, mask):
        self.mask, self.counts = np.asarray(mask, bool), counts
        self.src, self.dst = self.spoil(src), self.spoil(dst, JUNK[::-1])
        self.plain = ef.Graph.from_edges(self.src[mask], self.dst[mask], counts)

    def spoil(self, ids, junk=JUNK):
        return np.where(self.mask, ids, np.resize(junk, len(self.mask)))

    def build(self, array=np.asarray):
        src, dst, mask = map(array, (self.src, self.dst, self.mask))
        return ef.Graph.from_edges(src, dst, self.counts, mask=mask)

    def count(self, kind):
        counts = dict(zip(("src", "dst", "edge"), (*self.counts, len(self.mask))))
        return counts.get(kind, kind)

    def random(self, rng, kind, features):
        rows = () if kind == "shared" else (self.count(kind),)
        values = rng.uniform(0.5, 1.5, (*rows, *features))
        if kind == "edge":
            values[~self.mask] = np.nan
        return values

    def remove(self, values, kind):
        return values[self.mask] if kind == "edge" else values

    def restore(self, values, kind, fill=0):
        if kind != "edge":
            return values
        full = np.full((len(self.mask), *values.shape[1:]), fill, values.dtype)
        full[self.mask] = values
        return full

    def ends(self):
        return [self.restore(ids, "edge", -1).tolist() for ids in self.plain.edges()]


def scattered(seed=0, counts=(6, 5), edges=24):
    """Padding is first, last and in between. Destination 0 has nothing else."""
    rng = np.random.default_rng(seed)
    src, dst = (rng.integers(count, size=edges) for count in counts)
    mask = (rng.random(edges) < 0.7) & (dst != 0)
    mask[[0, -1]] = False
    return Padded(src, dst, counts, mask)


def trailing():
    """Sorted edges and then padding, so that an edge's id is its position."""
    src, dst = np.tile(np.arange(4), 5), np.repeat(np.arange(5), 4)
    return Padded(src, dst, (6, 5), np.arange(20) < 14)


def with_hub():
    """Destination 1 has more edges than any kernel takes in one piece."""
    rng = np.random.default_rng(1)
    dst = rng.permutation(np.repeat([0, 1, 2], [5, 2900, 200]))
    return Padded(
        rng.integers(9, size=len(dst)), dst, (9, 4), rng.random(len(dst)) < 0.8
    )


def only_padding(counts):
    return Padded(np.zeros(5, int), np.zeros(5, int), counts, np.zeros(5, bool))


GRAPHS = {
    "scattered": scattered,
    "trailing": trailing,
    "only padding": lambda: only_padding((3, 2)),
    "no sources": lambda: only_padding((0, 2)),
    "no destinations": lambda: only_padding((3, 0)),
    "no padding": lambda: Padded([1, 0, 2], [1, 1, 0], (3, 2), np.ones(3, bool)),
}


@dataclasses.dataclass
class Case:
    """A kind is "src", "dst", "edge", "shared" for no rows, or a number of rows."""

    name: str
    op: Callable  # Takes the graph, the operands, and the maps as keywords.
    operands: list  # The kind and the feature shape of each.
    result: str | int
    maps: dict = dataclasses.field(default_factory=dict)  # The kind of each.

    def draw(self, padded, seed=0):
        """Operands and maps for the padded graph."""
        rng = np.random.default_rng(seed)
        operands = [padded.random(rng, *operand) for operand in self.operands]
        maps = {}
        for name, kind in self.maps.items():
            count = padded.count(kind)
            if name == "out_map" and kind == "edge":  # It may not repeat a row.
                ids = rng.permutation(self.result)[:count]
            else:
                ids = rng.integers(-(name == "out_map"), ROWS, count)
            maps[name] = padded.spoil(ids) if kind == "edge" else ids
        return operands, maps

    def check(self, padded, run, seed=0):
        """`run(operands, maps, head)` gives the result and each operand's gradient."""
        operands, maps = self.draw(padded, seed)
        kinds = [kind for kind, _ in self.operands]
        plain_maps = {n: padded.remove(ids, self.maps[n]) for n, ids in maps.items()}
        out, pullback = ef.vjp(
            lambda *xs: self.op(padded.plain, *xs, **plain_maps),
            *map(padded.remove, operands, kinds),
        )
        head = padded.random(np.random.default_rng(seed), self.result, out.shape[1:])
        expected = [out, *pullback(padded.remove(head, self.result))]
        self.compare(padded, run(operands, maps, head), expected, [self.result, *kinds])

    def compare(self, padded, actual, expected, kinds):
        for found, wanted, kind in zip(actual, expected, kinds, strict=True):
            found, wanted = np.asarray(found), padded.restore(np.asarray(wanted), kind)
            assert found.shape == wanted.shape, self.name
            np.testing.assert_allclose(
                found, wanted, 1e-11, 1e-12, equal_nan=False, err_msg=self.name
            )
            if kind == "edge":
                assert not found[~padded.mask].any(), self.name


def _kernel(reducer, op, targets, mapped=(), features=((2, 3), (2, 1))):
    names = ["in_map"] if op == "copy" else ["lhs_map", "rhs_map"]
    result = "edge" if reducer == "none" else "dst"
    maps = {name: kind for name, kind in zip(names, targets) if name in mapped}
    kinds = [ROWS if name in maps else kind for name, kind in zip(names, targets)]
    out_size = None
    if "out_map" in mapped:
        maps["out_map"] = result
        result = out_size = 40 if reducer == "none" else ROWS

    def call(graph, *operands, **maps):
        if op == "copy":
            return ef.copy_reduce(reducer, graph, *targets, *operands, out_size, **maps)
        return ef.binary_reduce(
            reducer, op, graph, *targets, *operands, out_size, **maps
        )

    shapes = [(2, 3)] * 2 if op == "dot" else features
    name = " ".join([reducer, op, *targets, *mapped])
    return Case(name, call, [*zip(kinds, shapes)], result, maps)


def _attentions():
    def with_bias(attention):
        return lambda graph, *xs: attention(graph, *xs[:-1], bias=xs[-1])

    src, dst, bias = ("src", (2, 4)), ("dst", (2, 4)), ("edge", (2,))
    for attention, operands in (
        (ef.dot_attention, [dst, src, src]),
        (ef.gat_attention, [("src", (2,)), ("dst", (2,)), src]),
        (ef.gatv2_attention, [src, dst, ("shared", (2, 4)), src]),
    ):
        yield Case(attention.__name__, with_bias(attention), [*operands, bias], "dst")


def _softmax_by_source(graph, logits):
    return ef.ops.edge_softmax(graph, logits, norm_by="src")


def _into_sources(graph, x, w):
    return ef.ops.u_mul_e_mean(graph.reverse(), x, w)


_ON_EDGES = [("edge", (3,))]
_PAIRS = [("src", "edge"), ("edge", "dst"), ("src", "dst"), ("edge", "edge")]
KERNELS = [
    _kernel(reducer, op, targets)
    for reducer in REDUCERS
    for op, targets in [
        *itertools.product(["add", "sub", "mul", "div", "dot"], _PAIRS),
        *(("copy", (target,)) for target in ("src", "dst", "edge")),
    ]
]
MAPPED = [
    _kernel(reducer, *call)
    for reducer in REDUCERS
    for call in [
        ("copy", ["edge"], ["in_map"]),
        ("copy", ["src"], ["in_map"]),
        ("copy", ["edge"], ["out_map"]),
        ("mul", ["src", "edge"], ["rhs_map"]),
        ("mul", ["src", "edge"], ["lhs_map"]),
        ("div", ["edge", "dst"], ["lhs_map", "rhs_map", "out_map"]),
    ]
]
OTHERS = [
    Case("copy_e", ef.ops.copy_e, _ON_EDGES, "edge"),
    Case("edge_softmax", ef.ops.edge_softmax, _ON_EDGES, "edge"),
    Case("edge_softmax by source", _softmax_by_source, _ON_EDGES, "edge"),
    Case("reversed", _into_sources, [("dst", (3,)), ("edge", ())], "src"),
    Case("u_dot_v", ef.ops.u_dot_v, [("src", (4,)), ("dst", (4,))], "edge"),
    *_attentions(),
]
ALL = [*KERNELS, *MAPPED, *OTHERS]
# A selection for tests in which each case is slow, as under a compiler.
FEW = [
    *(_kernel(reducer, "mul", ["src", "edge"]) for reducer in REDUCERS),
    _kernel("max", "mul", ["src", "edge"], ["rhs_map", "out_map"]),
    _kernel("none", "div", ["edge", "dst"], ["lhs_map", "rhs_map", "out_map"]),
    _kernel("none", "mul", ["src", "edge"], ["rhs_map"]),
    *OTHERS,
]


def name_of(case):
    return case.name


def check_structure(graph, padded):
    assert (graph.num_src, graph.num_dst) == padded.counts
    assert graph.num_edges == len(padded.mask)
    assert [ids.tolist() for ids in graph.edges()] == padded.ends()
    for degrees, ids, count in (
        (graph.out_degrees(), padded.src, graph.num_src),
        (graph.in_degrees(), padded.dst, graph.num_dst),
    ):
        assert degrees.tolist() == np.bincount(ids[padded.mask], None, count).tolist()


def reversed_of(padded):
    return Padded(padded.dst, padded.src, padded.counts[::-1], padded.mask)


def sorted_of(padded):
    """The sorted graph, and its permutation."""
    src, dst = padded.ends()
    perm = np.lexsort((src, dst, ~padded.mask))
    parts = padded.src[perm], padded.dst[perm], padded.counts, padded.mask[perm]
    return Padded(*parts), perm.tolist()


def with_loops(padded):
    nodes = np.arange(padded.counts[0])
    src, dst = (np.concatenate([ids, nodes]) for ids in (padded.src, padded.dst))
    return Padded(src, dst, padded.counts, np.concatenate([padded.mask, nodes >= 0]))
