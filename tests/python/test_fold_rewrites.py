"""Each rewrite of kernels/message/rewrite.h, against the plan without it."""

import importlib
import types

import numpy as np
import pytest

import edgefold as ef
from fold_problems import TABLE, Layer, with_degrees

without_rewrites = importlib.import_module("edgefold._ops.fold").without_rewrites

# Every case may read any of these, as attributes of its argument.
OPERANDS = {
    "u": ("src", (6,)),
    "u2": ("src", (6,)),
    "v": ("dst", (6,)),
    "e": ("edge", (6,)),
    "scale": ("edge", ()),
    "uh": ("src", (2, 4)),
    "vh": ("dst", (2, 4)),
    "values": ("src", (2, 4)),
    "us": ("src", (2, 1)),
    "vs": ("dst", (2, 1)),
    "es": ("edge", (2, 1)),
    "bias": ("shared", (6,)),
    "att": ("shared", (2, 4), 0.5),
    "w": ("shared", (6, 8), 0.4),
    "tall": ("shared", (18, 8), 0.25),
    "typed": (TABLE, (6, 8), 0.4),
}


def dot(a, b):
    return (a * b).sum(-1, keepdims=True)


def heads(x):
    return (x.e @ x.w).reshape(2, 4)


def towers(x):
    return x.concat([x.uh, x.vh, x.concat([x.e[None, :4]] * 2, 0)])


def gat(x):
    return (x.us + x.vs).leaky_relu(0.2)


