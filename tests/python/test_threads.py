"""The same bits for any thread count, from any thread, and after a fork."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name
from support import assert_close, assert_same_bits, raises, run_python


def inexact(problem):
    """Fills every mantissa, so that another order of summation would show."""
    rng = np.random.default_rng(9)
    for x in (*problem.tamed().operands, problem.upstream):
        x *= rng.uniform(0.99, 1.01, x.shape)
    return problem


def test_set_and_get(set_threads):
    assert type(ef.get_num_threads()) is int
    assert ef.get_num_threads() >= 1
    for count in (1, 7, np.int64(3)):
        set_threads(count)
        assert ef.get_num_threads() == count
    for count in (0, -1):
        with raises(ValueError, count):
            set_threads(count)
    with raises(TypeError):
        set_threads(2.5)
    assert ef.get_num_threads() == 3


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_threaded_results_are_right(kernel, set_threads):
    set_threads(4)
    # No hubs, as the reference pads every row of a max or a product to the longest.
    edges = graphs.with_degrees(np.arange(2000) % 31, num_src=1500)
    Problem(edges, *kernel, [(19,), (19,)], ["float32"] * 2).tamed().check()


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_same_bits_for_any_thread_count(kernel, set_threads):
    narrow = (1, 9) if kernel[1] == "dot" else (2, 1)
    for shapes in ([(19,), (19,)], [(2, 9), narrow]):
        problem = inexact(Problem(graphs.large(), *kernel, shapes, ["float32"] * 2))
        set_threads(1)
        expected = problem.results()
        assert_close(expected[0], problem.expected(), problem.terms)
        for count in range(2, 9):
            set_threads(count)
            framework = "torch" if count % 4 == 0 else "numpy"
            assert_same_bits(problem.results(framework), expected, (count, problem))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize("width", [17, 24, 33, 47, 48, 49, 71])
def test_gradient_of_max_however_its_columns_are_shared(dtype, width, set_threads):
    edges = graphs.with_degrees(np.arange(5000) % 7, num_src=1500)
    problem = Problem(edges, "max", "copy", ("src",), [(width,)], [dtype]).tamed()
    set_threads(2)
    problem.check()
    set_threads(1)
    expected = inexact(problem).results()
    for count in (2, 3):
        set_threads(count)
        assert_same_bits(problem.results(), expected, count)


@pytest.mark.parametrize("width", [1, 17])
def test_same_bits_where_order_matters_most(simd_target, width, set_threads):
    star = graphs.star(100_000).graph
    cycle = np.resize(np.array([1e8, 1, -1e8], np.float32), 100_000)
    data = np.tile(cycle[:, None], width)
    _, pullback = ef.vjp(ef.copy_reduce, "sum", star.reverse(), "src", data[:1])
    results = []
    for count in range(1, 9):
        set_threads(count)
        results.append([ef.copy_reduce("sum", star, "src", data), *pullback(data)])
        assert_same_bits(results[-1], results[0], count)


def test_one_graph_from_several_threads(framework, set_threads):
    """The graph is new, so the threads race to build whatever it caches."""
    set_threads(2)
    large = graphs.large()
    problems = [inexact(Problem(large, *kernel)) for kernel in KERNELS[::3]]
    expected = [problem.results() for problem in problems]
    barrier = threading.Barrier(len(problems))

    def run(problem):
        barrier.wait()
        return problem.results(framework)

    with ThreadPoolExecutor(len(problems)) as pool:
        for _ in range(4):
            graph = ef.Graph.from_edges(large.src, large.dst, (2600, 2100))
            for problem in problems:
                problem.graph = graph
            for actual, wanted in zip(pool.map(run, problems), expected):
                assert_same_bits(actual, wanted)


def test_the_thread_count_can_change_while_kernels_run(set_threads):
    problem = inexact(
        Problem(graphs.large(), "sum", "mul", ("src", "edge"), [(19,), ()])
    )
    expected = problem.results()

    def run(count):
        set_threads(count)
        return problem.results()

    with ThreadPoolExecutor(3) as pool:
        for actual in pool.map(run, [1, 5, 2, 8, 3] * 4):
            assert_same_bits(actual, expected)


FORK = """
import os, signal, sys
import numpy as np

