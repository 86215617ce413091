"""Mistakes in Messages and in calls of `fold`."""

import operator
import time

import numpy as np
import pytest
import torch

import edgefold as ef
import graphs
from support import assert_equal, raises

GRAPH = graphs.small().graph  # 9 sources, 7 destinations and 17 edges.
BINARY = [
    *(operator.add, operator.sub, operator.mul, operator.truediv),
    *(operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge),
    lambda a, b: a.maximum(b),
    lambda a, b: a.minimum(b),
    lambda a, b: ef.where(a > 0, a, b),
]


def src(*shape):
    return ef.src(np.ones((9, *shape)))


def edge(*shape):
    return ef.edge(np.ones((17, *shape)))


@pytest.mark.parametrize(
    "shapes", [((3,), (4,)), ((8, 8), (8,)), ((2, 3), (1,))], ids=str
)
def test_messages_that_do_not_broadcast(shapes):
    a, b = src(*shapes[0]), edge(*shapes[1])
    for op in BINARY:
        for pair in (a, b), (b, a):
            with raises(ValueError, *shapes):
                op(*pair)
    with raises(ValueError, *shapes):
        (a > 0) & (b > 0)


def test_a_shared_array_that_does_not_broadcast():
    for op in BINARY:
        with raises(ValueError, (2, 3), (2,)):
            op(src(2, 3), np.ones(2))


@pytest.mark.parametrize(
    "shapes", [((3,), (17, 3)), ((), (17, 1)), ((2, 3), (1, 2, 3))]
)
def test_a_shared_array_with_too_many_axes_suggests_ef_edge(shapes):
    for op in BINARY:
        with raises(ValueError, "ef.edge", *shapes):
            op(src(*shapes[0]), np.ones(shapes[1]))


@pytest.mark.parametrize(
    "shapes", [((3,), (4, 2)), ((3,), (3,)), ((3,), (5, 3, 2)), ((), (1, 2))]
)
def test_products_that_do_not_fit(shapes):
    for w in np.ones(shapes[1]), edge(*shapes[1]):
        with raises(ValueError, *shapes):
            src(*shapes[0]) @ w


def test_concatenations_that_do_not_fit():
    for shapes in ((2, 3), (4, 3)), ((2, 3), (3,)):
        with raises(ValueError, *shapes):
            ef.concat([src(*shapes[0]), edge(*shapes[1])])
    with raises((TypeError, ValueError), "Message"):
        ef.concat([])
    for messages, axis in ([src(), src()], -1), ([src(3), src(3)], 1):
        with raises(ValueError):
            ef.concat(messages, axis)


def test_bad_axes_and_shapes():
    m = src(2, 3)
    for method in m.sum, m.mean, m.softmax:
        for axis in 2, -3:
            with raises(ValueError, axis, (2, 3)):
                method(axis)
    with raises(ValueError, (2, 3), (4, 2)):
        m.reshape(4, 2)
    for shape in (-1, -1), (4, -1), (-2, -3), (9, 6):
        with raises(ValueError):
            m.reshape(*shape)


def test_bad_indices():
    m = src(2, 3)
    for index in 2, -3, (0, 3), (0, 0, 0), (..., ...):
        with raises(IndexError):
            m[index]
    with raises(ValueError):
        m[::0]
    for index in [0, 1], np.array([0, 1]), 0.5, "a", m > 0, True:
        with raises((TypeError, IndexError)):
            m[index]


def test_a_message_has_no_truth_value():
    m = src(3)
    for message in m, m > 0, m.sum() == m.sum():
        with raises(TypeError):
            bool(message)
    with raises(TypeError):
        _ = 0 < m < 1


@pytest.mark.parametrize(
    "mistake",
    [
        lambda m: m + "1",
        lambda m: m * None,
        lambda m: m * 1j,
        lambda m: m**m,
        lambda m: m ** np.ones(3),
        lambda m: m & m,
        lambda m: (m > 0) | m,
        lambda m: ~m,
        lambda m: ef.where(m, m, m),
        lambda m: m.leaky_relu(m),
        lambda m: m.elu("1"),
        lambda m: ef.src(m),
    ],
)
def test_operands_of_the_wrong_kind(mistake):
    with raises(TypeError):
        mistake(src(3))


def test_arrays_that_are_not_floating_point():
    for call in (
        lambda: ef.src(np.ones(9, np.int64)),
        lambda: ef.edge(np.ones(17, np.complex64)),
        lambda: src(3) * np.ones(3, np.int32),
    ):
        with raises(TypeError, "float32"):
            ef.fold("sum", GRAPH, call())


def test_an_array_without_rows():
    with raises(ValueError):
        ef.src(np.array(1.0))


def test_mixed_frameworks():
    m, tensor = src(3), torch.ones(9, 3)
    for call in (
        lambda: m + ef.src(tensor),
        lambda: m * tensor[0],
        lambda: m @ tensor[:3],
        lambda: ef.src(tensor) * np.ones(3),
        lambda: (m, ef.src(tensor)),
    ):
        with raises(TypeError, "NumPy", "PyTorch"):
            ef.fold("sum", GRAPH, call())


