"""Memory is not reused while another stream, or a CUDA graph, may still use it."""

import gc
import sys

import numpy as np
import pytest
from gpu_support.framework import WITH_STREAMS
from gpu_support.steps import step
from gpu_support.values import assert_equal

import edgefold as ef
import processes
from edgefold._graph.sizes import Ids

pytestmark = pytest.mark.cuda("the CPU has no streams")
with_streams = pytest.mark.frameworks(*WITH_STREAMS)
NAP = 10**9  # Cycles: half a second or more.
ROWS = 1 << 12


@pytest.fixture
def loops(fw):
    """Each node's sum is its own value."""
    return ef.Graph.from_edges(range(ROWS), range(ROWS), ROWS).to(fw.device)


@with_streams
def test_a_temporary_outlives_the_kernel_that_reads_it(fw, loops):
    x, side = fw.from_numpy(np.ones((ROWS, 4), np.float32)), fw.side_stream()
    ef.ops.copy_u_sum(loops, ef.asarray(2 * x))
    fw.synchronize()
    fw.sleep(NAP)  # On the default stream, where an Array's kernel will run.
    with side:
        out = ef.ops.copy_u_sum(loops, ef.asarray(2 * x))
        others = [7 * x for _ in range(4)]  # One would take the temporary's memory.
    fw.synchronize()
    assert_equal(out.to("cpu"), np.full((ROWS, 4), 2))
    assert_equal(fw.to_numpy(others[0]), np.full((ROWS, 4), 7))


@with_streams
def test_an_array_outlives_the_side_stream_that_reads_it(fw):
    def filled(value):
        return ef.asarray(np.full((ROWS, 4), value, np.float32)).to(fw.device)

    with fw.side_stream():
        view = fw.from_dlpack(filled(2))
        out = 3 * view  # Loading this kernel may wait.
        fw.sleep(NAP)
        out = 3 * view
        del view
        others = [filled(7) for _ in range(4)]
        assert_equal(fw.to_numpy(out), np.full((ROWS, 4), 6))
    assert_equal(others[0].to("cpu"), np.full((ROWS, 4), 7))


@with_streams
def test_a_replay_leaves_later_arrays_alone(fw):
    problem = step(fw, "gatv2 attention")  # Its hub needs scratch memory.
    with fw.side_stream():
        inputs = problem.arrays()[:-1]
        wanted = fw.to_numpy(problem(*inputs))
        with fw.capture() as replay:
            out = problem(*inputs)
        later = fw.arrays([np.ones(size, np.float32) for size in 8 * [32, 256, 2048]])
        replay()
        assert_equal(fw.to_numpy(out), wanted)
        assert all((fw.to_numpy(x) == 1).all() for x in later)


def holds_memory_in_torch():
    return "torch" in sys.modules and sys.modules["torch"].cuda.memory_reserved() > 0


@with_streams
def test_a_graph_takes_its_memory_from_the_framework(fw, request):
    ends = fw.arrays(np.zeros((2, 10**6), np.int64))
    gc.collect()
    before = fw.used_bytes()
    graphs = [ef.Graph.from_edges(*ends, 1)]
    # With no ids on the GPU, PyTorch comes first, if other tests have used it.
    if request.node.callspec.params["fw"] == "torch" or not holds_memory_in_torch():
        graphs += [graphs[0].to("cpu").to(fw.device), graphs[0].add_self_loops()]
    assert 24 <= (fw.used_bytes() - before) / len(graphs) / 10**6 < 26
    graphs.clear()
    gc.collect()
    assert fw.used_bytes() == before


@with_streams
def test_building_a_graph_does_not_wait_for_other_streams(fw):
    ends, side = fw.arrays(np.array([[0, 1], [1, 1]])), fw.side_stream()

    def degrees():
        with side:
            found = ef.Graph.from_edges(*ends, 2).in_degrees(like=ends[0])
            return fw.to_numpy(found).tolist()

    degrees()  # Loading a kernel may wait.
    fw.sleep(1)
    gc.collect()
    fw.synchronize()
    fw.sleep(NAP)
    has_woken = fw.mark()
    assert degrees() == [0, 2]
    assert not has_woken()


@pytest.mark.frameworks("jax")
def test_xla_builds_the_graph_if_it_holds_all_the_memory(fw, monkeypatch):
    def refuse(size):
        raise MemoryError("the framework holds it all")

    monkeypatch.setattr(Ids, "queue_for", lambda self, device: (0, refuse))
    src, dst, x = fw.arrays([np.array([0, 1]), np.array([1, 1]), np.array([2.0, 3.0])])
    out = ef.ops.copy_u_sum(ef.Graph.from_edges(src, dst, 2), x)
    assert fw.to_numpy(out).tolist() == [0, 5]


# In a process of its own, since PyTorch would have a view of the first copy.
IN_JAX_ALONE = """
import copy, sys, jax, numpy as np, edgefold as ef
ids = np.arange(10**6)
graph = ef.Graph.from_edges(ids, ids[::-1], len(ids)).to(sys.argv[1])
x = jax.device_put(ids.astype(np.float32), jax.devices()[int(sys.argv[1][5:])])
def check(graph):
    assert (np.asarray(ef.ops.copy_u_sum(graph, x)) == ids[::-1]).all()
check(graph)
assert ef.ops.copy_e(graph, x) is x
assert graph._native is None
check(jax.jit(lambda graph: graph, donate_argnums=0)(graph))
assert copy.deepcopy(graph) is graph
check(graph.reverse())
check(graph)
assert graph._native is None
assert (graph.edges()[1] == ids[::-1]).all()
"""


@pytest.mark.frameworks("jax")
def test_jax_holds_the_only_copy_of_a_large_graph(fw):
    processes.python(IN_JAX_ALONE, fw.device)


ON_THE_SECOND_GPU = """
import ctypes, numpy as np, edgefold as ef
graph = ef.Graph.from_edges([0], [0], 1).to("cuda:1")
ef.ops.copy_u_sum(graph, ef.asarray(np.ones(1)).to("cuda:1")).to("cpu")
del graph
ef.synchronize()
driver, flags, is_active = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint(), ctypes.c_int()
for device in (0, 1):
    driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active))
    print(is_active.value)
"""


@pytest.mark.frameworks("torch")
def test_the_first_gpu_gets_no_context_unless_it_is_used(fw):
    if fw.device_count() < 2:
        pytest.skip("needs two GPUs, and this host has one")
    assert processes.run(ON_THE_SECOND_GPU).split() == ["0", "1"]
