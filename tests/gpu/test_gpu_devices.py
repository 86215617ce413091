"""Arrays on a device, operands on the wrong one, and its memory."""

import gc
import pickle
import time

import numpy as np
import pytest
from gpu_support.kernel import Kernel
from gpu_support.steps import STEPS, step
from gpu_support.values import DTYPES, assert_equal, assert_same_bits

import edgefold as ef
import graphs
from checking import raises

quick = pytest.mark.quick
own_arrays = pytest.mark.frameworks("array")
with_allocator = pytest.mark.frameworks("torch", "jax", "cupy")
VALUES = np.arange(24).reshape(2, 3, 4)


@pytest.fixture
def no_collector():
    """An array that waits for the cycle collector is as good as lost."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@quick
@own_arrays
@pytest.mark.parametrize("dtype", [*DTYPES, "int32"])
def test_arrays_travel(fw, dtype):
    empty = ef.empty((2, 3), dtype, fw.device)
    assert (empty.shape, empty.dtype.name, empty.device) == ((2, 3), dtype, fw.device)
    assert fw.address(empty) % 64 == 0
    whole = VALUES.astype(dtype)
    for values in (whole, whole.T, whole[:, ::2], whole[:0]):
        array = fw.from_numpy(values)
        for twin in (array, *(pickle.loads(pickle.dumps(array, p)) for p in (4, 5))):
            assert_same_bits([fw.to_numpy(twin)], [values])


@quick
@own_arrays
@pytest.mark.cuda("it is about arrays that are not on the host")
def test_the_protocols_of_an_array_on_a_gpu(fw):
    assert ef.build_info()["cuda"] is True
    array = fw.from_numpy(VALUES.astype(np.float32))
    assert array.__dlpack_device__() == (2, fw.number)
    interface = array.__cuda_array_interface__
    assert (interface["shape"], interface["typestr"]) == ((2, 3, 4), "<f4")
    assert interface["data"] == (fw.address(array), False)
    assert interface.get("strides") in (None, (48, 16, 4))
    assert not hasattr(array.to("cpu"), "__cuda_array_interface__")
    with raises(TypeError):
        np.asarray(array)
    with raises((BufferError, TypeError)):
        memoryview(array)


@pytest.mark.frameworks("torch", "cupy")
def test_a_view_by_dlpack_keeps_its_array_alive(fw):
    array = ef.asarray(VALUES.astype(np.float32)).to(fw.device)
    array.__dlpack__()  # Dropped unused, it must release the array once.
    view = fw.from_dlpack(array)
    assert fw.address(view) == fw.address(fw.from_dlpack(array))
    del array
    gc.collect()
    others = [ef.asarray(np.zeros(24, np.float32)).to(fw.device) for _ in range(8)]
    assert fw.address(view) not in [fw.address(fw.from_dlpack(x)) for x in others]
    assert_equal(fw.to_numpy(view), VALUES)


@pytest.mark.frameworks("torch")
def test_a_capsule_is_consumed_once(fw):
    capsule = ef.asarray(VALUES).to(fw.device).__dlpack__()
    view = fw.from_dlpack(capsule)
    with raises(RuntimeError):
        fw.from_dlpack(capsule)
    assert_equal(fw.to_numpy(view), VALUES)


@pytest.mark.frameworks("cupy")
def test_cupy_reads_an_array_in_place(fw):
    import cupy

    array = ef.asarray(VALUES).to(fw.device)
    view = cupy.asarray(array)
    assert fw.address(view) == array.__cuda_array_interface__["data"][0]
    assert_equal(fw.to_numpy(view), VALUES)


@quick
@pytest.mark.cuda("it takes a device besides the host")
def test_operands_on_another_device(fw):
    host, x = graphs.small().graph, np.ones((9, 4), np.float32)
    with raises(ValueError, "cpu", fw.device):
        ef.copy_reduce("sum", host, "src", fw.from_numpy(x))
    graph = host.to(fw.device)
    with raises(ValueError, "cpu", fw.device):
        ef.copy_reduce("sum", graph, "src", x)
    if fw.name in ("torch", "array"):
        here, there = fw.from_numpy(x), type(fw)("cpu").from_numpy(x)
        with raises(ValueError, "rhs", "cpu", fw.device):
            ef.binary_reduce("sum", "add", graph, "src", "src", here, there)
        out = type(fw)("cpu").from_numpy(np.ones((7, 4), np.float32))
        with raises(ValueError, "out", "cpu", fw.device):
            ef.copy_reduce("sum", graph, "src", here, out=out)


@quick
@own_arrays
@pytest.mark.cuda("it asks the driver")
def test_a_device_that_does_not_exist(fw):
    with raises(ValueError, "cuda:99"):
        graphs.small().graph.to("cuda:99")
    with raises(ValueError, "abacus"):
        ef.empty(3, "float32", "abacus")
    Kernel(fw, graphs.small(), "sum copy src").check()


@with_allocator
@pytest.mark.cuda("it takes two")
def test_operands_on_a_gpu_that_is_not_current(fw):
    if fw.device_count() < 2:
        pytest.skip("needs two GPUs, and this host has one")
    other = type(fw)(f"cuda:{(fw.number + 1) % fw.device_count()}")
    for name in STEPS:
        step(other, name).check()
        assert fw.current_device() == fw.number
    problem = step(other, "sum")
    with raises(ValueError, fw.device, other.device):
        problem(*fw.arrays(problem.inputs))
    moved = problem.edges.graph.to(fw.device)
    assert (moved.device, fw.current_device()) == (fw.device, fw.number)
    assert_equal(moved.edges(), [problem.edges.src, problem.edges.dst])


@pytest.mark.cuda("it exhausts the device's memory")
def test_exhausted_memory_is_named_and_survived(fw):
    graph = ef.Graph.from_edges([0], [0], (1, 2**20)).to(fw.device)
    x = fw.from_numpy(np.ones((1, 2**18), np.float32))  # The result would be 1 TiB.
    errors = (MemoryError, RuntimeError, ValueError)  # Each framework has its own.
    with pytest.raises(errors, match="(?i)memory|RESOURCE_EXHAUSTED"):
        fw.address(ef.copy_reduce("sum", graph, "src", x))  # JAX may raise only here.
    step(fw, "max").check()


@with_allocator
@pytest.mark.cuda("it reads the allocator's count")
def test_results_come_from_the_frameworks_allocator(fw):
    graph = ef.Graph.from_edges([0], [0], (1, 2**16)).to(fw.device)
    x = fw.from_numpy(np.ones((1, 256), np.float32))
    fw.to_numpy(ef.copy_reduce("sum", graph, "src", x[:, :128]))
    gc.collect()
    before = fw.used_bytes()
    out = ef.copy_reduce("sum", graph, "src", x)
    assert fw.to_numpy(out).sum() == 256
    # Half of the result, since JAX may be late in freeing the first one.
    assert fw.used_bytes() - before >= out.nbytes // 2


@with_allocator
@pytest.mark.cuda("it reads the allocator's count")
@pytest.mark.parametrize("name", ["max", "dot attention", "cusparse sum"])
@pytest.mark.usefixtures("no_collector")
def test_flat_memory(fw, name):
    problem = step(fw, name)
    arrays = problem.arrays()

    def used_after(steps):
        for _ in range(steps):
            results = [problem(*arrays[:-1]), *problem.launch(arrays)]
        problem.compare_arrays(results[1:])
        results.clear()
        time.sleep(0.2)  # JAX frees from a thread of its own.
        return fw.used_bytes()

    before = used_after(50)
    # Allocators hand out 256 bytes at least, so this is half a block in each step.
    assert used_after(500) - before < 250 * 256


@own_arrays
@pytest.mark.usefixtures("no_collector")
def test_the_memory_of_results_is_used_again(fw):
    """Nothing counts an Array's memory, but what is never freed is never reused."""
    graph = ef.Graph.from_edges([0], [0], (1, 2**14)).to(fw.device)
    x, addresses = fw.from_numpy(np.ones((1, 256), np.float32)), set()
    for _ in range(100):
        addresses.add(fw.address(ef.copy_reduce("sum", graph, "src", x)))
        ef.synchronize()
    assert len(addresses) < 25