if sys.argv[1] == "torch":
    import torch

    torch.set_num_threads(4)
    torch.ones(1 << 20).sum()  # Starts the OpenMP threads that a child loses.

import edgefold as ef

rng = np.random.default_rng(0)
src, dst = (3000 * rng.random((2, 100_000)) ** 3).astype(int)
graph = ef.Graph.from_edges(src, dst, 3000)
x, w = rng.random((3000, 32), np.float32), rng.random(len(src), np.float32)


def run(threads=None):
    if threads:
        ef.set_num_threads(threads)
    out, pullback = ef.vjp(ef.binary_reduce, "sum", "mul", graph, "u", "e", x, w)
    results = [out, *pullback(out)]
    if sys.argv[1] == "torch":
        results.append(ef.copy_reduce("max", graph, "u", torch.from_numpy(x)).numpy())
    return [result.tobytes() for result in results]


def same_in_child(generations):
    pid = os.fork()
    if pid == 0:
        signal.alarm(120)  # Ends a child that hangs.
        same = run() == expected and run(3) == expected
        os._exit(not (same and (generations == 1 or same_in_child(generations - 1))))
    return os.waitpid(pid, 0)[1] == 0


expected = run(1)
print(all(run(threads) == expected for threads in range(8, 1, -1)))
print(same_in_child(2))
print(run() == expected)
"""


def test_before_and_after_a_fork(framework):
    """Without PyTorch in the process, the threads are the library's own."""
    assert run_python(FORK, framework).split() == ["True"] * 3


FORK_WHILE_BUILDING = """
import os, signal, threading, time, warnings
import numpy as np, edgefold as ef

warnings.simplefilter("ignore")
rng, x = np.random.default_rng(0), np.ones(100_000)
ends, shuffle = rng.integers(len(x), size=(2, 2_000_000)), rng.permutation(len(x))
for maps in ({}, {"in_map": shuffle}):
    graph = ef.Graph.from_edges(*ends, len(x)).reverse()
    call = lambda: ef.copy_reduce("sum", graph, "src", x, **maps)
    threading.Thread(target=call).start()
    time.sleep(0.003)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(0 if call().sum() == 2_000_000 else 1)
    print(os.waitpid(child, 0)[1])
"""


def test_a_fork_while_another_thread_fills_a_graphs_caches():
    assert run_python(FORK_WHILE_BUILDING).split() == ["0", "0"]


ON_PYTORCHS_THREADS = """
import os, threading
import torch
import edgefold as ef

def threads():
    return len(os.listdir("/proc/self/task"))

def call():
    before = threads()
    total = ef.ops.copy_u_sum(graph, x).numpy().sum()
    print(int(total), ef.get_num_threads(), threads() - before)

torch.set_num_threads(3)
x = torch.ones(1000, 64)
torch.ones(1 << 20).sum()  # Starts PyTorch's threads, so the calls need no new ones.
graph = ef.Graph.from_edges(*torch.randint(1000, (2, 100_000)), 1000)
call()
torch.set_num_threads(1)
thread = threading.Thread(target=call)
thread.start()
thread.join()
"""


@pytest.mark.parametrize("preloads", [False, True])
def test_pytorchs_runtime_and_count_from_any_thread(preloads, monkeypatch, tmp_path):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    if preloads:
        # Under another name, a copy of PyTorch's runtime is a second one.
        maps = Path("/proc/self/maps").read_text()
        own = Path(re.search(r"/.*/lib[gi]?omp\S*", maps)[0])
        name = own.name.partition(".so")[0].encode() + b".so"
        other = tmp_path / "other.so"
        other.write_bytes(own.read_bytes().replace(name, b"LIB" + name[3:]))
        monkeypatch.setenv("LD_PRELOAD", str(other))
    printed = run_python(ON_PYTORCHS_THREADS).splitlines()
    assert printed == ["6400000 3 0", "6400000 1 0"]
