"""No array of messages is made, and nothing is left behind."""

import gc
import json
import sys
import weakref

import numpy as np
import pytest

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name
from support import assert_equal, raises, run_python, to_torch

PRELUDE = """
import gc, json, re, sys
import numpy as np
import edgefold as ef

if sys.argv[1] == "torch":
    import torch

ef.set_num_threads(2)
rng = np.random.default_rng(0)


def memory(field):
    with open("/proc/self/status") as status:
        return 1024 * int(re.search(field + r":\\s*(\\d+)", status.read())[1])


def run(reducer, op, graph, targets, operands, backward=True, **maps):
    if op == "copy":
        function, args = ef.copy_reduce, (reducer, graph, *targets)
    else:
        function, args = ef.binary_reduce, (reducer, op, graph, *targets)
    if sys.argv[1] == "torch":
        tensors = [torch.from_numpy(x).requires_grad_() for x in operands]
        out = function(*args, *tensors, **maps)
        if backward:
            out.backward(out.detach())
    else:
        out, pullback = ef.vjp(function, *args, *operands, **maps)
        if backward:
            pullback(out)
"""

PEAK = """
NODES, EDGES, WIDTH = 200, 50_000, 256


def kernels(num_edges):
    graph = ef.Graph.from_edges(*rng.integers(NODES, size=(2, num_edges)), NODES)
    x = 1 + rng.random((NODES, 2, WIDTH // 2), np.float32)
    w = 1 + rng.random((num_edges, 2, 1), np.float32)
    kinds = rng.integers(NODES, size=num_edges)
    cases = [
        ("copy", "u", [x], {}),
        ("copy", "v", [x], {}),
        ("add", "ue", [x, w], {}),
        ("sub", "uv", [x, x], {}),
        ("mul", "ue", [x, w], {}),
        ("mul", "uv", [x, x], {}),
        ("div", "eu", [w, x], {}),
        ("div", "ue", [x, w], {}),
        ("dot", "uv", [x, x], {}),
        ("mul", "ue", [x, x], {"rhs_map": kinds, "out_map": np.arange(NODES) // 2}),
    ]
    for reducer in ("sum", "mean", "max", "prod"):
        for op, targets, operands, maps in cases:
            run(reducer, op, graph, targets, operands, reducer != "prod", **maps)
            yield " ".join([reducer, op, targets, *maps])
    run("none", "dot", graph, "uv", [x, x])
    yield "none dot uv"


list(kernels(300))  # Loads whatever is loaded on first use.
start = memory("VmRSS")
peaks = {name: memory("VmHWM") - start for name in kernels(EDGES)}
messages = np.ones((EDGES, WIDTH), np.float32)
peaks["messages"] = memory("VmHWM") - start
print(json.dumps({name: peak / messages.nbytes for name, peak in peaks.items()}))
"""

FLAT = """
gc.disable()
src, dst = rng.integers(500, size=(2, 4000))


def calls(count):
    for i in range(count):
        graph = ef.Graph.from_edges(src, dst, 500)
        x, w = np.ones((500, 32)), np.ones(4000)
        maps = {"out_map": np.roll(np.arange(500), i)} if i % 5 == 0 else {}
        reducer = ("sum", "max", "mean")[i % 3]
        run(reducer, "mul", graph, "ue", [x, w], backward=i % 2, **maps)


calls(60)
start = memory("VmRSS")
calls(10_000)
print(memory("VmRSS") - start)
"""


def test_no_array_of_messages(framework):
    peaks = json.loads(run_python(PRELUDE + PEAK, framework))
    assert peaks.pop("messages") > 0.75, "the measurement cannot see such an array"
    # A peak never falls, so the first to fail is the one at fault.
    for name, peak in peaks.items():
        assert peak < 0.25, name


def test_flat_memory_without_the_cycle_collector(framework):
    # A graph, an operand or an output lost on each call would add 320 MB or more.
    assert int(run_python(PRELUDE + FLAT, framework)) < 8e6


@pytest.fixture
def _no_cycle_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("_no_cycle_collector")
@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_arrays_are_released_with_their_last_reference(kernel):
    problem = Problem(graphs.small(), *kernel)
    out, pullback = problem.vjp()
    arrays = [*problem.operands, problem.upstream, out, *pullback(problem.upstream)]
    tensors = problem.tensors()
    arrays += [*tensors, problem(*tensors)]
    arrays[-1].backward(to_torch(problem.upstream), retain_graph=True)
    references = [weakref.ref(x) for x in arrays]
    del problem, out, pullback, arrays, tensors
    assert [reference() for reference in references] == [None] * len(references)


def test_calls_keep_no_reference_whether_they_succeed_or_fail():
    graph, x, out = graphs.small().graph, np.ones((9, 2)), np.ones((7, 2))
    before = sys.getrefcount(x), sys.getrefcount(out)
    for _ in range(3):
        ef.copy_reduce("sum", graph, "src", x, out=out)
        with raises(ValueError):
            ef.binary_reduce("sum", "mul", graph, "src", "edge", x, x, out=out)
    gc.collect()
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before


def test_a_view_keeps_a_result_alive(framework):
    problem = Problem(graphs.small(), "sum", "copy", ("src",))
    view = problem.results(framework)[0][1:]
    expected = view.tolist()
    problem.operands[0][...] = np.nan
    others = [problem.results(framework) for _ in range(20)]
    assert_equal(view, expected)
    assert_equal(others[-1][0][1], [np.nan] * 3)
