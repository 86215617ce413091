"""torch.func, checkpointing, inference mode, tracers and DataLoader workers."""

import io

import pytest
import torch
from torch.func import grad, hessian, jacfwd, jacrev, vmap
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name
from support import raises, run_python, to_torch


@pytest.fixture(params=KERNELS, ids=kernel_name)
def problem(request):
    shapes = ((2, 3), (2, 3) if request.param[1] == "dot" else (2, 1))
    return Problem(graphs.small(), *request.param, shapes)


def inputs_of(problem):
    return [to_torch(x) for x in problem.operands]


def loss(function):
    return lambda *xs: function(*xs).sin().sum()


@pytest.mark.parametrize(
    "transform",
    [
        lambda f, n: grad(loss(f), n),
        jacrev,
        jacfwd,
        lambda f, n: hessian(loss(f), n),
        lambda f, n: jacrev(jacrev(loss(f), n), n),
    ],
    ids=["grad", "jacrev", "jacfwd", "hessian", "jacrev-jacrev"],
)
def test_derivatives(problem, transform):
    inputs = inputs_of(problem)
    every = tuple(range(len(inputs)))
    assert_close(
        transform(problem, every)(*inputs), transform(problem.dense, every)(*inputs)
    )


@pytest.mark.parametrize("dims", [(0, 0), (2, None), (None, 1), (-1, 0)], ids=str)
@pytest.mark.parametrize(
    "wrap", [lambda f: f, lambda f: grad(loss(f))], ids=["plain", "grad"]
)
def test_vmap(problem, dims, wrap):
    inputs = inputs_of(problem)
    dims = (
        dims[: len(inputs)] if any(d is not None for d in dims[: len(inputs)]) else (1,)
    )
    samples = [
        [x if dim is None else x.roll(i, 0) for x, dim in zip(inputs, dims)]
        for i in range(4)
    ]
    stacked = [
        xs[0] if dim is None else torch.stack(xs, dim)
        for xs, dim in zip(zip(*samples), dims)
    ]
    expected = torch.stack([wrap(problem.dense)(*sample) for sample in samples])
    assert_close(vmap(wrap(problem), dims)(*stacked), expected)


def test_vmap_of_one_weight_for_each_edge_in_two_levels():
    problem = Problem(graphs.small(), "max", "mul", ("src", "edge"), ((3,), ()))
    x, w = inputs_of(problem)
    xs, ws = torch.stack([x, -x]), torch.stack([w, w.flip(0), 2 * w])
    both = vmap(vmap(grad(loss(problem), 1), (None, 0)), (0, None))(xs, ws)
    expected = [[grad(loss(problem.dense), 1)(x, w) for w in ws] for x in xs]
    assert_close(both, torch.stack([torch.stack(row) for row in expected]))


def test_forward_mode_in_forward_mode_raises():
    problem = Problem(graphs.small(), "prod", "copy", ("edge",))
    with raises(NotImplementedError, "forward"):
        jacfwd(jacfwd(problem))(*inputs_of(problem))


@pytest.mark.parametrize("derivative", ["jacobian", "hessian"])
def test_batched_cotangents_of_the_old_vmap(problem, derivative):
    def function(*tensors):
        out = problem(*tensors).sin()
        return out if derivative == "jacobian" else out.sum()

    find, tensors = getattr(torch.autograd.functional, derivative), problem.tensors()
    expected = find(function, tensors)
    torch.testing.assert_close(find(function, tensors, vectorize=True), expected)


def test_batched_tangents_of_the_old_vmap_raise():
    problem = Problem(graphs.small(), "sum", "copy", ("src",))
    with raises(NotImplementedError, "torch.func"):
        torch.autograd.functional.jacobian(
            problem, problem.tensors(), vectorize=True, strategy="forward-mode"
        )


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint(problem, reentrant):
    tensors = problem.tensors()
    out = checkpoint(problem, *tensors, use_reentrant=reentrant)
    out.backward(to_torch(problem.upstream))
    problem.check_gradients([x.grad for x in tensors])


def test_inference_mode(problem):
    with torch.inference_mode():
        out = problem(*inputs_of(problem))
        assert out.is_inference()
        problem.check_output(problem(*problem.tensors(), out=torch.empty_like(out)))
    problem.check_output(out)
    with raises(ValueError, "out"):
        problem(*inputs_of(problem), out=out)


class Layer(torch.nn.Module):
    def __init__(self, problem):
        super().__init__()
        self.problem = problem

    def forward(self, x, w):
        return self.problem(x, w)


TRACERS = {
    "make_fx": lambda layer, xs: make_fx(layer)(*xs),
    "export": lambda layer, xs: torch.export.export(layer, xs, strict=False).module(),
}
if hasattr(torch.jit, "trace"):  # PyTorch 2.16 has none.
    TRACERS["jit"] = torch.jit.trace


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tracer", TRACERS.values(), ids=TRACERS)
def test_a_tracer_records_the_call_and_not_its_result(tracer):
    problem = Problem(graphs.small(), "max", "mul", ("src", "edge"))
    traced = tracer(Layer(problem), tuple(-x.flip(0) for x in inputs_of(problem)))
    tensors = problem.tensors()
    out = traced(*tensors)
    problem.check_output(out)
    problem.check_gradients(
        torch.autograd.grad(out, tensors, to_torch(problem.upstream))
    )


def test_a_model_that_holds_a_graph_is_saved_whole():
    model = torch.nn.Linear(1, 1)
    model.graph = graphs.small().graph
    torch.save(model, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False).graph
    assert isinstance(loaded, ef.Graph)
    assert loaded.edges()[0].tolist() == graphs.small().src.tolist()


DATA_LOADER = """
import torch, edgefold as ef

torch.set_num_threads(2)
ef.set_num_threads(2)
src, dst = torch.randint(3000, (2, 200_000))
graph, x = ef.Graph.from_edges(src, dst, 3000), torch.randn(3000, 32)

class Batches(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, i):
        own = ef.Graph.from_edges(src[i:], dst[i:], 3000)
        outs = [ef.copy_reduce("max", g, "src", x) for g in (graph, own)]
        return own.share_memory() if i % 2 else own, *outs

first = ef.copy_reduce("max", graph, "src", x)
loader = torch.utils.data.DataLoader(
    Batches(), None, num_workers=2, multiprocessing_context="fork", timeout=60
)
for own, on_parents, on_own in loader:
    again = ef.copy_reduce("max", own, "src", x)
    print(own.num_edges, on_parents.equal(first), on_own.equal(again))
"""


def test_forked_data_loader_workers():
    expected = [f"{200_000 - i} True True" for i in range(4)]
    assert run_python(DATA_LOADER).splitlines() == expected
