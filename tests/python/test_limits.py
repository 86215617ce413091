"""The limits of docs/api.md, and what happens when memory runs out."""

import errno
import gzip
import json
import mmap
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import edgefold as ef
from edgefold._base import shared_memory
from edgefold._base.available_memory import counters
from edgefold._graph import graph as graph_module
from support import assert_equal, raises, run_python

CAPPED = """
import json, resource, sys
import numpy as np
import edgefold as ef
from edgefold._base.available_memory import counters
from pathlib import Path

def status(name):
    return counters(Path("/proc/self/status"))[name]

def outcome(call, spare):
    resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + spare, -1))
    try:
        return call()
    except (MemoryError, ValueError) as error:
        return error
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
"""

REFUSALS = """
graph, x = ef.Graph.from_edges([0], [1], 2), np.ones((2, 3))
endless = np.broadcast_to(0, 10**12)
start, errors = status("VmHWM"), {}
for source in json.loads(sys.argv[1]):
    error = outcome(lambda: eval(source), 200 * 10**6)
    errors[source] = [[kind.__name__ for kind in type(error).__mro__], str(error)]
print(json.dumps([errors, status("VmHWM") - start]))
"""


def test_what_is_too_large_is_refused_before_it_is_filled(tmp_path):
    (tmp_path / "id.txt").write_text(f"0 {10**15}\n")
    banner = "%%MatrixMarket matrix coordinate pattern general\n"
    (tmp_path / "count.mtx").write_text(f"{banner}5 5 {10**12}\n1 1\n")
    cases = {
        "ef.Graph.from_edges([], [], 2**56 + 1)": ("ValueError", "2^56"),
        "ef.Graph.from_edges([], [], (-1, 10**12))": ("ValueError", "-1"),
        "ef.Graph.from_edges([], [], 2**63)": ("ValueError", "signed 64-bit"),
        "ef.Graph.from_edges([], [], 2**56)": ("MemoryError", "MB is available"),
        "ef.Graph.from_edges([], [], 5 * 10**7)": ("MemoryError", "cannot allocate"),
        "ef.Graph.from_edges(endless, endless, 1)": ("MemoryError", "MB is available"),
        "ef.Graph.from_edges([0], [0], (10**12, 1)).out_degrees()": (
            "MemoryError",
            "bytes",
        ),
        "ef.copy_reduce('sum', graph, 'u', x, 10**9, None, [0, 1])": (
            "MemoryError",
            "bytes",
        ),
        "ef.copy_reduce('sum', graph, 'u', np.broadcast_to(1.0, (2, 10**11)))": (
            "MemoryError",
            "bytes",
        ),
        "ef.ops.segment_reduce([10**12], x)": ("ValueError", str(10**12)),
        "ef.empty((2**40, 2**40), 'float32')": ("MemoryError", "no memory can hold"),
        "ef.empty((1,) * 65, 'float32')": ("ValueError", "64 axes"),
        f"ef.read_graph('{tmp_path}/id.txt')": ("MemoryError", "line 1"),
        f"ef.read_graph('{tmp_path}/count.mtx')": ("MemoryError", "MB is available"),
    }
    errors, growth = json.loads(run_python(CAPPED + REFUSALS, json.dumps([*cases])))
    for source, (kind, words) in cases.items():
        kinds, message = errors[source]
        assert kind in kinds and words in message, (source, kinds, message)
    assert growth < 50e6


