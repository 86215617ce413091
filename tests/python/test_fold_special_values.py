"""NaN, infinities and empty things in a fold: where they must pass, and where not."""

import numpy as np
import pytest
import torch

import edgefold as ef
import padded
from fold_layers import LAYERS
from fold_problems import (
    GRAPHS,
    REDUCERS,
    TABLE,
    Layer,
    build,
    edge_list,
    with_degrees,
)
from support import DTYPES, assert_equal, epsilon

each_type = pytest.mark.parametrize("dtype", ["float32", "float64"])
NOT_FINITE = [np.nan, np.inf, -np.inf]
ROWS = [("src", (3,)), ("edge", (3,))]


def spoiled(problem, index, where, value):
    """Overwrites part of an array, after the reference has run on the clean one."""
    expected = problem.derivatives(problem.dense, "float64", order=3)
    problem.arrays[index][where] = value
    return expected


# Each is given the Message m and a guard, which is the identity for edgefold. For the
# reference it replaces the values that are not chosen, which PyTorch would let through.
BRANCHES = {
    "sqrt": lambda m, guard: guard(m).sqrt(),
    "log": lambda m, guard: guard(m).log() * m,
    "power": lambda m, guard: guard(m) ** 1.5,
    "division by zero": lambda m, guard: m.sin() / guard(m.relu()),
    "overflow": lambda m, guard: (-1e4 * guard(m.minimum(0.001))).exp() * m,
    "nested": lambda m, guard: (guard(m).log().tanh() * guard(m).sqrt()).gelu(),
}
ARGUMENTS = {
    "on the edges": lambda lib, x, e: lib.src(x) * lib.edge(e),
    "on the nodes": lambda lib, x, e: lib.src(x),
}


@pytest.mark.parametrize("reducer", ["sum", "max", "none"])
@pytest.mark.parametrize("argument", ARGUMENTS)
@pytest.mark.parametrize("branch", BRANCHES)
def test_where_guards_a_function_outside_its_domain(branch, argument, reducer):
    def function(lib, g, x, e):
        m = ARGUMENTS[argument](lib, x, e)
        guard = (lambda m: m) if lib is ef else (lambda y: lib.where(m > 0, y, 1))
        risky, safe = BRANCHES[branch](m, guard), m.cos()
        both = lib.where(m > 0, risky, safe) + lib.where(~(m > 0), safe, risky)
        return lib.fold(reducer, g, both * lib.edge(e))

    problem = Layer(branch, function, ROWS).on("bipartite")
    expected = problem.derivatives(problem.dense, order=3)
    problem.check(problem.derivatives(order=3), expected)
    problem.check(problem.forward_mode(), expected)


UNCHOSEN = {
    "alone": lambda lib, bad, x, w: bad,
    "times a source": lambda lib, bad, x, w: (bad * lib.src(x)).sin(),
    "as a divisor": lambda lib, bad, x, w: lib.src(x) / bad,
    "times a shared row": lambda lib, bad, x, w: bad.tanh() * w[0],
    "times a matrix": lambda lib, bad, x, w: (bad @ w).silu(),
    "in a softmax": lambda lib, bad, x, w: (bad + lib.src(x)).softmax(),
    "in a dot product": lambda lib, bad, x, w: (bad * lib.src(x)).sum().exp(),
}


@pytest.mark.parametrize("value", NOT_FINITE)
@pytest.mark.parametrize("target", ["edge", "src"])
@pytest.mark.parametrize("branch", UNCHOSEN)
def test_where_passes_nothing_from_the_data_that_it_does_not_choose(
    branch, target, value
):
    def function(lib, g, flags, data, x, w):
        read = getattr(lib, target)
        risky = UNCHOSEN[branch](lib, read(data), x, w)
        return lib.fold("sum", g, lib.where(read(flags) > 0, risky, lib.src(x) ** 3))

    operands = [(target, ()), (target, (3,)), ("src", (3,)), ("shared", (3, 3), 0.5)]
    problem = Layer(branch, function, operands).on("shuffled")
    expected = spoiled(problem, 1, problem.arrays[0] < 0, value)
    problem.check(problem.derivatives(order=3), expected)
    problem.check(problem.forward_mode(), expected)


