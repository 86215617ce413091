"""`ef.Array`: its attributes, and each protocol by which others read it."""

import array
import copy
import gc
import hashlib
import io
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch

import edgefold as ef
import graphs
from support import assert_equal, raises, run_python

DTYPES = ["bool", "int8", "uint16", "int32", "int64", "uint64", "float16", "float32"]
DTYPES += ["float64", "complex64", "complex128", ml_dtypes.bfloat16]
VIEWS = {
    "whole": lambda x: x,
    "columns": lambda x: x[:, 1::2],
    "transposed": lambda x: x.T,
    "flipped": lambda x: x[::-1],
    "empty": lambda x: x[:0],
    "scalar": lambda x: x[1, 2, ...],
    "stretched": lambda x: np.broadcast_to(x[0], (2, 4)),
}


def address(x):
    return np.asarray(x).ctypes.data


def matrix(dtype="float32"):
    return np.arange(12).reshape(3, 4).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_of_numpy_and_back(dtype, view):
    x = VIEWS[view](matrix(dtype))
    a = ef.asarray(x)
    facts = a.shape, a.ndim, a.nbytes, a.dtype, a.device
    assert facts == (x.shape, x.ndim, x.nbytes, x.dtype, "cpu")
    back = np.asarray(a)
    np.testing.assert_array_equal(back, x, strict=True)
    assert back.flags.writeable == x.flags.writeable
    if x.size:
        assert (a.strides, address(back)) == (x.strides, address(x))


@pytest.mark.parametrize(
    "dtype", ["float32", np.int8, float, torch.float16, "bfloat16"]
)
@pytest.mark.parametrize("shape", [(), 5, (0, 2), [3, 1, 7], (700, 1000)], ids=str)
def test_empty(shape, dtype):
    a = ef.empty(shape, dtype)
    assert a.shape == np.empty(shape).shape
    assert np.asarray(a).flags.c_contiguous and np.asarray(a).flags.writeable
    assert address(a) % 64 == 0


def test_bad_arguments():
    with raises(ValueError, "shape"):
        ef.empty((2, -1), "float32")
    with raises(TypeError, "shape"):
        ef.empty((2.5,), "float32")
    with raises(ValueError, "device", "tpu:0"):
        ef.empty(2, "float32", "tpu:0")
    with pytest.raises(MemoryError):
        ef.empty((2**40, 2**40), "float32")
    for dtype in ("object", "U3", ">f4", "float33", None):
        with raises(TypeError, "dtype"):
            ef.empty(2, dtype)
    for x in (np.zeros(2, "U1"), "text", None, np.ma.ones(2)):
        with raises(TypeError, "x"):
            ef.asarray(x)


def test_other_producers_are_not_copied():
    tensor, numbers = torch.zeros(3, requires_grad=True), array.array("d", [0, 0])
    np.asarray(ef.asarray(tensor))[1] = np.asarray(ef.asarray(numbers))[1] = 7
    assert (tensor[1].item(), numbers[1]) == (7, 7)
    assert memoryview(ef.asarray(b"abc")).readonly


def test_dlpack_consumers_share_the_memory():
    a = ef.asarray(matrix().T)
    assert address(np.from_dlpack(a)) == torch.from_dlpack(a).data_ptr() == address(a)
    assert_equal(torch.from_dlpack(a), matrix().T)


def test_negative_strides_never_reach_pytorch():
    a = ef.asarray(matrix()[::-1])
    with raises(BufferError, "negative"):
        torch.from_dlpack(a)
    assert_equal(torch.from_dlpack(a.__dlpack__(copy=True)), matrix()[::-1])


@pytest.mark.parametrize("view", ["columns", "transposed", "flipped"])
def test_a_consumer_of_contiguous_bytes_refuses_other_layouts(view):
    x = VIEWS[view](matrix())
    with pytest.raises(BufferError):
        hashlib.sha256(ef.asarray(x))
    assert bytes(ef.asarray(x)) == x.tobytes()
    assert memoryview(ef.asarray(x)).tolist() == x.tolist()


