"""A call that is still running when the program ends, or when Ctrl-C is pressed."""

import pytest

import processes
from support import run_python

DAEMONS = """
import sys, threading, time
import numpy as np
import edgefold as ef

ends = np.random.default_rng(0).integers(1000, size=(2, 200_000))
graph, x = ef.Graph.from_edges(*ends, 1000), np.ones((1000, 64), np.float32)
inside = threading.Semaphore(0)


class SlowProducer:
    '''Python code that the extension calls, and that gives up the GIL.'''

    def __dlpack__(self, **_):
        inside.release()
        while True:
            time.sleep(0.001)


def repeat(call):
    call()
    inside.release()
    while True:
        call()


class Lingering:
    '''Gives the threads time to ask for the GIL after Python has begun to shut down.'''

    def __del__(self, sleep=time.sleep):
        sleep(1.3)
        print("ended")


calls = [
    lambda: ef.ops.copy_u_sum(graph, x),
    lambda: ef.fold("max", graph, ef.src(x).tanh()),
    lambda: ef.copy_reduce("sum", graph, "src", x, out=np.empty_like(x)),
    lambda: ef.vjp(ef.ops.copy_u_max, graph, x)[1](x),
    lambda: ef.Graph.from_edges(*ends, 1000),
    lambda: ef.sample_neighbors(graph, np.arange(500), [-1]),
    lambda: ef.asarray(x.T).__dlpack__(copy=True),
    lambda: ef.asarray(SlowProducer()),
    ef.synchronize,
]
if sys.argv[1] == "torch":
    import torch

    tensor = torch.from_numpy(x).requires_grad_()
    calls = [
        lambda: ef.ops.copy_u_sum(graph, tensor.detach()),
        lambda: ef.ops.copy_u_sum(graph, tensor).sum().backward(),
    ]
for call in calls:
    threading.Thread(target=repeat, args=[call], daemon=True).start()
for call in calls:
    inside.acquire()
sys.modules["lingering"] = Lingering()
"""


def test_daemon_threads_may_be_inside_calls_at_exit(framework):
    assert run_python(DAEMONS, framework).split() == ["ended"]


JOINED_AT_EXIT = """
import atexit, threading

def finish():
    stop.set()
    thread.join()
    print("joined")

atexit.register(finish)  # It runs after the library's own handler.
import edgefold as ef

def work():
    while not stop.is_set():
        ef.Graph.from_edges([0], [0], 1)

stop, thread = threading.Event(), threading.Thread(target=work, daemon=True)
thread.start()
"""


def test_an_exit_handler_may_join_a_daemon_thread():
    assert run_python(JOINED_AT_EXIT).split() == ["joined"]


# Each call would take many minutes, so the test times out unless it is stopped.
INTERRUPTED = """
import os, signal, sys, threading
import numpy as np
import edgefold as ef

signal.signal(signal.SIGINT, signal.default_int_handler)
ef.set_num_threads(int(sys.argv[1]))
graph = ef.Graph.from_edges(*np.random.default_rng(0).integers(1000, size=(2, 10**6)), 1000)
message = ef.src(np.ones((1000, 4096), np.float32))
message = message * ef.dst(np.ones((1000, 4096), np.float32))
for _ in range(200):
    message = message.sin()
threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    ef.fold("sum", graph, message)
except KeyboardInterrupt:
    print("stopped", int(ef.ops.copy_u_sum(graph, np.ones(1000)).sum()))
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_call(threads):
    output = processes.python(INTERRUPTED, str(threads), timeout=60).stdout
    assert output.split() == ["stopped", "1000000"]
