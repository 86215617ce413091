"""The attentions under PyTorch's transforms, to the second derivative."""

import pytest
import torch
from torch.func import grad, hessian, jacfwd, jacrev, vmap
from torch.testing import assert_close

import graphs
from attention_problems import KINDS, Attention
from support import to_torch


@pytest.fixture(params=[(kind, rate) for kind in KINDS for rate in (0, 0.3)], ids=str)
def problem(request):
    kind, dropout = request.param
    problem = Attention(
        graphs.with_degrees([3, 0, 2, 2], num_src=3), kind, 2, 2, 2, dropout=dropout
    )
    problem.inputs[3][problem.edges.dst == 3, 0] = -torch.inf
    return problem


def loss(function):
    return lambda *xs: function(*xs).sin().sum()


@pytest.mark.parametrize(
    "transform",
    [
        jacrev,
        jacfwd,
        lambda f, n: hessian(loss(f), n),
        lambda f, n: jacrev(jacrev(loss(f), n), n),
        lambda f, n: jacrev(jacfwd(loss(f), n), n),
    ],
    ids=["jacrev", "jacfwd", "hessian", "jacrev-jacrev", "jacrev-jacfwd"],
)
def test_derivatives(problem, transform):
    inputs = problem.tensors()
    every = tuple(range(len(inputs)))
    assert_close(
        transform(problem, every)(*inputs), transform(problem.dense, every)(*inputs)
    )


def test_a_gradient_penalty_and_its_gradient(problem):
    def derivatives(function):
        inputs, found = problem.tensors(requires_grad=True), []
        value = loss(function)(*inputs)
        for _ in range(3):
            found.append(torch.autograd.grad(value, inputs, create_graph=True))
            value = sum(gradient.square().sum() for gradient in found[-1])
        return found

    assert_close(derivatives(problem), derivatives(problem.dense))


def test_vmap(problem):
    src, *rest = problem.tensors()
    samples = torch.stack([src, -src, 2 * src], 1)
    dims = (1, *[None] * len(rest))
    assert_close(
        *[
            vmap(grad(loss(f), (0, 2)), dims)(samples, *rest)
            for f in (problem, problem.dense)
        ]
    )


def test_compile(problem):
    torch._dynamo.reset()
    compiled = torch.compile(
        lambda *xs: problem(*xs), fullgraph=True, backend="aot_eager"
    )
    inputs = problem.tensors(requires_grad=True)
    out = compiled(*inputs)
    problem.check([out, *torch.autograd.grad(out, inputs, to_torch(problem.upstream))])


def test_seeds_under_compile():
    torch._dynamo.reset()
    problem = Attention(graphs.small(), "gatv2", dropout=0.5)
    inputs = problem.tensors()
    compiled = torch.compile(
        lambda seed: problem(*inputs, seed=seed), fullgraph=True, backend="aot_eager"
    )
    for seed in [*range(3, 20), torch.tensor(3)]:  # More than the limit on recompiling.
        assert compiled(seed).equal(problem(*inputs, seed=seed))
    assert not compiled(None).equal(compiled(None))


def test_vmap_over_no_samples(problem):
    src, *rest = problem.tensors()
    out = vmap(lambda x: problem(x, *rest))(src.new_empty(0, *src.shape))
    assert out.shape == (0, *problem.upstream.shape)