def test_a_read_only_array_cannot_be_written():
    x = matrix()
    x.flags.writeable = False
    with pytest.raises((BufferError, TypeError)):
        io.BytesIO(bytes(48)).readinto(ef.asarray(x))
    assert_equal(x, matrix())


def test_views_keep_the_memory_alive_and_then_let_it_go():
    x = matrix()
    owner, views = (
        weakref.ref(x),
        [memoryview(ef.asarray(x)), np.asarray(ef.asarray(x))],
    )
    del x
    while views:
        assert owner() is not None
        assert views.pop().tolist() == matrix().tolist()
    gc.collect()
    assert owner() is None


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("dtype", ["float32", "bool", ml_dtypes.bfloat16])
@pytest.mark.parametrize("view", VIEWS)
def test_pickle(protocol, dtype, view):
    x = VIEWS[view](matrix(dtype))
    for loaded in (
        pickle.loads(pickle.dumps(ef.asarray(x), protocol)),
        copy.copy(ef.asarray(x)),
    ):
        assert type(loaded) is ef.Array
        np.testing.assert_array_equal(np.asarray(loaded), x, strict=True)
        assert not np.shares_memory(np.asarray(loaded), x)
        assert address(loaded) % 64 == 0 and np.asarray(loaded).flags.writeable


def test_pickle_out_of_band():
    a, buffers = ef.asarray(np.arange(10_000.0)), []
    data = pickle.dumps(a, 5, buffer_callback=buffers.append)
    assert len(data) < 200
    assert address(pickle.loads(data, buffers=buffers)) == address(a)
    with raises(pickle.UnpicklingError, 80_000, 8):
        pickle.loads(data, buffers=[bytes(8)])


def test_format_version_1_opens_and_a_later_one_is_refused():
    stored = b"cedgefold\n_load_array\n(K%c(K\x02tVint16\nC\x04\x01\x00\xff\xfftR."
    assert np.asarray(pickle.loads(stored % 1)).tolist() == [1, -1]
    with raises(pickle.UnpicklingError, 1, 2):
        pickle.loads(stored % 2)


def test_operators():
    a = ef.asarray(matrix())
    total = 2 * a + a
    assert type(total) is ef.Array
    assert_equal(total, 3 * matrix())
    before = address(a)
    a += 1
    assert (type(a), address(a)) == (ef.Array, before)
    assert_equal(a, matrix() + 1)


def test_kernels_take_and_give_arrays():
    graph, x = graphs.small().graph, ef.asarray(np.ones(9))
    out = ef.empty(7, "float64")
    assert ef.copy_reduce("sum", graph, "src", x, out=out) is out
    for result in (
        out,
        ef.copy_reduce("sum", graph, "src", x),
        graph.in_degrees(like=x),
    ):
        assert type(result) is ef.Array
        assert_equal(result, graph.in_degrees())


ALIVE_AT_EXIT = """
import numpy as np, torch, edgefold as ef

a = ef.asarray(torch.ones(1 << 20))
graph = ef.Graph.from_edges([0], [0], 1 << 20).share_memory()
out = ef.copy_reduce("max", graph, "src", a)
views = [memoryview(a), np.asarray(out), torch.from_dlpack(out.share_memory())]
views += [a.__dlpack__(), ef.asarray(views[1]), views]
print("alive")
"""


def test_the_interpreter_exits_cleanly_with_views_alive():
    assert run_python(ALIVE_AT_EXIT) == "alive\n"


def test_conversion_to_numbers_and_masked_ufuncs():
    assert int(ef.asarray(np.array(55, "uint8"))) == 55
    a = ef.asarray(matrix())
    assert float(np.sum(a)) == complex(np.sum(a)) == 66
    assert np.add(a, a, where=a > 10, out=a) is a
    assert float(np.sum(a)) == 77
    with pytest.raises(TypeError):
        ef.Array.__new__(ef.Array)


def test_a_result_with_no_axes_is_writable():
    x = ef.asarray(np.array(7.0))
    for result in (x + 1, *np.divmod(x, 2), np.add.reduce(ef.asarray([1.0, 2.0]))):
        result += 1
        assert np.asarray(result).flags.writeable
