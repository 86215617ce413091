"""torch.compile, always with fullgraph=True."""

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name
from support import run_python, to_torch
from user_functions import Cube, Ratio, Reversal


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch._dynamo.reset()


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, fullgraph=True, backend=backend, **options)


def kernel_of(problem):
    reducer, op, targets = problem.reducer, problem.op, problem.targets

    def kernel(graph, operands, maps=(), out_map=None, out_size=None):
        rest = (*targets, *operands, out_size, *maps)
        if op == "copy":
            return ef.copy_reduce(reducer, graph, *rest, out_map=out_map)
        return ef.binary_reduce(reducer, op, graph, *rest, out_map=out_map)

    return kernel


def check(problem, function, graph=None, **keywords):
    tensors = problem.tensors()
    out = function(problem.graph if graph is None else graph, tensors, **keywords)
    problem.check_output(out)
    problem.check_gradients(
        torch.autograd.grad(out, tensors, to_torch(problem.upstream))
    )


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_kernels(kernel):
    problem = Problem(graphs.small(), *kernel)
    check(problem, compiled(kernel_of(problem)))


@pytest.mark.parametrize("dynamic", [None, True])
def test_changing_graphs(dynamic):
    counter, function = CompileCounterWithBackend("aot_eager"), None
    for i in range(8):
        edges = graphs.with_degrees(
            [3, 0, 2 + 5 * i] + [1] * (i + 1), num_src=30 + i, seed=i
        )
        problem = Problem(edges, "max", "mul", ("src", "edge"))
        function = function or compiled(kernel_of(problem), counter, dynamic=dynamic)
        check(problem, function)
    assert counter.frame_count == (1 if dynamic else 2)


FIRST_CALL = """
import numpy as np, torch, edgefold as ef
from torch._dynamo.testing import CompileCounterWithBackend

def layer(graph, x):
    return ef.copy_reduce("max", graph, "src", 2 * x).relu()

counter = CompileCounterWithBackend("inductor")
fast = torch.compile(layer, fullgraph=True, backend=counter)
rng = np.random.default_rng(0)
for i in range(21):
    graph = ef.Graph.from_edges(*rng.integers(10 + i, size=(2, 50 + 7 * i)), 10 + i)
    x = torch.randn(10 + i, 5, requires_grad=True)
    outs = [fast(graph, x), layer(graph, x)]
    del graph  # The backward pass must not need it.
    assert outs[0].equal(outs[1])
    assert torch.equal(*[torch.autograd.grad(out, x, outs[1])[0] for out in outs])
print(counter.frame_count)
"""


def test_inductor_as_the_first_call_and_then_on_other_sizes():
    assert int(run_python(FIRST_CALL)) <= 2


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_a_graph_built_inside(backend):
    counter = CompileCounterWithBackend(backend)

    def step(ends, operands):
        graph = ef.Graph.from_edges(ends[1], ends[0], (7, 9)).reverse()
        return ef.binary_reduce("mean", "mul", graph, "src", "edge", *operands)

    function = compiled(step, counter)
    for seed in range(3):
        edges = graphs.with_degrees([5, 0, 4, 0, 4, 0, 4], num_src=9, seed=seed)
        ends = torch.tensor(np.stack([edges.src, edges.dst]))
        check(Problem(edges, "mean", "mul", ("src", "edge")), function, ends)
    assert counter.frame_count == 1
    with pytest.raises(ValueError, match="must be at least 0 and below"):
        function(ends + 5, Problem(edges, "mean", "mul", ("src", "edge")).tensors())


def test_edges_degrees_and_sorting():
    def facts(graph, x):
        ordered, perm = graph.sort_edges()
        degrees = graph.in_degrees(like=x), graph.out_degrees(like=x)
        return (
            *graph.edges(like=x),
            *degrees,
            *ordered.edges(like=x),
            torch.as_tensor(perm),
        )

    arguments = graphs.small().graph, torch.ones(1)
    assert_close(compiled(facts)(*arguments), facts(*arguments))


