"""What Messages, `fold`, `ef.vjp` and `ef.explain` take and return."""

import operator

import numpy as np
import pytest
import torch

import edgefold as ef
import graphs
from fold_layers import LAYERS
from fold_problems import Layer
from support import DTYPES, assert_equal, assert_same_bits, raises, to_numpy, to_torch

GRAPH = ef.Graph.from_edges([0, 1, 1], [1, 0, 1], 2)
X, W = np.array([[2.0, 1.0], [3.0, 4.0]]), np.array([5.0, 7.0, 11.0])
ARRAY_TYPES = {"numpy": np.asarray, "torch": to_torch, "array": ef.asarray}


def test_worked_example():
    message = ef.src(X) * ef.edge(W) + 1
    assert isinstance(message, ef.Message) and message.shape == (2,)
    assert_equal(ef.fold("sum", GRAPH, message), [[22, 29], [45, 51]])
    assert_equal(ef.fold("std", GRAPH, message), [[0, 0], [11.5, 19.5]])


def test_tuples():
    a, b = ef.src(X), ef.edge(W)
    for reducer, message, pairs in [
        (("sum", "max"), a, [("sum", a), ("max", a)]),
        ("min", (a, b), [("min", a), ("min", b)]),
        (("none", "var"), (a, b), [("none", a), ("var", b)]),
        (("sum",), a, [("sum", a)]),
        ("sum", (b,), [("sum", b)]),
        (("sum", "sum"), (a, a), [("sum", a), ("sum", a)]),
    ]:
        results = ef.fold(reducer, GRAPH, message)
        assert type(results) is tuple
        assert_same_bits(results, [ef.fold(r, GRAPH, m) for r, m in pairs])


def test_results_have_memory_of_their_own():
    m = ef.edge(W)
    first, second = ef.fold("none", GRAPH, (m, m))
    assert not np.shares_memory(first, second) and not np.shares_memory(first, W)
    assert first.flags.c_contiguous and first.ctypes.data % 64 == 0


def test_a_message_is_tied_to_no_graph_and_is_read_at_the_fold():
    x = X.copy()
    message = ef.src(x) * x[0]
    other = ef.Graph.from_edges([1], [2], (2, 3))
    assert_equal(ef.fold("sum", GRAPH, message), [[6, 4], [10, 5]])
    x *= 2
    assert_equal(ef.fold("sum", other, message), [[0, 0], [0, 0], [24, 16]])


@pytest.mark.parametrize(
    "build",
    [
        lambda m: m.sum(),
        lambda m: m.sum(keepdims=True),
        lambda m: m.sum(0),
        lambda m: m.sum(axis=-2, keepdims=True),
        lambda m: m.sum((0, 2)),
        lambda m: m.mean(),
        lambda m: m.mean(axis=1),
        lambda m: m.reshape(-1),
        lambda m: m.reshape(4, 6),
        lambda m: m.reshape((6, -1, 1)),
        lambda m: m[1],
        lambda m: m[np.int64(-1), 2, 0],
        lambda m: m[..., 1],
        lambda m: m[None, :, None, 1:, ..., None],
        lambda m: m[::-1, -2::-2, 3:0:-2],
        lambda m: m[:, -99:99, 1::99],
        lambda m: m[()],
        lambda m: m[0, 0, 0][None],
        lambda m: m[0, 0, 0] * np.arange(3.0),
        lambda m: m[:, :1] * np.arange(3.0)[:, None],
        lambda m: m @ np.arange(8.0).reshape(4, 2),
    ],
)
def test_a_message_acts_as_one_edges_array(build):
    x = np.arange(72.0).reshape(3, 2, 3, 4)
    expected = np.stack([build(row) for row in x])
    message = build(ef.edge(x))
    assert message.shape == expected.shape[1:]
    out = ef.fold("none", GRAPH, message)
    assert (out.shape, out.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(out, expected, 1e-15)


@pytest.mark.parametrize("array", ARRAY_TYPES.values(), ids=ARRAY_TYPES)
@pytest.mark.parametrize(
    "op", [operator.add, operator.sub, operator.mul, operator.truediv, operator.lt]
)
def test_an_array_or_a_number_on_either_side(op, array):
    shared, rows, m = np.array([2.0, 4.0]), X[[0, 1, 1]], ef.src(array(X))
    for operand, values in (
        (array(shared), shared),
        (2, 2),
        (0.5, 0.5),
        (np.float64(4), 4),
    ):
        for message, expected in (
            (op(m, operand), op(rows, values)),
            (op(operand, m), op(values, rows)),
        ):
            assert isinstance(message, ef.Message)
            out = ef.fold("none", GRAPH, message * 1)
            assert type(out) is type(array(X))
            assert_equal(out, expected)


@pytest.mark.parametrize("second", DTYPES)
@pytest.mark.parametrize("first", DTYPES)
def test_types_are_promoted_and_each_gradient_has_its_inputs(first, second):
    def function(x, shared):
        return ef.fold("sum", GRAPH, ef.src(x) * shared + 0.5)

    out, pullback = ef.vjp(function, X.astype(first), X[0].astype(second))
    wider = "float64" if "float64" in (first, second) else "float32"
    dtype = first if first == second else wider
    expected = [[6.5, 4.5], [11, 6]], [[2, 1], [4, 2]], [8, 9]
    assert_same_bits(
        [out, *pullback(np.ones_like(out))],
        [*map(np.array, expected, (dtype, first, second))],
    )


@pytest.mark.parametrize(
    "convert", [list, np.int32, np.uint8, torch.tensor], ids=lambda f: f.__name__
)
@pytest.mark.parametrize("array", ARRAY_TYPES.values(), ids=ARRAY_TYPES)
def test_a_map_may_be_a_list_or_any_integer_array(array, convert):
    w = array(W)
    message = ef.src(w, convert([2, 0])) * ef.edge(w, map=convert([1, 1, 0]))
    assert_equal(ef.fold("none", GRAPH, message), [77, 35, 25])


def test_a_map_that_changes_between_folds():
    ids = np.array([0, 0, 0])
    message = ef.src(X) @ ef.edge(np.stack([np.eye(2), 2 * np.eye(2)]), map=ids)
    assert_equal(ef.fold("sum", GRAPH, message), [[3, 4], [5, 5]])
    ids[2] = 1
    assert_equal(ef.fold("sum", GRAPH, message), [[3, 4], [8, 9]])


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f8"),
    ],
    ids=["fortran", "spaced rows", "spaced features", "reversed", "big-endian"],
)
@pytest.mark.parametrize("name", LAYERS)
def test_layouts(name, arrange):
    problem = LAYERS[name].on("bipartite")
    values, pullback = ef.vjp(problem, *map(arrange, problem.arrays))
    gradients = pullback(tuple(map(arrange, problem.heads)))
    problem.check({"values": values, "gradients": gradients})


