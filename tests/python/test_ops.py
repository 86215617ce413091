"""`ef.ops` against a naive reference, and what it refuses."""

import functools
import inspect
import pickle

import ml_dtypes
import numpy as np
import pytest
import torch

import edgefold as ef
import graphs
from edgefold import ops
from edgefold.ops import edge_softmax, segment_reduce, segment_softmax
from op_cases import CASES, FEW, assert_same, evaluate, upstream
from support import assert_equal, raises

G = graphs.small().graph
U, V, E = np.ones((9, 3)), np.ones((7, 3)), np.ones((17, 3))


def test_every_name_is_a_documented_function_with_a_case():
    assert ef.ops is ops
    assert set(ops.__all__) == {name.partition("-")[0] for name in CASES}
    assert set(ops.__all__) == {name for name in vars(ops) if name[0] != "_"}
    functions = [getattr(ops, name) for name in ops.__all__]
    assert [f.__name__ for f in functions] == ops.__all__
    assert len({f.__doc__ for f in functions} - {None}) == len(functions)
    assert pickle.loads(pickle.dumps(functions)) == functions
    assert all(inspect.get_annotations(f) for f in functions)


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    case = CASES[name]
    function = functools.partial(case.call, ops, case.structure)
    for shapes in case.shapes:
        operands = case.operands(shapes)
        expected = case.expected(operands)
        assert_same(evaluate(function, operands), expected, shapes)
        out, pullback = ef.vjp(function, *operands)
        assert_same([out, *pullback(upstream(out.shape))], expected, shapes)


@pytest.mark.parametrize("name", FEW)
def test_second_and_forward_derivatives(name):
    case = CASES[name]
    function = functools.partial(case.call, ops, case.structure)
    tensors = [
        torch.tensor(x, requires_grad=True) for x in case.operands(case.shapes[-1])
    ]
    options = {"fast_mode": True}
    assert torch.autograd.gradcheck(function, tensors, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, tensors, **options)


def test_defaults():
    x, y = np.arange(9.0), np.arange(7.0)
    assert_equal(ops.gsddmm(G, "sub", x, y), ops.u_sub_v(G, x, y))
    assert_equal(ops.gsddmm(G, "sub", y, x, "dst", "src"), ops.v_sub_u(G, y, x))
    assert_equal(segment_reduce([2, 0], np.array([1.0, 2.0])), [3, 0])
    assert_equal(edge_softmax(G, E), edge_softmax(G, E, range(17), "dst"))
    assert ops.copy_e(G, E) is E


def test_unequal_ranks_are_promoted():
    half = np.ones((9, 2, 3), ml_dtypes.bfloat16)
    out, pullback = ef.vjp(ops.u_mul_e_sum, G, half, E.astype(np.float32))
    assert_equal(out[:, 1, 2], G.in_degrees())
    assert [x.dtype for x in (out, *pullback(out))] == ["f4", half.dtype, "f4"]


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64"])
def test_lengths_of_any_integer_type(dtype):
    seglen = np.full(6, 100, dtype)[::2]  # Their sum does not fit in 8 bits.
    assert_equal(segment_reduce(seglen, np.ones(300)), [100] * 3)


def test_long_segments():
    seglen = [3 * graphs.SPLIT + 1, 0, 70_000]
    value = np.arange(sum(seglen), dtype=np.float64)
    assert_equal(segment_reduce(seglen, value, "min"), [0, 0, seglen[0]])
    assert_equal(segment_reduce(seglen, value, "max"), [seglen[0] - 1, 0, value[-1]])


def test_the_first_of_a_tied_segment_gets_the_gradient():
    out, pullback = ef.vjp(segment_reduce, [0, 3], np.zeros(3), "max")
    assert_equal(pullback(np.ones_like(out))[0], [1, 0, 0])


@pytest.mark.parametrize(
    ("function", "shapes", "out_shape"),
    [
        (lambda x: segment_reduce([], x), [(0, 2)], (0, 2)),
        (lambda x: segment_reduce([0, 0], x, "max"), [(0, 2)], (2, 2)),
        (lambda x: segment_reduce([1, 2], x, "mean"), [(3, 0)], (2, 0)),
        (lambda x: segment_softmax([0], x), [(0,)], (0,)),
        (lambda x: edge_softmax(G, x, []), [(0, 4)], (0, 4)),
        (lambda x, y: ops.u_add_e_sum(G, x, y), [(9, 2, 0), (17, 1)], (7, 2, 0)),
        (lambda x, y: ops.u_dot_v(G, x, y), [(9, 2, 0), (7, 0)], (17, 2, 1)),
    ],
)
def test_nothing_to_reduce(function, shapes, out_shape):
    results = evaluate(function, [*map(np.ones, shapes)])
    assert_same(results, [*map(np.zeros, [out_shape, *shapes])])


