"""Graphs and calls for Hypothesis to draw."""

import numpy as np
from hypothesis import strategies as st

import graphs
import layouts
from problems import Problem
from support import DTYPES, OPS, REDUCERS, TARGETS

_SEEDS = st.integers(0, 2**32)
# Around the sizes of vectors and of tiles.
WIDTHS = st.integers(0, 5) | st.sampled_from([7, 8, 9, 15, 16, 17, 31, 33, 47, 65, 130])


@st.composite
def edge_lists(draw, large=True):
    """A large one has hubs, and work for several threads."""
    rng = np.random.default_rng(draw(_SEEDS))
    if large and draw(st.integers(0, 3)) == 3:
        counts, skews = (draw(st.integers(1, 60)), draw(st.integers(1, 9))), (1, 6)
        size = draw(st.integers(graphs.SPLIT - 1, 3 * graphs.SPLIT))
    else:
        counts, skews = (draw(st.integers(0, 12)), draw(st.integers(0, 12))), (1, 2)
        size = draw(st.integers(0, 40)) if min(counts) else 0
    src, dst = (n * rng.random(size) ** draw(st.sampled_from(skews)) for n in counts)
    form = draw(st.sampled_from(["as given", "sorted", "reversed"]))
    if form == "reversed":
        return graphs.Edges(dst, src, *counts[::-1]).reversed()
    edges = graphs.Edges(src, dst, *counts)
    return edges.sorted() if form == "sorted" else edges


@st.composite
def feature_shapes(draw, op):
    """Two that broadcast together."""
    leading = draw(st.lists(st.integers(1, 3), max_size=2))
    whole = (*leading, draw(WIDTHS))
    fixed = len(whole) - 1 if op == "dot" else None
    shapes = [
        tuple(
            n if i == fixed or draw(st.integers(0, 3)) < 3 else 1
            for i, n in enumerate(whole)
        )
        for _ in range(2)
    ]
    if op != "dot":
        for side in draw(st.sampled_from([(), (), (), (0,), (1,), (1,), (0, 1)])):
            shapes[side] = ()
    return shapes


def _out_map(draw, rng, reducer, count):
    if reducer == "none":
        size = count + draw(st.integers(0, 3))
        rows = rng.permutation(size)[:count]
        return np.where(rng.random(count) < 0.2, -1, rows), size
    size = draw(st.integers(0, 9))
    return rng.integers(-1, size, count), size


@st.composite
def problems(draw, dtypes=DTYPES):
    reducer, op = draw(st.sampled_from(REDUCERS)), draw(st.sampled_from(OPS))
    edges = draw(edge_lists(large=reducer != "prod"))
    sides = range(1 if op == "copy" else 2)
    targets = tuple(draw(st.sampled_from(TARGETS)) for _ in sides)
    rng, maps, out = np.random.default_rng(draw(_SEEDS)), [None, None], (None, None)
    is_mapped = draw(st.integers(0, 2)) == 2
    if is_mapped:
        for side in sides:
            if (count := edges.count(targets[side])) and draw(st.booleans()):
                maps[side] = rng.integers(draw(st.integers(1, 20)), size=count)
        if draw(st.booleans()):
            count = edges.count("edge" if reducer == "none" else "dst")
            out = _out_map(draw, rng, reducer, count)
    # Only in float64 are there no chance ties, which maps may break either way; and
    # no product of sums overflows.
    if (is_mapped and reducer in ("max", "min")) or (
        reducer == "prod" and op in ("add", "sub", "dot")
    ):
        dtypes = ("float64",)
    first = draw(st.sampled_from(dtypes))
    types = [first, draw(st.sampled_from([first] * len(dtypes) + [*dtypes]))]
    shapes = draw(feature_shapes(op))
    return Problem(edges, reducer, op, targets, shapes, types, maps, *out).tamed()


def laid_out(x):
    """The same values, in any layout that the array can have."""
    choices = [np.copy, layouts.every_other_row, layouts.offset_by_an_element]
    if x.ndim > 1 and x.size:
        is_native = x.dtype.name != "bfloat16"  # It has no other byte order.
        choices += [
            f for f in layouts.ALL if is_native or f is not layouts.byte_swapped
        ]
    return st.sampled_from(choices).map(lambda layout: layout(x))