def test_a_mask_as_a_factor_is_a_plain_zero():
    graph, m = ef.Graph.from_edges([0], [0], 1), ef.edge(np.array([np.inf]))
    factor, choice = ef.fold("sum", graph, (m * (m < 0), ef.where(m < 0, m, 0)))
    assert_equal([factor, choice], [[np.nan], [0]])


def test_a_comparison_does_not_depend_on_the_other_messages():
    graph, m = ef.Graph.from_edges([0], [0], 1), ef.edge(np.float32([0.1]))
    masks = (m == 0.1, m > 0.1)
    assert_equal(ef.fold("none", graph, masks), [[1], [0]])
    assert_equal(ef.fold("none", graph, (*masks, ef.edge(np.ones(1))))[:2], [[1], [0]])


PRODUCTS = {
    "weights first": lambda weights, v: weights * v,
    "weights last": lambda weights, v: v * weights,
    "three factors": lambda weights, v: v * weights * v,
    "scaled": lambda weights, v: (2 * weights) * v,
    "reshaped": lambda weights, v: weights.reshape(2)[:, None] * v,
    "dropped": lambda weights, v: weights.dropout(0.3, seed=1) * v,
    "of a function": lambda weights, v: weights * v.tanh(),
    "squared": lambda weights, v: weights**2 * v,
    "added": lambda weights, v: (weights + weights) * v,
    "clipped": lambda weights, v: weights.clip(0, 0.6) * v,
}


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("target", ["src", "dst", "edge"])
@pytest.mark.parametrize("product", PRODUCTS)
def test_a_row_of_minus_infinite_scores_gives_zero(product, target, value):
    def function(lib, g, scores, v):
        weights = lib.edge(scores).edge_softmax()
        message = PRODUCTS[product](weights, getattr(lib, target)(v))
        return lib.fold(("sum", "mean", "none"), g, message)

    # Destination 1 alone reads sources 4 and 5.
    edges = edge_list([0, 4, 1, 2, 5, 3, 0, 4], [0, 1, 0, 3, 1, 3, 3, 1], (6, 4))
    problem = Layer(product, function, [("edge", (2, 1)), (target, (2, 3))]).on(edges)
    problem.arrays[0][edges.dst == 1] = -np.inf
    problem.arrays[0][3, 0] = -np.inf
    rows = {"src": [4, 5], "dst": [1], "edge": edges.dst == 1}[target]
    expected = spoiled(problem, 1, rows, value)
    assert not expected["values"][0][1].any()
    problem.check(expected=expected)


