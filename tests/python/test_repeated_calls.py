"""An op that has run before takes a shorter way, which must change nothing."""

import pytest
import torch
from torch.autograd import forward_ad

import edgefold as ef
from edgefold._calls.kernel_call import KernelCall
from support import assert_equal, raises

GRAPH = ef.Graph.from_edges([0, 1, 1], [1, 0, 1], 2)
OPS = [ef.ops.copy_u_sum, lambda g, x: ef.copy_reduce("sum", g, "u", x)]


def expected(x):
    return torch.stack([x[1], x[0] + x[1]])


@pytest.fixture(params=OPS)
def op(request):
    request.param(GRAPH, torch.ones(2, 3))
    return request.param


def test_a_second_call_builds_no_call(op, monkeypatch):
    op(GRAPH, x := torch.nn.Parameter(torch.randn(2, 3)))
    monkeypatch.delattr(KernelCall, "evaluate")
    monkeypatch.delattr(KernelCall, "_run")
    with torch.no_grad():
        assert_equal(op(GRAPH, x), expected(x))
        assert_equal(op(GRAPH.reverse(), x.T.contiguous().T), expected(x))


def test_many_shapes_and_types(op):
    for _ in range(2):
        for shape in [(2,), (2, 1), (2, 3, 1), *[(2, n) for n in range(40)]]:
            for dtype in torch.float32, torch.float64:
                x = torch.randn(shape, dtype=dtype)
                torch.testing.assert_close(op(GRAPH, x), expected(x))


def test_derivatives_and_lazy_tensors_are_seen(op):
    x = torch.randn(2, 3)
    assert op(GRAPH, x.clone().requires_grad_()).requires_grad
    with forward_ad.dual_level():
        dual = op(GRAPH, forward_ad.make_dual(x, 2 * x))
        assert_equal(forward_ad.unpack_dual(dual).tangent, expected(2 * x))
    assert_equal(op(GRAPH, x._neg_view()), expected(-x))
    assert_equal(op(GRAPH, torch._efficientzerotensor(2, 3)), 0 * x)
    assert_equal(torch.vmap(lambda y: op(GRAPH, y))(x[None])[0], expected(x))


def test_errors_are_the_usual_ones(op):
    x = torch.ones(2, 3)
    for bad, error, message in [
        (torch.ones(5, 3), ValueError, "must have 2 rows"),
        (x.long(), TypeError, "int64"),
        (x.to_sparse(), TypeError, "must be a dense tensor"),
        (x.to_mkldnn(), TypeError, "must be a dense tensor"),
        (torch.nested.nested_tensor([*x]), TypeError, "must be a dense tensor"),
        (x.to(torch.float8_e5m2), TypeError, "float8_e5m2"),
        (x[0, 0], ValueError, "must have an axis"),
    ]:
        with raises(error, message):
            op(GRAPH, bad)
    out = op(GRAPH, x.to("meta"))
    assert (out.is_meta, out.shape) == (True, expected(x).shape)


def test_the_two_rules_of_broadcasting_stay_apart():
    x, y = torch.ones(2, 4, 4), torch.ones(3, 4)
    for _ in range(2):
        assert ef.ops.u_mul_e_sum(GRAPH, x, y).shape == (2, 4, 4)
        with raises(ValueError, "the same number of axes"):
            ef.binary_reduce("sum", "mul", GRAPH, "u", "e", x, y)
