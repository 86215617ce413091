"""`out=` is overwritten and returned, or refused and left alone."""

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import as_strided
from torch.autograd import forward_ad

import edgefold as ef
import graphs
import layouts
from problems import KERNELS, Problem, kernel_name
from support import DTYPES, REDUCERS, assert_equal, raises, to_torch

RING = ef.Graph.from_edges([0, 1, 2, 3], [1, 2, 3, 0], 4)


def rotate(x, out):
    return ef.copy_reduce("sum", RING, "src", x, out=out)


def assert_refused(error, x, out):
    before = out.tolist()
    with raises(error, "out"):
        rotate(x, out)
    assert out.tolist() == before


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_overwritten_and_returned(kernel, dtype, framework):
    convert = to_torch if framework == "torch" else np.asarray
    problem = Problem(graphs.small(), *kernel, dtypes=[dtype] * 2)
    out = convert(np.full(problem.shape, np.nan, dtype))
    view = out[...]
    assert problem(*map(convert, problem.operands), out=out) is out
    problem.check_output(view)


def test_old_contents_take_no_part_in_a_maximum():
    out = np.zeros(1)
    ef.copy_reduce("max", graphs.star(2).graph, "src", np.array([-4.0, -2.0]), out=out)
    assert_equal(out, [-2])


@pytest.mark.parametrize("reducer", REDUCERS)
def test_every_row_is_written(reducer):
    nothing = graphs.Edges([], [], 2, 3)
    out_map = [3, -1, 0] + [-1] * (14 if reducer == "none" else 4)
    for problem in (
        Problem(graphs.hubs(), reducer, "copy", ("src",)).tamed(),
        Problem(nothing, reducer, "mul", ("src", "edge")),
        Problem(graphs.small(), reducer, "dot", ("src", "edge"), [(0,), (0,)]),
        Problem(graphs.small(), reducer, "copy", ("src",), out_map=out_map, out_size=6),
    ):
        problem.check_output(problem(out=np.full(problem.shape, np.nan)))


@pytest.mark.parametrize("layout", layouts.ALL)
def test_any_layout(layout):
    for kernel in KERNELS:
        problem = Problem(graphs.small(), *kernel, [(2, 5), (2, 5)])
        out = layout(np.full(problem.shape, np.nan))
        assert problem(out=out) is out
        assert_equal(out, problem(), problem)
        if layout in layouts.STRIDED:
            out[...] = np.nan
            problem(*map(to_torch, problem.operands), out=torch.from_numpy(out))
            assert_equal(out, problem(), problem)


def test_mixed_types_need_the_promoted_one():
    args = (graphs.small(), "sum", "mul", ("src", "edge"))
    problem = Problem(*args, dtypes=["float16", "float32"])
    problem.check_output(problem(out=np.empty(problem.shape, np.float32)))
    with raises(ValueError, "out", "float16", "float32"):
        problem(out=np.empty(problem.shape, np.float16))


@pytest.fixture
def buffer(framework):
    values = np.arange(64.0).reshape(8, 8)
    return torch.from_numpy(values) if framework == "torch" else values


@pytest.mark.parametrize(
    ("read", "written"),
    [
        (np.s_[:4], np.s_[4:]),
        (np.s_[4:], np.s_[:4]),
        (np.s_[:4, :4], np.s_[:4, 4:]),
        (np.s_[:4, 5:], np.s_[:4, 2:5]),
        (np.s_[1:5, :3], np.s_[:4, 3:6]),
        (np.s_[::2], np.s_[1::2]),
    ],
    ids=str,
)
def test_disjoint_parts_of_one_buffer(buffer, read, written):
    expected = np.arange(64.0).reshape(8, 8)
    expected[written] = np.roll(expected[read], 1, axis=0)
    rotate(buffer[read], buffer[written])
    assert_equal(buffer, expected)


@pytest.mark.parametrize(
    ("read", "written"),
    [
        (np.s_[:4], np.s_[:4]),
        (np.s_[:4], np.s_[3:7]),
        (np.s_[3:7], np.s_[:4]),
        (np.s_[:4, :4], np.s_[:4, 3:7]),
        (np.s_[:4, :4], np.s_[3:7, 3:7]),
        (np.s_[:4, ::2], np.s_[:4, 4:]),
        (np.s_[::2], np.s_[4:]),
    ],
    ids=str,
)
def test_overlapping_an_input(buffer, read, written):
    assert_refused(ValueError, buffer[read], buffer[written])