BAD_VALUES = [
    (lambda: ops.gspmm(G, "dot", "sum", U, E), "op", "'copy_rhs'", "'dot'"),
    (lambda: ops.gspmm(G, "add", "none", U, E), "reduce_op", "'mean'", "'none'"),
    (lambda: ops.gspmm(G, "add", "sum", U, V), "rhs_data", 17, 7),
    (lambda: ops.gspmm(G, "copy_lhs", "sum", V, None), "lhs_data", 9, 7),
    (lambda: ops.gsddmm(G, "pow", U, V), "op", "'dot'", "'pow'"),
    (lambda: ops.gsddmm(G, "add", U, V, "w"), "lhs_target", "'u'", "'w'"),
    (lambda: ops.gsddmm(G, "add", U, V, "u", "w"), "rhs_target", "'w'"),
    (lambda: ops.u_mul_e_sum(G, V, E), "x", 9, 7),
    (lambda: ops.u_mul_e_sum(G, np.ones((9, 3, 2)), E), "x", "y", (3, 2), (3,)),
    (lambda: ops.u_dot_v(G, U, np.ones((7, 1))), "x", "y", "dot", (3,), (1,)),
    (lambda: ops.u_dot_v(G, U, np.ones(7)), "x", "y", "dot", (3,), ()),
    (lambda: ops.copy_v(G, np.ones(())), "x", ()),
    (lambda: ops.copy_e(G, U), "x", 17, 9),
    (lambda: edge_softmax(G, U), "logits", 17, 9),
    (lambda: edge_softmax(G, E, norm_by="u"), "norm_by", "'src'", "'u'"),
    (lambda: edge_softmax(G, E, [0, 1]), "logits", "eids", 2, 17),
    (lambda: edge_softmax(G, E[:2], [0, 17]), "eids[1]", 17),
    (lambda: edge_softmax(G, E[:2], [-1, 0]), "eids[0]", -1),
    (lambda: edge_softmax(G, E[:2], [[0, 1]]), "eids", "1-D", (1, 2)),
    (lambda: segment_reduce([9], U, "prod"), "reducer", "'sum'", "'prod'"),
    (lambda: segment_reduce([10, -1], U), "seglen[1]", "negative", -1),
    (lambda: segment_reduce([4, 4], U), "seglen", "add up", "value", 9, 8),
    (lambda: segment_softmax([4, 8], U), "seglen", "add up", "value", 9, 12),
    (lambda: segment_reduce([2**62] * 4 + [9], U), "seglen", "add up", "more than"),
    (lambda: segment_reduce([[9]], U), "seglen", "1-D", (1, 1)),
    (lambda: segment_reduce([1], np.ones(())), "value", ()),
]
BAD_TYPES = [
    (lambda: ops.copy_u(None, U), "g", "Graph", "NoneType"),
    (lambda: edge_softmax(None, E), "graph", "Graph", "NoneType"),
    (lambda: ops.gspmm(G, None, "sum", U, E), "op", "string", None),
    (lambda: ops.gspmm(G, "add", "sum", U, None), "rhs_data", "NoneType"),
    (lambda: ops.u_add_v(G, U, torch.ones(7)), "x", "y", "NumPy", "PyTorch"),
    (lambda: ops.u_add_v(G, U, V.astype("int32")), "y", "int32"),
    (lambda: ops.copy_e(G, E.astype("int32")), "x", "int32"),
    (lambda: edge_softmax(G, E, np.ones(17, bool)), "eids", "integers", "bool"),
    (lambda: segment_reduce([9.0], U), "seglen", "integers", "float64"),
    (lambda: segment_reduce([1], [1.0]), "value", "list"),
    (lambda: segment_softmax([9], U.astype("int32")), "value", "int32"),
]


@pytest.mark.parametrize(
    ("error", "call", "words"),
    [(ValueError, call, words) for call, *words in BAD_VALUES]
    + [(TypeError, call, words) for call, *words in BAD_TYPES],
)
def test_errors(error, call, words):
    with raises(error, *words):
        call()
