"""`ef.ops.segment_mm` and `ef.ops.gather_mm`: a matrix for each type of row."""

import inspect

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import edgefold as ef
from edgefold.ops import gather_mm, segment_mm
from fold_problems import pull_back
from support import assert_equal, raises

LENGTHS = [[3, 0, 1, 5, 0], [4], [2100, 0, 70], [0, 0], []]


def operands(lengths, size=(3, 2)):
    torch.manual_seed(0)
    a = torch.randn(sum(lengths), size[0], dtype=torch.float64)
    b = torch.randn(len(lengths), *size, dtype=torch.float64)
    return a, b, torch.tensor(np.repeat(np.arange(len(lengths)), np.int64(lengths)))


def dense(a, b, ids):
    return torch.einsum("nf,nfg->ng", a, b[ids])


def derivatives(function, *arrays):
    inputs = [x.clone().requires_grad_() for x in arrays]
    out = function(*inputs)
    first = pull_back([out], inputs, [out.cos()])
    return out, first, pull_back(first, inputs, [x.sin() for x in arrays])


def test_dgls_signatures():
    assert [*inspect.signature(segment_mm).parameters] == ["a", "b", "seglen_a"]
    parameters = inspect.signature(gather_mm).parameters
    assert [*parameters] == ["a", "b", "idx_b"]
    assert parameters["idx_b"].kind is inspect.Parameter.KEYWORD_ONLY


@pytest.mark.parametrize("size", [(3, 2), (1, 1), (16, 21), (0, 2), (2, 0)], ids=str)
@pytest.mark.parametrize("lengths", LENGTHS, ids=str)
def test_values_and_two_derivatives(lengths, size):
    a, b, ids = operands(lengths, size)
    shuffled = ids[torch.randperm(len(ids))]
    for function, rows in (
        (lambda a, b: segment_mm(a, b, torch.tensor(lengths, dtype=torch.int64)), ids),
        (lambda a, b: gather_mm(a, b, idx_b=shuffled), shuffled),
    ):
        assert_close(
            derivatives(function, a, b),
            derivatives(lambda a, b, rows=rows: dense(a, b, rows), a, b),
            rtol=1e-10,
            atol=1e-10,
        )


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_numpy(dtype):
    a = np.array([[1, 2], [3, 4], [5, 6]], dtype)
    b = np.array([[[1], [0]], [[9], [9]], [[1], [10]]], dtype)
    for out, pullback in (
        ef.vjp(segment_mm, a, b, [1, 0, 2]),
        ef.vjp(gather_mm, a, b, idx_b=np.int32([0, 2, 2])),
    ):
        da, db = pullback(np.ones_like(out))
        assert out.dtype == da.dtype == db.dtype == dtype
        assert_equal(out, [[1], [43], [65]])
        assert_equal(da, [[1, 0], [1, 10], [1, 10]])
        assert_equal(db, [[[1], [2]], [[0], [0]], [[8], [10]]])


def test_compiled():
    torch._dynamo.reset()

    def both(a, b, lengths, ids):
        return segment_mm(a, b, lengths) * gather_mm(a, b, idx_b=ids.flip(0))

    compiled = torch.compile(both, fullgraph=True, backend="aot_eager")
    for lengths in [3, 0, 4], [1, 5, 1]:
        a, b, ids = operands(lengths)
        inputs = a.requires_grad_(), b.requires_grad_()
        outs = (
            compiled(a, b, torch.tensor(lengths), ids),
            dense(a, b, ids) * dense(a, b, ids.flip(0)),
        )
        assert_close(*[(y, torch.autograd.grad(y.sum(), inputs)) for y in outs])


def test_mistakes():
    a, b = np.ones((5, 3)), np.ones((2, 3, 4))
    for lengths in [2, 2], [6, -1], [5], [2, 2, 1]:
        with raises(ValueError, "seglen_a"):
            segment_mm(a, b, lengths)
    for ids in [0, 0, 0, 0, 2], [0, 0, 0, 0, -1], [0, 0]:
        with raises(ValueError, "idx_b"):
            gather_mm(a, b, idx_b=ids)
    for x, y in (a[:, :2], b), (a, b[:, :, 0]), (a[:, 0], b):
        with raises(ValueError, x.shape, y.shape):
            segment_mm(x, y, [2, 3])
        with raises(ValueError, x.shape, y.shape):
            gather_mm(x, y, idx_b=[0] * 5)
    with raises(TypeError):
        segment_mm(a, torch.tensor(b), [2, 3])
    with raises(TypeError, "idx_b"):
        gather_mm(a, b, idx_b=np.zeros(5))
