"""Arrays cross by DLPack with no copy, and each deleter runs exactly once."""

import gc
import sys
import weakref

import numpy as np
import pytest
import torch

import edgefold as ef
from dlpack_producer import Legacy, Producer, Versioned, capsule_pointer, is_named
from edgefold import _core
from edgefold._base.numpy_backend import backend as numpy_backend
from edgefold._plugins.torch.backend import backend as torch_backend
from support import DTYPES, assert_equal, raises, to_torch


def address(array):
    return array.data_ptr() if isinstance(array, torch.Tensor) else array.ctypes.data


def export(array, kind):
    return array.__dlpack__(max_version=(1, 0) if kind is Versioned else None)


def exported_address(array):
    capsule = export(array, Versioned)
    tensor = Versioned.from_address(capsule_pointer(capsule, Versioned.NAME)).tensor
    return tensor.data + tensor.byte_offset


def swap():
    """The graph on which a sum swaps two rows."""
    return ef.Graph.from_edges([0, 1], [1, 0], 2)


def features(framework, dtype="float64"):
    values = np.arange(6.0).reshape(2, 3).astype(dtype)
    return to_torch(values) if framework == "torch" else values


@pytest.fixture(params=[Legacy, Versioned])
def kind(request):
    return request.param


@pytest.fixture(params=[Legacy, Versioned])
def producer(request):
    return Producer(request.param)


@pytest.fixture
def backend(framework):
    return {"numpy": numpy_backend, "torch": torch_backend}[framework]


def test_an_import_is_deleted_with_the_array(producer):
    array = _core.Array(producer.capsule())
    assert exported_address(array) == address(producer.values)
    assert producer.deletions == 0
    del array
    assert producer.deletions == 1


def test_an_export_dropped_unused(producer, kind):
    capsule = export(_core.Array(producer.capsule()), kind)
    assert is_named(id(capsule), kind.NAME)
    assert producer.deletions == 0
    del capsule
    assert producer.deletions == 1


def test_a_capsule_consumed_twice(producer):
    capsule = producer.capsule()
    array = _core.Array(capsule)
    assert is_named(id(capsule), b"used_" + producer.managed.NAME)
    with raises(ValueError, "consumed"):
        _core.Array(capsule)
    assert producer.deletions == 0
    del array, capsule
    gc.collect()
    assert producer.deletions == 1


def test_an_export_consumed_twice(producer, kind):
    capsule = export(_core.Array(producer.capsule()), kind)
    array = _core.Array(capsule)
    with raises(ValueError, "consumed"):
        _core.Array(capsule)
    del capsule
    gc.collect()
    assert producer.deletions == 0
    del array
    assert producer.deletions == 1


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [("lanes", 4, TypeError), ("ndim", -1, ValueError), ("data", None, ValueError)],
)
def test_a_capsule_refused_during_import(producer, field, value, error):
    setattr(producer.managed.tensor, field, value)
    capsule = producer.capsule()
    with pytest.raises(error):
        _core.Array(capsule)
    del capsule
    gc.collect()
    assert producer.deletions == 1


def test_a_capsule_refused_after_import(producer):
    producer.managed.tensor.device_type = 4  # OpenCL.
    array = _core.Array(producer.capsule())
    with raises(ValueError, "device type 4"):
        array._view("uint64")
    assert producer.deletions == 0
    del array
    assert producer.deletions == 1


def test_a_read_only_array_has_no_legacy_capsule():
    producer = Producer(Versioned)
    producer.managed.flags = 1
    array = _core.Array(producer.capsule())
    with pytest.raises(BufferError):
        export(array, Legacy)
    del array
    assert producer.deletions == 1


READ_ONLY, IS_COPIED = 1, 2


def flags_of(capsule):
    return Versioned.from_address(capsule_pointer(capsule, Versioned.NAME)).flags