@each_type
def test_edge_softmax_of_extreme_scores(dtype, simd_target):
    top = np.finfo(dtype).max
    rows = [
        [top, top],
        [-top, -top],
        [top, -top],
        [np.nan, 0],
        [np.inf, 0],
        [-np.inf, 0],
    ]
    scores = np.stack([np.ravel(rows), np.zeros(12)], 1).astype(dtype)
    graph = ef.Graph.from_edges([0] * 12, np.arange(12) // 2, 6)
    weights = ef.fold("none", graph, ef.edge(scores).edge_softmax())
    assert_equal(weights[:, 0], [0.5, 0.5, 0.5, 0.5, 1, 0, *[np.nan] * 4, 0, 1])
    assert_equal(weights[:, 1], [0.5] * 12)


@each_type
@pytest.mark.parametrize("degree", [3, 2100])
def test_reducers_of_nan_and_infinity(degree, dtype, simd_target):
    graph = ef.Graph.from_edges([0] * degree, [0] * degree, 1)
    x = np.ones((degree, 5), dtype)
    x[0, 0] = x[1, 1] = x[-1, 2] = np.nan
    x[:, 3], x[1, 4] = -np.inf, np.inf
    for reducer, out in zip(REDUCERS, ef.fold(REDUCERS[:-1], graph, ef.edge(x) * 1)):
        with np.errstate(invalid="ignore"):
            expected = getattr(np, reducer)(x, axis=0)
        # The contract leaves open the variance of a constant infinity.
        columns = [0, 1, 2, 4] if reducer in ("var", "std") else slice(None)
        assert_equal(out[0, columns], expected[columns], reducer)


@pytest.mark.parametrize("graph", ["bipartite", "hub"])
@pytest.mark.parametrize("reducer", ["max", "min"])
def test_a_tie_goes_to_the_lowest_source_and_then_the_lowest_edge(reducer, graph):
    def function(lib, g, x, e):
        return lib.fold(reducer, g, (lib.src(x) * lib.edge(e)).tanh())

    problem = Layer(reducer, function, ROWS).on(graph)
    problem.arrays = [*map(np.sign, problem.arrays)]
    problem.check()


def test_a_product_with_zeros_has_exact_derivatives():
    def function(lib, g, x, e):
        return lib.fold("prod", g, lib.src(x) * lib.edge(e).sin())

    problem = Layer("prod", function, ROWS).on("bipartite")
    row = np.flatnonzero(problem.edges.dst == 1)
    for column in range(3):  # One zero, two and three.
        problem.arrays[1][row[: column + 1], column] = 0
    problem.check()


@pytest.mark.parametrize("graph", ["shuffled", "hub"])
@pytest.mark.parametrize("target", ["edge", "src"])
@pytest.mark.parametrize(
    ("dtype", "offset"), [("float32", 2.0**14), ("float64", 2.0**43)]
)
def test_var_and_std_far_from_zero(dtype, offset, target, graph, simd_target):
    def function(lib, g, x):
        return lib.fold(("var", "std"), g, getattr(lib, target)(x))

    problem = Layer("spread", function, [(target, (5,))]).on(graph, dtype)
    (x,) = problem.arrays
    x[...] = (x + offset) - offset  # So that adding the offset rounds nothing.
    expected = problem.expected
    x += offset
    problem.check(expected=expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("reducer", ["var", "std"])
def test_var_and_std_of_constant_and_empty_rows(reducer, dtype, simd_target):
    edges = with_degrees([0, 1, 3, 7, 100, 2100, 0], 3)
    constants = np.random.default_rng(0).normal(size=(7, 6)) * [0, 1e-3, 0.1, 1, 7, 1e4]
    for read, x in (ef.edge, constants[edges.dst]), (ef.dst, constants):
        out, pullback = ef.vjp(
            lambda x, read=read: ef.fold(reducer, edges.plain, read(x)), x.astype(dtype)
        )
        assert_equal(out, np.zeros((7, 6)))
        assert_equal(pullback(np.ones_like(out))[0], np.zeros(x.shape))


def test_std_of_a_constant_row_has_a_finite_second_derivative():
    x = torch.full((3,), 0.1, dtype=torch.float64)
    graph = ef.Graph.from_edges([0, 0, 0], [0, 0, 0], 2)
    hessian = torch.func.hessian(lambda x: ef.fold("std", graph, ef.edge(x)).sum())
    assert_equal(hessian(x), np.zeros((3, 3)))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_types_compute_in_float32_and_round_once(dtype):
    graph = ef.Graph.from_edges([0] * 3000, [0] * 3000, 1)
    m = ef.src(np.array([300], dtype))
    tiny = epsilon(dtype) / 8
    assert_equal(ef.fold("mean", graph, m * m / m), [300])
    assert_equal(ef.fold("max", graph, (m / 300 + tiny) - 1), [tiny])
    assert_equal(ef.fold("sum", graph, m / 300), np.array([3000]).astype(dtype))


@pytest.mark.parametrize("reducer", REDUCERS)
def test_nothing_leaks_from_nodes_without_edges(reducer):
    def function(lib, g, x, y):
        return lib.fold(reducer, g, lib.src(x).sin() * lib.dst(y).exp() + lib.dst(y))

    edges = edge_list([0, 2, 2, 3], [1, 1, 3, 3], (5, 4))
    problem = Layer(reducer, function, [("src", (3,)), ("dst", (3,))]).on(edges)
    expected = spoiled(problem, 0, [1, 4], np.nan)
    problem.arrays[1][[0, 2]] = [NOT_FINITE]
    problem.check(expected=expected)


NO_EDGES = {
    "no edges": edge_list([], [], (4, 3)),
    "no sources": edge_list([], [], (0, 3)),
    "no destinations": edge_list([], [], (4, 0)),
    "no nodes": edge_list([], [], (0, 0)),
    "only padding": padded.only_padding((4, 3)),
    "only padding and no nodes": padded.only_padding((0, 0)),
}


@pytest.mark.parametrize("graph", NO_EDGES)
@pytest.mark.parametrize("name", LAYERS)
def test_graphs_without_edges(name, graph):
    LAYERS[name].on(NO_EDGES[graph]).check()


EMPTY_SHAPES = {
    "no features": (lambda lib, x, e: (lib.src(x) * lib.edge(e)).tanh(), (0,), (1,)),
    "no heads": (
        lambda lib, x, e: lib.edge(e).edge_softmax() * lib.src(x),
        (0, 3),
        (0, 1),
    ),
    "a sum of none": (lambda lib, x, e: lib.src(x).sum(-1) + lib.edge(e), (2, 0), (2,)),
    "a softmax of none": (
        lambda lib, x, e: (lib.src(x) + lib.edge(e)).softmax(),
        (2, 0),
        (),
    ),
    "an empty slice": (lambda lib, x, e: (lib.src(x) * lib.edge(e))[2:1], (3,), (3,)),
    "an empty part": (
        lambda lib, x, e: lib.concat([lib.src(x), lib.edge(e)]),
        (0,),
        (2,),
    ),
    "a product over none": (
        lambda lib, x, e: lib.src(x) @ lib.edge(e) + 1,
        (0,),
        (0, 2),
    ),
    "a product into none": (lambda lib, x, e: lib.src(x) @ lib.edge(e), (2,), (2, 0)),
    "dropout": (lambda lib, x, e: (lib.src(x) + lib.edge(e)).dropout(0.5, 1), (0,), ()),
}


@pytest.mark.parametrize("name", EMPTY_SHAPES)
def test_shapes_with_no_elements(name):
    message, *shapes = EMPTY_SHAPES[name]

    def function(lib, g, x, e):
        return lib.fold(REDUCERS, g, message(lib, x, e))

    Layer(name, function, [*zip(("src", "edge"), shapes)]).on("bipartite").check()


@pytest.mark.parametrize("kind", ["shared", TABLE])
@pytest.mark.parametrize("size", [(0, 3), (3, 0)])
def test_matrices_with_no_elements(size, kind):
    def function(lib, g, e, w, types):
        return lib.fold(
            ("sum", "max"),
            g,
            lib.edge(e) @ (w if kind == "shared" else lib.edge(w, types)),
        )

    operands = [("edge", size[:1]), (kind, size)]
    Layer("empty", function, operands, ("edge",)).on("bipartite").check()


def test_a_nan_reaches_only_the_destinations_that_read_it():
    edges = GRAPHS["shuffled"]
    x, w = np.ones((11, 3)), np.ones((3, 2))
    x[4, 1] = np.nan
    expected = np.isin(np.arange(11), edges.dst[edges.src == 4])
    assert 0 < expected.sum() < 9
    for out in ef.fold(REDUCERS[:-1], build(edges), (ef.src(x) @ w).tanh()):
        assert_equal(np.isnan(out), np.stack([expected] * 2, 1))
