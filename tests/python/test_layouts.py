"""Any layout gives the values of a contiguous copy, and the usual ones are not copied."""

import ml_dtypes
import numpy as np
import pytest
import torch

import edgefold as ef
import graphs
import layouts
from edgefold import _core
from problems import KERNELS, Problem, kernel_name
from support import DTYPES, assert_equal, assert_same_bits, to_torch

HEADS = [(2, 5), (2, 5)]


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("layout", [*layouts.ALL, read_only])
def test_numpy_operands_and_upstream(layout, dtype):
    for kernel in KERNELS:
        problem = Problem(graphs.small(), *kernel, HEADS, [dtype] * 2)
        expected = problem.results()
        problem.upstream = layout(problem.upstream)
        for i, x in enumerate(problem.operands):
            problem.operands[i] = layout(x)
            for actual, wanted in zip(problem.results(), expected, strict=True):
                assert_equal(actual, wanted, problem)
                assert actual.dtype.name == dtype


@pytest.mark.parametrize("layout", layouts.STRIDED)
def test_strided_bfloat16(layout):
    for kernel in KERNELS:
        problem = Problem(graphs.small(), *kernel, HEADS, [ml_dtypes.bfloat16] * 2)
        problem.operands = [layout(x) for x in problem.operands]
        problem.check()


@pytest.mark.parametrize("layout", layouts.STRIDED)
def test_torch_operands_and_upstream(layout):
    for kernel in KERNELS:
        problem = Problem(graphs.small(), *kernel, HEADS)
        views = [torch.from_numpy(layout(x)).requires_grad_() for x in problem.operands]
        out = problem(*views)
        upstream = torch.from_numpy(layout(problem.upstream))
        gradients = torch.autograd.grad(out, views, upstream)
        assert_same_bits([out, *gradients], problem.results(), problem)


@pytest.mark.parametrize(
    "layout",
    [layouts.every_other_row, layouts.flipped_rows, layouts.field_of_a_record],
)
def test_1d_weights(layout):
    for reducer in ("sum", "max", "none"):
        problem = Problem(graphs.small(), reducer, "mul", ("src", "edge"), [(5,), ()])
        problem.operands[1] = layout(problem.operands[1])
        problem.check()


@pytest.mark.parametrize("kept", [np.s_[:1], np.s_[:, :1], np.s_[:1, :1, :1]], ids=str)
@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_strides_of_zero(kernel, kept):
    problem = Problem(graphs.small(), *kernel, HEADS)
    problem.upstream = np.broadcast_to(problem.upstream[kept], problem.shape)
    problem.operands = [np.broadcast_to(x[kept], x.shape) for x in problem.operands]
    problem.check()


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_the_expanded_gradient_of_a_summed_output(kernel):
    problem = Problem(graphs.small(), *kernel)
    problem.upstream[...] = 1
    tensors = problem.tensors()
    problem(*tensors).sum().backward()
    problem.check_gradients([x.grad for x in tensors])


def test_a_lazily_negated_tensor():
    problem = Problem(graphs.small(), "max", "copy", ("src",))
    x = to_torch(problem.operands[0])
    view = torch.complex(x, -x).conj().imag
    assert view.is_neg()
    problem.check_output(problem(view))


def test_a_memory_mapped_file(tmp_path):
    problem = Problem(graphs.small(), "sum", "copy", ("src",))
    np.save(tmp_path / "x.npy", problem.operands[0])
    problem.check_output(problem(np.load(tmp_path / "x.npy", mmap_mode="r")))


def test_offsets_beyond_32_bits():
    # The pages that nothing touches take no memory.
    x = np.zeros((2**23 + 1, 256), np.float16)
    x[-1] = row = np.arange(256)
    graph = ef.Graph.from_edges([2**23], [0], (len(x), 1))
    one = np.ones(1, np.float16)
    for reducer in ("sum", "max", "prod", "none"):
        assert_equal(ef.copy_reduce(reducer, graph, "src", x), [row])
        assert_equal(ef.binary_reduce(reducer, "mul", graph, "u", "e", x, one), [row])
    mapped = ef.copy_reduce("sum", graphs.star(1).graph, "src", x, in_map=[2**23])
    assert_equal(mapped, [row])


def without_gaps(x):
    return x


def odd_stride_on_an_axis_of_size_1(x):
    x = x[:, None]
    strides = (x.strides[0], 7 * x.itemsize, *x.strides[2:])
    return np.lib.stride_tricks.as_strided(
        x.view(f"u{x.itemsize}"), x.shape, strides
    ).view(x.dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "layout",
    [
        without_gaps,
        read_only,
        odd_stride_on_an_axis_of_size_1,
        layouts.offset_by_an_element,
        layouts.every_other_row,
        layouts.padded_rows,
    ],
)
def test_numpy_features_are_not_copied(layout, dtype):
    for kernel in KERNELS:
        problem = Problem(graphs.small(), *kernel, HEADS, [dtype] * 2)
        problem.operands = [layout(x) for x in problem.operands]
        problem.upstream = layout(problem.upstream)
        before = _core.copied_bytes()
        problem(out=np.empty_like(problem(), order="C"))
        problem.results()
        assert _core.copied_bytes() == before, problem


@pytest.mark.parametrize("dtype", DTYPES)
def test_torch_features_are_not_copied(dtype):
    for kernel in KERNELS:
        problem = Problem(graphs.small(), *kernel, HEADS, [dtype] * 2)
        padded = [torch.cat([x, x], dim=1)[:, 1:3] for x in problem.tensors()]
        before = _core.copied_bytes()
        problem.results("torch")
        problem(*padded).backward(to_torch(problem.upstream))
        assert _core.copied_bytes() == before, problem


def test_a_copy_is_counted():
    problem = Problem(graphs.small(), "sum", "copy", ("src",))
    before = _core.copied_bytes()
    problem(layouts.transposed(problem.operands[0]))
    assert _core.copied_bytes() - before >= problem.operands[0].nbytes


def test_results_are_contiguous_and_aligned():
    for kernel in KERNELS:
        problem = Problem(graphs.small(), *kernel, HEADS)
        for array in problem.results():
            assert array.flags.c_contiguous, problem
            assert array.ctypes.data % 64 == 0, problem
        for tensor in problem.results("torch"):
            assert tensor.is_contiguous(), problem
            assert tensor.data_ptr() % 64 == 0, problem