def test_overlapping_an_input_that_would_be_copied():
    out = np.arange(16.0).reshape(4, 4)
    for x in (out.T, out[::-1], out.view(out.dtype.newbyteorder())):
        assert_refused(ValueError, x, out)


def test_overlapping_either_operand():
    out, other = np.ones((4, 2)), np.ones((4, 2))
    for operands in [(out, other), (other, out), (other, out[:, 1])]:
        with raises(ValueError, "out"):
            ef.binary_reduce("sum", "add", RING, "u", "e", *operands, out=out)
    assert_equal(out, other)


@pytest.mark.parametrize("strides", [(0, 1), (3, 0), (2, 1), (1, 3)], ids=str)
def test_overlapping_itself(strides):
    out = as_strided(np.zeros(16), (4, 3), [8 * stride for stride in strides])
    assert_refused(ValueError, np.ones((4, 3)), out)
    out = torch.zeros(16).as_strided((4, 3), strides)
    assert_refused(ValueError, torch.ones(4, 3), out)


@pytest.mark.parametrize("dtype", [*DTYPES, ">f8"])
def test_read_only(dtype):
    out = np.zeros((4, 3), dtype)
    out.flags.writeable = False
    assert_refused(ValueError, np.ones((4, 3), dtype), out)


@pytest.mark.parametrize(
    "shape", [(3, 3), (5, 3), (4, 2), (4, 1), (12,), (4, 3, 1), ()]
)
def test_wrong_shape(shape):
    assert_refused(ValueError, np.ones((4, 3)), np.zeros(shape))
    assert_refused(ValueError, torch.ones(4, 3), torch.zeros(shape))


def test_wrong_type_or_framework():
    array, tensor = np.ones(4, np.float32), torch.ones(4)
    assert_refused(ValueError, array, np.zeros(4, np.float64))
    assert_refused(ValueError, array.astype("bfloat16"), np.zeros(4, np.float16))
    assert_refused(ValueError, tensor, torch.zeros(4, dtype=torch.float16))
    assert_refused(TypeError, array, np.zeros(4, np.int32))
    assert_refused(TypeError, tensor, torch.zeros(4, dtype=torch.int32))
    assert_refused(TypeError, array, torch.zeros(4))
    assert_refused(TypeError, tensor, np.zeros(4, np.float32))
    with raises(TypeError, "out"):
        rotate(array, [0.0] * 4)


@pytest.mark.parametrize(
    "bad",
    [
        {"reducer": "median"},
        {"data": np.ones(3)},
        {"in_map": [0, 1, 2, 4]},
        {"out_map": [0, 1, 2, 4]},
        {"reducer": "none", "out_map": [0, 1, 2, 0]},
    ],
    ids=str,
)
def test_untouched_when_another_argument_is_bad(bad):
    arguments = {"reducer": "sum", "graph": RING, "target": "src", "data": np.ones(4)}
    out = np.full(4, 7.0)
    with raises(ValueError):
        ef.copy_reduce(**arguments | bad, out=out)
    assert_equal(out, [7] * 4)


def test_refused_while_a_gradient_is_recorded():
    assert_refused(ValueError, torch.ones(4, requires_grad=True), torch.zeros(4))
    assert_refused(ValueError, torch.ones(4), torch.zeros(4, requires_grad=True))
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.ones(4), torch.ones(4))
        assert_refused(ValueError, dual, torch.zeros(4))
    out = np.zeros(4)
    with raises(ValueError, "out"):
        ef.vjp(ef.copy_reduce, "sum", RING, "src", np.ones(4), out=out)
    assert_equal(out, [0] * 4)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_allowed_when_recording_is_off(mode):
    x = torch.arange(4.0, requires_grad=True)
    with mode():
        out = torch.zeros(4)
        assert rotate(x, out) is out
    assert not out.requires_grad
    assert_equal(out, [3, 0, 1, 2])


@pytest.mark.parametrize("columns", [np.s_[:], np.s_[::2]], ids=str)
def test_overwriting_a_saved_tensor_is_noticed(columns):
    buffer = torch.ones(4, 4)
    loss = (torch.ones(4, 4, requires_grad=True) * buffer).sum()
    out = buffer[:, columns]
    rotate(torch.zeros(out.shape), out)
    with pytest.raises(RuntimeError, match="inplace operation"):
        loss.backward()