def test_a_reversed_graph():
    edges = graphs.small()
    x, y, w = (np.sin(np.arange(n * 3.0)).reshape(n, 3) for n in (7, 9, 17))

    def results(graph):
        out, pullback = ef.vjp(
            lambda x, y, w: ef.fold(
                "max", graph, (ef.src(x) * ef.edge(w) - ef.dst(y)).sin()
            ),
            *(x, y, w),
        )
        return out, *pullback(y)

    turned = ef.Graph.from_edges(edges.dst, edges.src, (7, 9))
    for a, b in zip(results(edges.graph.reverse()), results(turned), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-14)


@pytest.mark.parametrize("size", [(129, 130), (300, 2)], ids=str)
def test_large_matrices_on_the_edges(size):
    def function(lib, g, x, e, w):
        return lib.fold("max", g, ((lib.src(x) * lib.edge(e)).sin() @ w).tanh())

    operands = [("src", size[:1]), ("edge", size[:1]), ("shared", size, 0.1)]
    Layer("large", function, operands).on("bipartite").check()


def test_very_wide_messages():
    def function(lib, g, x, y):
        m = lib.src(x) * lib.dst(y)
        return lib.fold(("sum", "max"), g, m.softmax() * m.sum())

    Layer("wide", function, [("src", (20_001,)), ("dst", (20_001,))]).on(
        "sorted"
    ).check()


@pytest.mark.parametrize("array", [np.asarray, ef.asarray], ids=["numpy", "array"])
@pytest.mark.parametrize("name", LAYERS)
def test_vjp(name, array):
    problem = LAYERS[name].on("padded")
    values, pullback = ef.vjp(problem, *map(array, problem.arrays))
    for _ in range(2):
        gradients = pullback(tuple(map(array, problem.heads)))
        assert type(values) is type(gradients) is tuple
        assert {type(x) for x in (*values, *gradients)} == {type(array(X))}
        problem.check({"values": values, "gradients": gradients})


def test_vjp_gives_a_gradient_for_each_positional_floating_array():
    def function(reducer, x, ids, unused, y, shared, *, w):
        return ef.fold(
            reducer, GRAPH, (ef.src(x, ids) - ef.dst(y)) * shared * ef.edge(w)
        )

    out, pullback = ef.vjp(function, "sum", X, np.array([0, 1]), W, X, X[0], w=W)
    assert_equal(out, [[14, 21], [-10, -15]])
    expected = [[10, 5], [36, 18]], [0, 0, 0], [[-14, -7], [-32, -16]], [2, 6]
    assert_same_bits(pullback(np.ones((2, 2))), [np.array(x, float) for x in expected])


def test_vjp_says_why_an_argument_has_no_methods():
    with raises(AttributeError, "'T'", "only edgefold's ops"):
        ef.vjp(lambda w: ef.fold("sum", GRAPH, ef.src(X) @ w.T), X)


def test_the_pullback_of_a_tuple_takes_a_tuple_of_its_shapes():
    _, pullback = ef.vjp(lambda w: ef.fold(("sum", "none"), GRAPH, ef.edge(w)), W)
    assert_equal(pullback((X[0], W))[0], [6, 9, 12])
    for heads in X[0], (X[0],), (X[0], W, W), (W, X[0]), (X, W):
        with raises((TypeError, ValueError)):
            pullback(heads)


@pytest.mark.parametrize("name", LAYERS)
def test_explain_needs_no_graph(name, framework):
    class Explaining:
        src, dst, edge, where, concat = ef.src, ef.dst, ef.edge, ef.where, ef.concat

        def fold(reducer, graph, message):
            return ef.explain(reducer, message)

    def explain(graph):
        problem = LAYERS[name].on(graph)
        arrays = problem.tensors() if framework == "torch" else problem.arrays
        return problem.layer.function(Explaining, None, *arrays, *problem.maps)

    text = explain("bipartite")
    assert isinstance(text, str) and text.strip()
    assert explain("hub") == text


def test_the_released_ops_and_their_folds_agree(framework):
    x, w = (to_torch(a) if framework == "torch" else a for a in (X, W))
    for reducer in ("sum", "mean", "max", "min", "prod", "none"):
        expected = ef.binary_reduce(reducer, "mul", GRAPH, "src", "edge", x, w)
        out = ef.fold(reducer, GRAPH, ef.src(x) * ef.edge(w))
        assert_same_bits([to_numpy(out)], [expected], reducer)
