"""Other processes get the same pages, and nothing outlasts the last of them."""

import gc
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import edgefold as ef
import graphs
from support import assert_equal, run_python

SHARING = """
import multiprocessing, sys
from pathlib import Path
import numpy as np, edgefold as ef

def pages(view):
    "The inode behind the view, which is 0 for private memory."
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, _, _, _, inode = line.split()[:5]
        begin, end = (int(x, 16) for x in span.split("-"))
        if begin <= view.ctypes.data < end:
            return int(inode)

def child(given, inbox, outbox):
    for array, graph in (given, inbox.get()):
        out = ef.copy_reduce("sum", graph, "src", array)
        np.asarray(array)[0] += 100
        outbox.put((np.asarray(out).tolist(), pages(graph._image)))
    outbox.put(array)
    inbox.get()

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    array = ef.asarray(np.array([1.0, 2.0, 4.0])).share_memory()
    graph = ef.Graph.from_edges([0, 1, 1], [2, 2, 0], (2, 3)).share_memory().reverse()
    inbox, outbox = context.Queue(), context.Queue()
    process = context.Process(target=child, args=((array, graph), inbox, outbox))
    process.start()
    inbox.put((array, graph))
    assert pages(graph._image) != 0
    assert outbox.get(timeout=60) == ([4, 5], pages(graph._image))
    assert outbox.get(timeout=60) == ([4, 105], pages(graph._image))
    returned = outbox.get(timeout=60)
    inbox.put(None)
    process.join()
    np.asarray(returned)[1] = -1
    print(np.asarray(array).tolist())
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_another_process_gets_the_same_pages(method, tmp_path):
    script = tmp_path / "sharing.py"
    script.write_text(SHARING)
    launch = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    assert run_python(launch, method) == "[201.0, -1.0, 4.0]\n"


def held(pid="self"):
    """How many descriptors and mappings of our shared memory the process has."""
    links = [str(path.resolve()) for path in Path(f"/proc/{pid}/fd").iterdir()]
    mappings = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return tuple(sum("memfd:edgefold" in x for x in xs) for xs in (links, mappings))


def test_a_view_keeps_the_pages_and_then_they_go():
    gc.collect()
    descriptors, mappings = held()
    view = torch.from_dlpack(ef.asarray(np.arange(5.0)).share_memory())
    gc.collect()
    assert held() == (descriptors, mappings + 1)
    assert view.tolist() == [0, 1, 2, 3, 4]
    del view
    assert held() == (descriptors, mappings)


@pytest.mark.parametrize(
    "x", [np.arange(6).reshape(2, 3).T, np.ones((0, 3)), np.array(2.0)]
)
def test_sharing_makes_a_new_array(x):
    shared = ef.asarray(x).share_memory()
    np.testing.assert_array_equal(np.asarray(shared), x, strict=True)
    assert not np.shares_memory(np.asarray(shared), x)


def test_plain_pickle_stores_the_values():
    edges = graphs.hubs()
    array, graph = ef.asarray(np.ones(40)).share_memory(), edges.graph.share_memory()
    assert graph is not edges.graph
    stored = pickle.dumps((array, graph))
    del array, graph
    array, graph = pickle.loads(stored)
    assert_equal(np.stack(graph.edges()), [edges.src, edges.dst])
    assert_equal(ef.copy_reduce("sum", graph, "src", array), edges.graph.in_degrees())


KILLED = """
import numpy as np, edgefold as ef
kept = ef.empty(1 << 20, "uint8").share_memory(), ef.Graph.from_edges([0], [0], 1).share_memory()
print("ready", flush=True)
input()
"""


def test_nothing_is_left_after_a_kill(tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", KILLED], env=environment, **pipes
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        assert held(process.pid) == (2, 2)
        with open(f"/proc/{process.pid}/maps") as maps:
            shared = [x.split()[5] for x in maps if x.split()[1] == "rw-s"]
        process.send_signal(signal.SIGKILL)
    # LLVM's OpenMP leaves a file of its own.
    ours = [path for path in shared if "__KMP_" not in path]
    assert ours and not any(map(os.path.exists, ours))
    assert not list(tmp_path.iterdir())