CASES = {
    "on_nodes": {
        "a product": ("max", lambda x: (x.u @ x.w).tanh() * x.scale),
        "both ends": ("sum", lambda x: (x.u.exp() * (x.v * x.bias).tanh()).sin()),
        "two reads": ("none", lambda x: (x.u * x.u2).softmax() - x.e),
        "a scaled table": ("sum", lambda x: x.u @ (x.typed * 0.5 + x.w)),
        "a sliced table": ("max", lambda x: x.u[:3] @ x.typed[:3].tanh()),
        "a table of factors": ("mean", lambda x: x.e @ (x.typed[:, :6] @ x.w)),
        "a long sum": ("std", lambda x: (x.u + x.e + x.v + x.u2 + x.bias).tanh()),
    },
    "split_products": {
        "a concatenation": (
            "max",
            lambda x: (x.concat([x.v, x.u, x.e]) @ x.tall).tanh(),
        ),
        "with a difference": (
            "sum",
            lambda x: (x.concat([x.v, x.u - x.v, x.u2]) @ x.tall).tanh(),
        ),
        "a sum": ("mean", lambda x: ((x.u + x.v + x.bias) @ x.w).gelu()),
        "two products": ("max", lambda x: ((x.e @ x.w) @ x.tall[:8]).tanh()),
        "two products and a bias": (
            "max",
            lambda x: ((x.e @ x.w + x.w[0]) @ x.tall[:8]).tanh(),
        ),
        "one tower": ("max", lambda x: (towers(x)[1] @ x.tall[:12]).tanh()),
        "a slice of one part": ("min", lambda x: x.concat([x.e, x.u])[7:11] @ x.w[:4]),
        "a scaled row": ("min", lambda x: ((x.scale * x.u) @ x.w).tanh()),
    },
    "product_after_sum": {
        "a sum": ("sum", lambda x: (x.u * x.e).tanh() @ x.w),
        "a weighted mean": ("mean", lambda x: x.scale * (x.e @ x.w)),
        "a weight for each head": ("sum", lambda x: x.es.edge_softmax() * heads(x)),
        "one term of two": ("sum", lambda x: x.es * (x.uh + heads(x))),
        "negated": ("mean", lambda x: -(x.e @ x.w)),
        "typed": ("sum", lambda x: x.scale * (x.u @ x.typed)),
    },
    "product_across_dot": {
        "one head": ("none", lambda x: dot(x.vh.reshape(8), x.e @ x.w).tanh()),
        "two heads": ("max", lambda x: dot(heads(x), x.uh).tanh()),
        "one term of two": (
            "sum",
            lambda x: dot(x.vh, x.uh + heads(x)).edge_softmax() * x.values.sin(),
        ),
        "a shared vector": ("var", lambda x: dot(heads(x), x.att)),
    },
    "out_of_reductions": {
        **{
            f"a term of a {reducer}": (reducer, lambda x: x.u * x.e + x.v)
            for reducer in ("sum", "mean", "max", "min")
        },
        "a wider term": ("sum", lambda x: x.v + x.scale),
        "a narrower term": ("max", lambda x: x.uh + x.vs),
        "a factor of a sum": ("sum", lambda x: x.v * x.u * x.e),
        "a wider factor of a mean": ("mean", lambda x: x.scale * x.v),
    },
    "attention": {
        "dot": ("sum", lambda x: (dot(x.vh, x.uh) * 0.5).edge_softmax() * x.values),
        "dot with a bias": (
            "sum",
            lambda x: x.values * (dot(x.uh, x.vh) / 2 + x.es).edge_softmax(),
        ),
        "gat": ("sum", lambda x: gat(x).edge_softmax() * x.values),
        "gat with dropout": (
            "sum",
            lambda x: gat(x).edge_softmax().dropout(0.3, seed=4) * x.values,
        ),
        "gatv2": (
            "sum",
            lambda x: dot((x.uh + x.vh).leaky_relu(0.2), x.att).edge_softmax() * x.uh,
        ),
    },
}
# These resemble a rewrite's pattern, but it would be wrong for them.
NEAR_MISSES = {
    "a factor of a max": ("max", lambda x: x.v * x.u),
    "a factor of a product": ("prod", lambda x: x.v * x.u / 1.5),
    "a term of a product": ("prod", lambda x: (x.u + x.v) / 4),
    "a term of a variance": ("var", lambda x: x.u + x.v),
    "a subtracted term": ("max", lambda x: x.v - x.u),
    "a product under a max": ("max", lambda x: x.e @ x.w),
    "a weight for each feature": ("sum", lambda x: x.uh * heads(x)),
    "a scale for each feature": ("sum", lambda x: ((x.e * x.u) @ x.w).tanh()),
    "a dot over the heads": ("none", lambda x: (x.vh * heads(x)).sum(0, keepdims=True)),
    "a mean of a product": (
        "none",
        lambda x: (x.vh * heads(x)).mean(-1, keepdims=True),
    ),
    "a slice of two parts": ("max", lambda x: x.concat([x.e, x.u])[3:9] @ x.w),
    "a slice in steps": ("max", lambda x: x.concat([x.e, x.u, x.v])[::-3] @ x.w),
    "two products with heads": ("max", lambda x: (heads(x) + x.uh) @ x.tall[:4]),
    "stacked rows": ("max", lambda x: x.concat([x.u[None], x.v[None]], 0) @ x.w),
    "dropout before a product": ("sum", lambda x: x.u.dropout(0.5, seed=1) @ x.w),
    "a stopped gradient": ("sum", lambda x: (x.u + x.v).stop_gradient() * x.e @ x.w),
    "attention's mean": ("mean", lambda x: gat(x).edge_softmax() * x.values),
    "attention's own values": ("sum", lambda x: gat(x).edge_softmax() * x.vh),
    "attention with two sources": (
        "sum",
        lambda x: dot(x.uh, x.values).edge_softmax() * x.values,
    ),
    "attention with dropped scores": (
        "sum",
        lambda x: gat(x).dropout(0.3, seed=4).edge_softmax() * x.values,
    ),
    "attention with dropped messages": (
        "sum",
        lambda x: (gat(x).edge_softmax() * x.values).dropout(0.3, seed=4),
    ),
    "attention with a bias inside": (
        "sum",
        lambda x: (x.us + x.vs + x.es).leaky_relu(0.2).edge_softmax() * x.values,
    ),
}
EVERY_CASE = [(rewrite, name) for rewrite in CASES for name in CASES[rewrite]]


def reads(lib, arrays, types_of_edges):
    def read(kind, x):
        if kind == TABLE:
            return lib.edge(x, map=types_of_edges)
        return x if kind == "shared" else getattr(lib, kind)(x)

    pairs = zip(OPERANDS.items(), arrays, strict=True)
    found = {name: read(operand[0], x) for (name, operand), x in pairs}
    return types.SimpleNamespace(concat=lib.concat, **found)


def layer_of(name, reducer, message):
    def function(lib, g, *arrays):
        return lib.fold(reducer, g, message(reads(lib, arrays[:-1], arrays[-1])))

    return Layer(name, function, [*OPERANDS.values()], ("edge",))