@pytest.mark.parametrize("reducer", ["sum", "max", "prod"])
def test_maps(reducer):
    rng, edges = np.random.default_rng(0), graphs.small()
    maps, out_map = (
        (rng.integers(4, size=9), rng.integers(5, size=17)),
        [0, 2, -1, 1, 2, 0, 1],
    )
    problem = Problem(
        edges,
        reducer,
        "mul",
        ("src", "edge"),
        maps=maps,
        out_map=np.array(out_map),
        out_size=4,
    )
    keywords = {
        "maps": [torch.tensor(maps[0]), maps[1]],
        "out_map": out_map,
        "out_size": 4,
    }
    check(problem, compiled(kernel_of(problem)), **keywords)


def test_out():
    def into(graph, x, out):
        ef.copy_reduce("sum", graph, "src", x, out=out)

    out = torch.empty(7)
    compiled(into)(graphs.small().graph, torch.ones(9), out)
    assert out.tolist() == graphs.small().graph.in_degrees().tolist()


def test_a_graph_held_by_a_module_under_autocast_and_checkpointing():
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.graph, self.linear = graphs.small().graph, torch.nn.Linear(4, 3)

        def convolve(self, x, w):
            return ef.binary_reduce(
                "sum", "mul", self.graph, "u", "e", self.linear(x), w
            )

        def forward(self, x, w):
            return torch.utils.checkpoint.checkpoint(
                self.convolve, x, w, use_reentrant=False
            )

    layer, x, w = Layer(), torch.randn(9, 4), torch.randn(17, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        outs = [model(x, w) for model in (compiled(layer), layer)]
    assert_close(
        *[(y, torch.autograd.grad(y.sum(), (w, layer.linear.weight))) for y in outs]
    )


def test_user_functions():
    def model(a, b):
        return Ratio()(Cube()(a), Reversal(2.0)(b, a))

    inputs = [torch.rand(3).add(1).requires_grad_() for _ in range(2)]
    # PyTorch 2.3 breaks the graph at an autograd.Function that is given an object.
    whole = torch.__version__ >= "2.4"
    fast = torch.compile(model, fullgraph=whole, backend="aot_eager")
    outs = [function(*inputs) for function in (fast, model)]
    assert_close(*[(y, torch.autograd.grad(y.sum(), inputs)) for y in outs])


def test_wrong_rows_are_found_while_compiling():
    function = compiled(lambda graph, x: ef.copy_reduce("sum", graph, "src", x))
    with pytest.raises(Exception, match="data must have 9 rows"):
        function(graphs.small().graph, torch.ones(8))


def test_double_backward_raises():
    problem = Problem(graphs.small(), "prod", "copy", ("edge",))
    (w,) = problem.tensors()
    out = compiled(kernel_of(problem))(problem.graph, [w])
    with pytest.raises(RuntimeError, match="double backward|does not require grad"):
        (dw,) = torch.autograd.grad(out.sum(), w, create_graph=True)
        dw.sum().backward()


def test_inference_mode_and_then_training():
    function = compiled(lambda graph, x: ef.copy_reduce("sum", graph, "src", x))
    with torch.inference_mode():
        graph = ef.Graph.from_edges([0, 0], [1, 1], 2)
        assert function(graph, torch.ones(2)).tolist() == [0, 2]
    x = torch.ones(2, requires_grad=True)
    assert torch.autograd.grad(function(graph, x).sum(), x)[0].tolist() == [2, 0]


def test_torch_func_inside(monkeypatch):
    if torch.__version__ < "2.4":  # It was off by default.
        monkeypatch.setattr(torch._dynamo.config, "capture_func_transforms", True)
    graph = graphs.small().graph
    loss = torch.func.grad(
        lambda x: ef.copy_reduce("max", graph, "src", x).square().sum()
    )
    x = torch.randn(4, 9)
    for function, argument in ((loss, x[0]), (torch.vmap(loss), x)):
        assert_close(compiled(function)(argument), function(argument))


def test_a_users_rule_is_not_ignored_under_torch_func():
    function = torch.func.grad(lambda x: Reversal(2.0)(x, x).sum())
    assert torch.compile(function, backend="aot_eager")(torch.ones(2)).tolist() == [
        -2,
        -2,
    ]
    torch._dynamo.reset()
    with pytest.raises(torch._dynamo.exc.Unsupported):
        compiled(function)(torch.ones(2))
