"""PyTorch's compiler, transforms, autocast and generator."""

import functools

import numpy as np
import pytest
from gpu_support.attention import KINDS, Attention
from gpu_support.kernel import Kernel
from gpu_support.steps import STEPS, step
from gpu_support.values import assert_close, assert_equal

import edgefold as ef
import graphs
import processes

pytestmark = pytest.mark.frameworks("torch")


@pytest.fixture
def torch(fw):
    """Imported late, since the other frameworks' runs must not need it."""
    import torch
    import torch._dynamo
    import torch.utils.checkpoint

    torch._dynamo.reset()
    return torch


def check_compiled(torch, problem, backend):
    def function(graph, *inputs):
        # Work on both sides, so that the compiler makes kernels of its own.
        return -problem.call(graph, *[-x for x in inputs])

    compiled = torch.compile(function, fullgraph=True, backend=backend)
    graph = problem.edges.graph
    problem.compare(problem.results(lambda *xs: -compiled(graph, *[-x for x in xs])))


@pytest.mark.parametrize("name", STEPS)
def test_compiled(fw, torch, name):
    check_compiled(torch, step(fw, name), "aot_eager")


@pytest.mark.parametrize("name", ["dot attention", "cusparse sum"])
def test_compiled_by_inductor(fw, torch, name):
    check_compiled(torch, step(fw, name), "inductor")


FIRST_CALL = """
import numpy as np, torch, edgefold as ef
from torch._dynamo.testing import CompileCounterWithBackend

def layer(graph, x):
    return ef.copy_reduce("max", graph, "src", 2 * x).relu()

counter = CompileCounterWithBackend("inductor")
fast = torch.compile(layer, fullgraph=True, backend=counter)
rng = np.random.default_rng(0)
for i in range(21):
    ends = rng.integers(10 + i, size=(2, 50 + 7 * i))
    host = ef.Graph.from_edges(*ends, 10 + i)
    x = torch.randn(10 + i, 5, requires_grad=True)
    outs = [fast(host.to(DEVICE), x.to(DEVICE)).cpu(), layer(host, x)]
    assert outs[0].equal(outs[1])
    heads = torch.randint(9, x.shape).float()  # Whose sums are exact in any order.
    assert torch.equal(*[torch.autograd.grad(out, x, heads)[0] for out in outs])
print(counter.frame_count)
"""


def test_a_compiled_max_as_the_first_call_and_then_on_other_sizes(fw):
    assert int(processes.run(f"DEVICE = {fw.device!r}" + FIRST_CALL)) <= 2


def test_a_graph_built_in_compiled_code(fw, torch):
    @torch.compile(fullgraph=True, backend="aot_eager")
    def function(src, dst, x, w):
        graph = ef.Graph.from_edges(dst, src, (7, 9)).reverse()
        return ef.binary_reduce("mean", "mul", graph, "src", "edge", x, w)

    for seed in range(3):
        graph = graphs.with_degrees([5, 0, 4, 0, 4, 0, 4], num_src=9, seed=seed)
        problem = Kernel(fw, graph, "mean mul src edge")
        ends = fw.arrays([graph.src, graph.dst])
        problem.compare(problem.results(functools.partial(function, *ends)))


@pytest.mark.cuda("it captures CUDA graphs")
def test_a_graph_built_under_reduce_overhead(fw, torch):
    @torch.compile(fullgraph=True, mode="reduce-overhead")
    def function(src, dst, x):
        return ef.ops.copy_u_sum(ef.Graph.from_edges(src, dst, 9), 2 * x) + 1

    rng, counts = np.random.default_rng(0), torch._dynamo.utils.counters["inductor"]
    skips = counts["cudagraph_skips"]
    for _ in range(4):  # It warms up, records, and then replays.
        (src, dst), x = rng.integers(9, size=(2, 30)), rng.integers(9, size=9) / 4
        out = fw.to_numpy(function(*fw.arrays([src, dst, x])))
        assert_equal(out, np.bincount(dst, 2 * x[src], 9) + 1)
    assert counts["cudagraph_skips"] == skips


@pytest.mark.parametrize("name", ["sum", "max", "softmax", "gatv2 attention"])
def test_vmap_of_vjp(fw, torch, name):
    def differentiate(*arrays):
        out, pullback = torch.func.vjp(problem, *arrays[:-1])
        return out, *pullback(arrays[-1])

    problem, samples = step(fw, name), []
    for seed in range(3):
        problem.draw(seed)
        samples.append(problem.arrays())
    results = torch.vmap(differentiate)(*map(torch.stack, zip(*samples)))
    for seed in range(3):
        problem.draw(seed)
        problem.compare_arrays([x[seed] for x in results])


@pytest.mark.parametrize("kind", ["max mul src edge", "prod div src edge", *KINDS])
def test_forward_mode(fw, torch, kind):
    if kind in KINDS:
        problem = Attention(fw, graphs.small(), kind, dtype="float64")
    else:
        problem = Kernel(fw, graphs.small(), kind, dtypes="float64")
    directions = [np.cos(7 * x) for x in problem.inputs]
    arrays = (tuple(fw.arrays(x)) for x in (problem.inputs, directions))
    _, tangent = torch.func.jvp(problem, *arrays)
    assert_close(fw.to_numpy(tangent), problem.slopes(directions)[0], 0, 1e-7, problem)


def test_the_hessian_of_a_squared_sum(fw, torch):
    graph, x = graphs.star(2).graph.to(fw.device), fw.from_numpy(np.float32([1, 2]))

    def loss(x):
        return ef.copy_reduce("sum", graph, "src", x)[0] ** 2

    assert_equal(fw.to_numpy(torch.func.grad(loss)(x)), [6, 6])
    hessians = torch.vmap(torch.func.hessian(loss))(torch.stack([x, -x]))
    assert_equal(fw.to_numpy(hessians), np.full((2, 2, 2), 2))


def test_autocast_with_the_backward_pass_outside(fw, torch):
    graph = graphs.star(1).graph.to(fw.device)
    x = torch.tensor([2.0], dtype=torch.bfloat16, device=fw.device, requires_grad=True)
    w = torch.tensor([3.0], device=fw.device, requires_grad=True)
    with torch.autocast(x.device.type, torch.bfloat16):
        out = ef.binary_reduce("sum", "mul", graph, "src", "edge", x, w)
    out.sum().backward()
    assert (out.item(), x.grad.item(), w.grad.item()) == (6, 3, 2)
    assert (x.grad.dtype, w.grad.dtype) == (torch.bfloat16, torch.float32)


@pytest.fixture
def mask_of(fw):
    """With one edge at each node, the result is v times the mask."""
    graph = ef.Graph.from_edges(range(500), range(500), 500).to(fw.device)
    scores = fw.from_numpy(np.ones((500, 1), np.float32))
    return lambda v: ef.gat_attention(graph, scores, scores, v, dropout=0.5)


def test_with_no_seed_the_mask_follows_manual_seed(fw, torch, mask_of):
    v = torch.ones(500, 1, 1, device=fw.device)
    torch.manual_seed(1)
    first, second = mask_of(v), mask_of(v)
    torch.manual_seed(1)
    assert mask_of(v).equal(first)
    assert not first.equal(second)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_draws_the_same_mask(fw, torch, mask_of, reentrant):
    v = torch.ones(500, 1, 1, device=fw.device, requires_grad=True)
    out = torch.utils.checkpoint.checkpoint(mask_of, v, use_reentrant=reentrant)
    out.sum().backward()
    assert set(out.flatten().tolist()) == {0, 2}
    assert v.grad.equal(out)