@pytest.mark.parametrize(("rewrite", "name"), EVERY_CASE)
def test_the_rewrite_changes_the_plan(rewrite, name):
    reducer, message = CASES[rewrite][name]
    problem = layer_of(name, reducer, message).on("bipartite", "float32")

    def plan():
        return ef.explain(reducer, message(reads(ef, problem.arrays, *problem.maps)))

    rewritten = plan()
    with without_rewrites(rewrite):
        assert plan() != rewritten
    assert plan() == rewritten


@pytest.mark.parametrize(("rewrite", "name"), EVERY_CASE)
def test_the_rewrite_keeps_the_results(rewrite, name):
    """Each graph has destinations with no edges."""
    for graph, dtype in (
        ("bipartite", "float32"),
        ("padded", "float64"),
        ("hub", "float64"),
    ):
        problem = layer_of(name, *CASES[rewrite][name]).on(graph, dtype)
        problem.check(note=f"on {graph}")
        for left_out in [rewrite], CASES:
            with without_rewrites(*left_out):
                problem.check(note=f"on {graph} without {[*left_out]}")


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    layer_of(name, *NEAR_MISSES[name]).on("bipartite").check()


@pytest.mark.parametrize(("rewrite", "name"), EVERY_CASE)
def test_an_empty_row_is_zero_whatever_the_arrays_hold(rewrite, name):
    reducer, message = CASES[rewrite][name]
    problem = layer_of(name, reducer, message).on("padded")
    for value in (np.nan, np.inf):
        for x in problem.arrays:
            x[...] = value
        (out,) = problem(*problem.arrays)
        rows = ~problem.edges.mask if reducer == "none" else 0
        assert not out[rows].any()


@pytest.mark.parametrize("name", CASES["out_of_reductions"])
def test_no_gradient_flows_through_an_empty_row(name):
    problem = layer_of(name, *CASES["out_of_reductions"][name]).on("bipartite")
    expected = problem.expected
    for kind, x in zip(problem.kinds, problem.arrays):
        if kind == "dst":
            x[[0, 3, 6]] = np.nan
    problem.check(expected=expected)


DIFFERENCES = {
    "alone": lambda lib, u, v, s, w: u - v,
    "a product": lambda lib, u, v, s, w: (u - v) @ w,
    "reversed": lambda lib, u, v, s, w: (v - u) @ w,
    "negated": lambda lib, u, v, s, w: (u + -v) @ w,
    "negated first": lambda lib, u, v, s, w: (-v + u) @ w,
    "times -1": lambda lib, u, v, s, w: (u + -1 * v) @ w,
    "from 0": lambda lib, u, v, s, w: (u + (0 - v)) @ w,
    "over -1": lambda lib, u, v, s, w: u + v / -1,
    "doubled": lambda lib, u, v, s, w: 2 * v + -u * 2,
    "scaled": lambda lib, u, v, s, w: (s * (u - v)) @ w,
    "shifted": lambda lib, u, v, s, w: (u - v + w[0]) @ w,
    "reshaped": lambda lib, u, v, s, w: (u[None] - v[None]) @ w,
    "joined": lambda lib, u, v, s, w: lib.concat([u[:2] - v[:2], s[None]]) @ w,
    "in a dot product": lambda lib, u, v, s, w: (((u - v) @ w) * w[1]).sum(-1),
}


@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "none"])
@pytest.mark.parametrize("name", DIFFERENCES)
def test_a_difference_of_coordinates_far_from_zero_stays_accurate(name, reducer):
    """Taken apart, it would be wrong by 1e-3, some thirty times the tolerance."""

    def function(lib, g, p, s, w):
        message = DIFFERENCES[name](lib, lib.src(p), lib.dst(p), lib.edge(s), w)
        return lib.fold(reducer, g, message)

    operands = [("src", (3,), 0.25), ("edge", ()), ("shared", (3, 3))]
    problem = Layer(name, function, operands).on(
        with_degrees([3, 0, 5, 2, 3], 5), "float32"
    )
    problem.arrays[0] += 1e4
    problem.check()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("rewrite", "name"), EVERY_CASE)
def test_half_types_are_rounded_once(rewrite, name, dtype):
    problem = layer_of(name, *CASES[rewrite][name]).on("shuffled", dtype)
    problem.check({"values": problem(*problem.arrays)})