@pytest.mark.parametrize("writeable", [True, False])
@pytest.mark.parametrize("copy", [None, False, True])
def test_a_copy_says_that_it_is_one(copy, writeable):
    x = np.arange(6.0).reshape(2, 3).T
    x.flags.writeable = writeable
    array = ef.asarray(x)
    capsule = array.__dlpack__(max_version=(1, 0), dl_device=(1, 0), copy=copy)
    assert flags_of(capsule) == (IS_COPIED if copy else 0 if writeable else READ_ONLY)
    if np.lib.NumpyVersion(np.__version__) < "2.1.0":
        pytest.skip("the flags are right, but this NumPy cannot ask for a copy")
    taken = np.from_dlpack(array, copy=copy)
    assert_equal(taken, x)
    assert np.shares_memory(taken, x) == (not copy)
    assert taken.flags.writeable == (writeable or bool(copy))


def test_a_producers_copy_may_be_written():
    producer = Producer(Versioned)
    producer.managed.flags = IS_COPIED
    out = ef.asarray(producer)
    swap = ef.Graph.from_edges([0, 1], [1, 0], 2)
    ef.copy_reduce("sum", swap, "src", ef.asarray(np.ones((2, 3))), out=out)
    assert_equal(producer.values, np.ones((2, 3)))
    assert flags_of(out.__dlpack__(max_version=(1, 0))) == 0


@pytest.mark.parametrize("copy", [None, False, True])
def test_no_export_to_another_device(copy):
    with raises(BufferError, "device"):
        ef.empty(3, "float32").__dlpack__(dl_device=(2, 0), copy=copy)


def test_a_framework_adopts_the_memory_and_deletes_it(producer, backend):
    adopted = backend.adopt(_core.Array(producer.capsule()))
    assert address(adopted) == address(producer.values)
    row = adopted[1]
    del adopted
    row[0] = 9
    assert producer.values[1, 0] == 9
    assert producer.deletions == 0
    del row
    assert producer.deletions == 1


@pytest.mark.parametrize("dtype", DTYPES)
def test_no_copy_in_either_direction(framework, backend, dtype):
    whole = features(framework, dtype)
    for x in (whole, whole[1:], whole[:, 1:]):
        array = _core.Array(backend.export(x))
        assert exported_address(array) == address(x)
        adopted = backend.adopt(array)
        assert (address(adopted), adopted.dtype) == (address(x), x.dtype)
        assert_equal(adopted, x)


def test_no_copy_of_a_read_only_input():
    x = features("numpy")
    x.flags.writeable = False
    assert exported_address(_core.Array(numpy_backend.export(x))) == address(x)
    assert_equal(ef.copy_reduce("sum", swap(), "src", x), x[::-1])
    assert not x.flags.writeable


def test_a_result_outlives_everything_else(framework):
    graph, x = swap(), features(framework)
    result = ef.copy_reduce("sum", graph, "src", x)
    assert address(result) % 64 == 0
    gone = weakref.ref(x)
    del graph, x
    gc.collect()
    assert gone() is None
    # These would take over the result's memory, had it been freed.
    others = [
        ef.copy_reduce("sum", swap(), "src", -features(framework)) for _ in range(20)
    ]
    assert address(result) not in map(address, others)
    assert_equal(result, [[3, 4, 5], [0, 1, 2]])


@pytest.mark.parametrize("writeable", [True, False])
def test_an_import_holds_a_numpy_array_until_it_is_dropped(writeable):
    x = features("numpy")
    x.flags.writeable = writeable
    before = sys.getrefcount(x)
    array = _core.Array(numpy_backend.export(x))
    assert sys.getrefcount(x) > before
    del array
    assert sys.getrefcount(x) == before


def test_reference_counts_return(framework):
    x, out = features(framework), features(framework)
    before = sys.getrefcount(x), sys.getrefcount(out)
    result = ef.binary_reduce("max", "mul", swap(), "src", "edge", x, x)
    ef.copy_reduce("sum", swap(), "src", x, out=out)
    with pytest.raises(ValueError):
        ef.copy_reduce("sum", swap(), "src", x, in_map=[0, 2], out=out)
    gc.collect()
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before
    # A leaked capsule would hold PyTorch's C++ tensor, which has a count of its own.
    references = weakref.ref(x), weakref.ref(out)
    del x, out
    assert [reference() for reference in references] == [None, None]
    assert_equal(result, [[9, 16, 25], [0, 1, 4]])
