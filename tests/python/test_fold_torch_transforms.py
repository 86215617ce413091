"""Folds under PyTorch's autograd and transforms, other than `torch.compile`."""

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import edgefold as ef
from fold_layers import LAYERS
from fold_problems import edge_list, pull_back, to_tensor
from support import raises

# It has an empty row, and no parallel edges, whose ties finite differences would break.
EDGES = edge_list([0, 2, 1, 3, 0, 3, 2], [2, 0, 2, 0, 0, 3, 2], (4, 4))


@pytest.fixture(params=LAYERS)
def problem(request):
    return LAYERS[request.param].on(EDGES)


def inputs_of(problem):
    return [*map(to_tensor, problem.arrays)]


def loss(function):
    return lambda *xs: sum(y.sin().sum() for y in function(*xs))


def test_finite_differences(problem):
    torch.manual_seed(0)
    assert gradcheck(problem, problem.tensors(), check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(
        problem, problem.tensors(), check_fwd_over_rev=True, fast_mode=True
    )


def test_the_third_derivative(problem):
    problem.check(
        problem.derivatives(order=3), problem.derivatives(problem.dense, order=3)
    )


def test_a_gradient_for_one_array_at_a_time(problem):
    heads = [*map(to_tensor, problem.heads)]
    for i, expected in enumerate(problem.expected["gradients"]):
        inputs = inputs_of(problem)
        inputs[i].requires_grad_()
        assert_close(pull_back(problem(*inputs), [inputs[i]], heads)[0], expected)


@pytest.mark.parametrize("name", ["pna", "gatv2_with_edges"])
def test_a_gradient_from_one_result_at_a_time(name):
    problem = LAYERS[name].on(EDGES)
    inputs = problem.tensors()
    for pair in zip(problem(*inputs), problem.dense(*inputs), strict=True):
        assert_close(*[pull_back([y], inputs, [y.cos()]) for y in pair])


def test_forward_mode_with_one_tangent_at_a_time(problem):
    for i, tangent in enumerate(problem.tangents):
        with forward_ad.dual_level():
            inputs = inputs_of(problem)
            inputs[i] = forward_ad.make_dual(inputs[i], to_tensor(tangent))
            assert_close(
                *[
                    [forward_ad.unpack_dual(y).tangent for y in function(*inputs)]
                    for function in (problem, problem.dense)
                ]
            )


@pytest.mark.parametrize(
    "transform",
    [
        lambda f, n: grad(loss(f), n),
        jacrev,
        jacfwd,
        lambda f, n: hessian(loss(f), n),
        lambda f, n: jacrev(jacrev(loss(f), n), n),
        lambda f, n: jacrev(jacfwd(loss(f), n), n),
    ],
    ids=["grad", "jacrev", "jacfwd", "hessian", "jacrev-jacrev", "jacrev-jacfwd"],
)
def test_torch_func(problem, transform):
    inputs = inputs_of(problem)
    every = tuple(range(len(inputs)))
    assert_close(*[transform(f, every)(*inputs) for f in (problem, problem.dense)])


@pytest.mark.parametrize("is_gradient", [False, True], ids=["plain", "grad"])
def test_vmap_over_each_array_and_over_all(problem, is_gradient):
    inputs = inputs_of(problem)
    every = tuple(range(len(inputs)))
    ours, dense = (
        grad(loss(f), every) if is_gradient else f for f in (problem, problem.dense)
    )
    for mapped in [*([i] for i in every), every]:
        dims = tuple((0, -1, 1)[i % 3] if i in mapped else None for i in every)
        samples = [
            [x * scale if i in mapped else x for i, x in enumerate(inputs)]
            for scale in (1, -0.7, 0.4)
        ]
        stacked = [
            xs[0] if dim is None else torch.stack(xs, dim)
            for xs, dim in zip(zip(*samples), dims)
        ]
        expected = map(torch.stack, zip(*[dense(*sample) for sample in samples]))
        assert_close(vmap(ours, dims)(*stacked), tuple(expected))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_forward_mode_through_a_scalar_parameter(dtype):
    """PyTorch gives `1.0 + eps` a tangent in float64, whatever the type of `eps`."""
    x, eps = torch.ones(4, dtype=dtype), torch.tensor(0.5, dtype=dtype)
    out, tangent = torch.func.jvp(
        lambda eps: ef.fold("sum", EDGES.plain, ef.src(x) * (1.0 + eps)), (eps,), (eps,)
    )
    assert (out.tolist(), tangent.tolist()) == ([4.5, 0, 4.5, 1.5], [1.5, 0, 1.5, 0.5])


def test_forward_mode_in_forward_mode_raises():
    problem = LAYERS["gated"].on(EDGES)
    with raises(NotImplementedError, "forward"):
        jacfwd(jacfwd(problem))(*inputs_of(problem))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint(problem, reentrant):
    tensors = problem.tensors()
    values = checkpoint(problem, *tensors, use_reentrant=reentrant)
    torch.autograd.backward(values, [*map(to_tensor, problem.heads)])
    problem.check({"values": values, "gradients": [x.grad for x in tensors]})


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint_draws_the_same_mask_again(reentrant):
    def dropped(x):
        return ef.fold("none", EDGES.plain, ef.edge(x).dropout(0.5)) * x

    x = torch.ones(7, 30, requires_grad=True)
    out = checkpoint(dropped, x, use_reentrant=reentrant)
    out.sum().backward()
    assert out.unique().tolist() == [0, 2]
    assert_close(x.grad, 2 * out)


@pytest.mark.parametrize("name", LAYERS)
def test_autocast_does_not_narrow_a_product_that_was_moved(name):
    problem = LAYERS[name].on("shuffled", "float32")
    expected = problem.expected
    with torch.autocast("cpu", torch.bfloat16):
        problem.check(expected=expected)


def test_under_autocast_a_linear_layers_output_meets_a_parameter():
    linear, att = torch.nn.Linear(3, 2), torch.randn(2, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        h = linear(torch.randn(4, 3))
        out = ef.fold("sum", EDGES.plain, (ef.src(h) * att).tanh())
    expected = ef.ops.copy_u_sum(EDGES.plain, (h * att).tanh())
    assert (h.dtype, out.dtype) == (torch.bfloat16, torch.float32)
    assert_close(*[(y, pull_back([y], [h, att], [y])) for y in (out, expected)])


@pytest.mark.parametrize("name", ["gated", "relational", "edge_conv", "dropped"])
def test_a_result_may_be_changed_in_place(name):
    problem = LAYERS[name].on(EDGES)
    problem.check(
        problem.derivatives(lambda *xs: [y.mul_(4).div_(4) for y in problem(*xs)])
    )


def test_a_changed_result_never_gives_a_wrong_gradient(problem):
    """A backward pass that reads the result must refuse, as attention's does."""
    inputs = problem.tensors()
    values = [y.add_(3) for y in problem(*inputs)]
    try:
        gradients = pull_back(values, inputs, [*map(to_tensor, problem.heads)])
    except RuntimeError as error:
        assert "modified by an inplace operation" in str(error)
    else:
        problem.check({"gradients": gradients})


def test_an_input_that_is_changed_before_the_backward_pass_raises():
    problem = LAYERS["gated"].on(EDGES)
    inputs = [x * 1 for x in problem.tensors()]
    (out,) = problem(*inputs)
    inputs[0].add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


def test_inference_mode(problem):
    with torch.inference_mode():
        values = problem(*inputs_of(problem))
    assert all(y.is_inference() for y in values)
    problem.check({"values": values})
    problem.check()


class Model(torch.nn.Module):
    def __init__(self, problem):
        super().__init__()
        self.problem = problem

    def forward(self, *arrays):
        return self.problem(*arrays)


TRACERS = {
    "make_fx": lambda model, xs: make_fx(model)(*xs),
    "export": lambda model, xs: torch.export.export(model, xs, strict=False).module(),
}
if hasattr(torch.jit, "trace"):  # PyTorch 2.16 has none.
    TRACERS["jit"] = torch.jit.trace


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tracer", TRACERS.values(), ids=TRACERS)
@pytest.mark.parametrize("name", ["gatv2_with_edges", "relational", "dropped"])
def test_a_tracer_records_the_call_and_not_its_result(name, tracer):
    problem = LAYERS[name].on(EDGES)
    traced = tracer(Model(problem), tuple(-x.flip(0) for x in inputs_of(problem)))
    problem.check(problem.derivatives(traced, order=1))


@pytest.mark.parametrize("weighted", [False, True])
def test_vmap_of_derivatives_of_a_maximum_whose_winners_are_not_batched(weighted):
    graph = ef.Graph.from_edges([0, 1, 2, 1], [2, 2, 0, 0], 3)
    torch.manual_seed(0)
    x, w, biases = torch.randn(3, 4), torch.randn(4, 4), torch.randn(2, 4)

    def derivatives(bias):
        def top(x):
            message = ef.src(x) * ef.edge(w) if weighted else ef.src(x)
            return ef.fold("max", graph, message + bias).sin()

        return torch.stack([grad(lambda x: top(x).sum())(x), jvp(top, (x,), (x,))[1]])

    assert_close(vmap(derivatives)(biases), torch.stack([*map(derivatives, biases)]))