@pytest.mark.parametrize("row", [b"1 2\n", b"1", b"\n", b"# \n"], ids=repr)
def test_a_small_gzip_of_an_endless_file(tmp_path, row):
    path = tmp_path / "graph.gz"
    path.write_bytes(
        gzip.compress(row * (2**20 // len(row))) * (300 if b"1" in row else 20)
    )
    source = "print(repr(outcome(lambda: ef.read_graph(sys.argv[1]), 100 * 10**6)))"
    printed = run_python(CAPPED + source, str(path))
    assert "Error(" in printed and str(path) in printed


def test_a_graph_that_the_machine_would_be_killed_for(monkeypatch):
    monkeypatch.setattr(graph_module, "physical_memory_left", lambda: 10**9)
    with raises(MemoryError, "100,000,000", "1,200 MB", "1,000 MB"):
        ef.Graph.from_edges([], [], 10**8)


EXHAUSTION = """
ef.set_num_threads(2)
rng = np.random.default_rng(0)
ends = rng.integers(50_000, size=(2, 600_000))
x, w, rows = rng.random((50_000, 2, 8)), rng.random((600_000, 2, 1)), rng.permutation(50_000)
calls = {
    "sum": lambda g: ef.vjp(ef.binary_reduce, "sum", "mul", g, "u", "e", x, w),
    "max": lambda g: ef.vjp(ef.copy_reduce, "max", g, "u", x, None, rows),
    "attention": lambda g: ef.vjp(ef.dot_attention, g, x, x, x),
}

def step(graph):
    out, pullback = calls[sys.argv[1]](graph)
    return [out, *pullback(out)]

expected, failures, spare, held = step(ef.Graph.from_edges(*ends, 50_000)), 0, 10**6, []
while True:
    graph = ef.Graph.from_edges(*ends, 50_000)
    held.append(graph)
    ef.empty_cache()
    result = outcome(lambda: step(graph), spare)
    assert all(map(np.array_equal, step(graph), expected)), spare
    if not isinstance(result, MemoryError):
        break
    failures, spare = failures + 1, spare + 4 * 10**6
assert all(map(np.array_equal, result, expected))
print(failures)
"""


@pytest.mark.parametrize("call", ["sum", "max", "attention"])
def test_running_out_leaves_the_graph_usable(call):
    assert int(run_python(CAPPED + EXHAUSTION, call)) >= 3


FREED_UNDER_A_CAP = """
MB = 2**20
kind, counter = getattr(resource, sys.argv[1]), sys.argv[2]
resource.setrlimit(kind, (status(counter) + 1600 * MB, -1))
for size, count in (488, 3), (40, 30):
    results = [ef.empty(size * MB, "uint8") for _ in range(count)]
    del results
    print(np.empty(1450 * MB, "uint8").nbytes // MB)
"""


@pytest.mark.parametrize("cap", [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_freed_results_leave_the_room_under_a_cap(cap):
    assert run_python(CAPPED + FREED_UNDER_A_CAP, *cap).split() == ["1450"] * 2


SHARING_UNDER_A_CAP = """
graph = ef.Graph.from_edges(*np.zeros((2, 2_000_000), int), 1)
array = ef.asarray(np.zeros(2**24, "uint8"))
ef.empty_cache()
for value in (array, graph):
    error = outcome(value.share_memory, 10**6)
    print(isinstance(error, MemoryError), isinstance(error, OSError), error.errno)
ef.empty(2**25, "uint8")  # Its block is kept, and must make way.
print(outcome(array.share_memory, 10**6).nbytes)
"""


def test_shared_memory_under_a_cap():
    printed = run_python(CAPPED + SHARING_UNDER_A_CAP).splitlines()
    assert printed == [f"True True {errno.ENOMEM}"] * 2 + [str(2**24)]


def test_shared_memory_that_the_machine_would_be_killed_for(monkeypatch):
    monkeypatch.setattr(shared_memory, "physical_memory_left", lambda: 10**8)
    with raises(MemoryError, "200 MB", "100 MB"):
        ef.asarray(np.broadcast_to(np.uint8(0), 2 * 10**8)).share_memory()


def mapped():
    return counters(Path("/proc/self/status"))["VmSize"]


def test_empty_cache_returns_freed_blocks():
    kept = ef.asarray(np.arange(2.0**18)).__dlpack__(copy=True)
    ef.empty(2**26, "uint8")
    before = mapped()
    assert ef.empty_cache() is None
    assert before - mapped() >= 2**26
    assert_equal(ef.Array(kept), np.arange(2.0**18))


def test_empty_cache_drops_the_graphs_that_programs_built():
    ids = torch.zeros(2**22, dtype=torch.int64)
    program = make_fx(
        lambda ids: ef.Graph.from_edges(ids, ids, 1).in_degrees(like=ids)
    )(ids)
    ef.empty_cache()
    before = mapped()
    assert program(ids).tolist() == [len(ids)]
    assert mapped() - before >= 8 * len(ids)
    ef.empty_cache()
    assert mapped() - before < 2 * len(ids)


NO_ROOM_FOR_THREADS = """
ef.set_num_threads(1)
graph = ef.Graph.from_edges(*np.random.default_rng(0).integers(999, size=(2, 10**6)), 999)
call = lambda: ef.copy_reduce("sum", graph, "u", np.ones((999, 256))).sum()
ef.set_num_threads(200)
print(outcome(call, 50 * 10**6), status("Threads"))
print(call(), status("Threads"))
"""


def test_a_call_does_without_threads_that_cannot_start():
    printed = run_python(CAPPED + NO_ROOM_FOR_THREADS)
    (capped, few), (free, many) = (line.split() for line in printed.splitlines())
    assert float(capped) == float(free) == 256e6
    assert int(few) + 150 < int(many)


FINE_SWEEP = """
import os
ef.set_num_threads(1)
ends = np.random.default_rng(0).integers(20_000, size=(2, 200_000))
ef.Graph.from_edges(*ends, 20_000)
ef.set_num_threads(3)
stacks, statuses = 2 * resource.getrlimit(resource.RLIMIT_STACK)[0], set()
for spare in range(stacks, stacks + 5 * 2**20, 8192):
    if not (child := os.fork()):
        os._exit(isinstance(outcome(lambda: ef.Graph.from_edges(*ends, 20_000), spare), Exception))
    statuses.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
print(*sorted(statuses))
"""


def test_threads_that_start_with_the_last_free_page_can_still_throw(monkeypatch):
    # A child would inherit the stacks of OpenBLAS's threads, and need no new ones.
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    assert run_python(CAPPED + FINE_SWEEP).split() == ["0", "1"]


def sparse_zeros(shape, dtype):
    """Takes memory only where it is written."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), dtype).reshape(shape)


def test_source_ids_past_32_bits():
    src, dst = [2**31 + 1, 7, 2**31 - 1, 2**31, 2**31 + 1], [1, 1, 0, 2, 2]
    graph = ef.Graph.from_edges(src, dst, (2**31 + 2, 3))
    x = sparse_zeros(graph.num_src, "float16")
    x[src] = [8, 1, 2, 4, 8]
    assert graph.edges()[0].tolist() == src
    assert graph.sort_edges()[1].tolist() == [2, 1, 0, 3, 4]
    assert_equal(ef.ops.copy_u_sum(graph, x), [2, 9, 12])
    assert_equal(ef.ops.copy_u_min(graph, x), [2, 1, 4])
    assert_equal(ef.ops.copy_u(graph, x), x[src])
    zeros = np.zeros((3, 1, 1), "float16")
    heads = x.reshape(-1, 1, 1)
    assert_equal(ef.dot_attention(graph, zeros, heads, heads).ravel(), [2, 4.5, 6])


def test_as_many_axes_as_numpy_has():
    count = 64 if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else 32
    x = np.arange(4.0).reshape(2, *[1] * (count - 2), 2)
    out, pullback = ef.vjp(
        ef.copy_reduce, "max", ef.Graph.from_edges([0, 1], [1, 0], 2), "u", x
    )
    assert out.ravel().tolist() == [2, 3, 0, 1]
    assert pullback(out)[0].ravel().tolist() == [0, 1, 2, 3]