@pytest.mark.parametrize(("read", "rows"), [(ef.src, 9), (ef.dst, 7), (ef.edge, 17)])
def test_wrong_numbers_of_rows(read, rows):
    for wrong in 0, 1, rows - 1, rows + 1:
        for message in (
            read(np.ones((wrong, 3))),
            src(3) * read(np.ones((wrong, 3))).exp(),
        ):
            with raises(ValueError, rows, wrong):
                ef.fold("sum", GRAPH, message)


def test_one_array_must_fit_both_ends():
    x = np.ones((9, 3))
    with raises(ValueError, 7, 9):
        ef.fold("sum", GRAPH, ef.src(x) - ef.dst(x))


@pytest.mark.parametrize(("read", "count"), [(ef.src, 9), (ef.dst, 7), (ef.edge, 17)])
@pytest.mark.parametrize(
    "use", [lambda m: m.exp(), lambda m: src(3) @ m], ids=["exp", "matrix"]
)
def test_bad_maps(read, count, use):
    def fold(ids):
        return ef.fold("sum", GRAPH, use(read(np.ones((4, 3, 2)), map=ids)))

    good = np.zeros(count, np.int64)
    for wrong in 4, -1, 2**40:
        with raises(ValueError, "map", wrong):
            fold(np.where(np.arange(count) == 2, wrong, good))
    with raises(ValueError, "map", count, count - 1):
        fold(good[1:])
    with raises(ValueError, "map"):
        fold(good[:, None])
    with raises(TypeError, "map"):
        fold(good.astype(float))
    assert fold(good).shape[0] == 7


def test_bad_reducers_and_tuples():
    m = src(3)
    for reducer in "median", "Sum", ("sum", "median"):
        with raises(ValueError, "reducer", "std"):
            ef.fold(reducer, GRAPH, m)
        with raises(ValueError, "reducer", "std"):
            ef.explain(reducer, m)
    with raises(ValueError, 2, 3):
        ef.fold(("sum", "max"), GRAPH, (m, m, m))
    with raises(ValueError, 1, 2):
        ef.fold(("sum",), GRAPH, (m, m))
    for reducer in None, sum, ("sum", 1):
        with raises((TypeError, ValueError), "reducer"):
            ef.fold(reducer, GRAPH, m)
    for message in np.ones((17, 3)), 1.0, None, (m, np.ones(17)), ((m,),):
        with raises(TypeError, "Message"):
            ef.fold("sum", GRAPH, message)
    for graph in None, np.zeros((2, 17), int), m:
        with raises(TypeError, "Graph"):
            ef.fold("sum", graph, m)


def chain(m, length):
    for _ in range(length):
        m = m.sin()
    return m


@pytest.mark.parametrize("length", [1001, 100_000])
def test_too_many_operations(length):
    m = chain(edge(), length)
    start = time.process_time()
    for call in lambda: ef.fold("sum", GRAPH, m), lambda: ef.explain("sum", m):
        with pytest.raises(ValueError, match="1,?000"):
            call()
    assert time.process_time() - start < 2
    assert len(repr(m)) < 1000


def test_the_limit_counts_every_message_of_a_tuple():
    with pytest.raises(ValueError, match="1,?000"):
        ef.fold("sum", GRAPH, (chain(edge(), 600), chain(src(), 600)))


@pytest.mark.parametrize(
    "operation",
    [lambda m: m[::-1, ::-1], lambda m: m[:, :], lambda m: m.clip(-1, 1)],
    ids=["slices", "whole axes", "clip"],
)
def test_the_limit_counts_what_was_written(operation):
    def repeated(times):
        m = ef.edge(np.ones((17, 2, 2)))
        for _ in range(times):
            m = operation(m).sin()
        return ef.fold("none", GRAPH, m)

    assert repeated(500).shape == (17, 2, 2)
    with pytest.raises(ValueError, match="1,?000"):
        repeated(1001)


def test_derivatives_do_not_count_towards_the_limit():
    def derivatives(function):
        x = torch.linspace(-1, 1, 17, dtype=torch.float64).requires_grad_()
        out = function(x)
        (first,) = torch.autograd.grad(out.sum(), x, create_graph=True)
        return out, first, *torch.autograd.grad(first.sum(), x)

    torch.testing.assert_close(
        derivatives(lambda x: ef.fold("none", GRAPH, chain(ef.edge(x), 990))),
        derivatives(lambda x: chain(x, 990)),
    )


@pytest.mark.parametrize("op", [operator.add, operator.mul])
def test_a_shared_operation_counts_once(op):
    """As a tree, this Message would have 2^100 leaves."""

    def fold(x, w):
        m = ef.src(x) * ef.edge(w)
        for _ in range(100):
            m = op(m, m)
        return ef.fold("mean", graphs.star(2).graph, m)

    out, pullback = ef.vjp(fold, np.ones(2), np.ones(2))
    assert_equal(out, [2.0**100 if op is operator.add else 1])
    assert_equal(pullback(np.ones(1))[0], [2.0**99] * 2)
