"""Messages that users write: each rule, and what happens to operations that have none."""

import inspect
import math

import pytest
import torch
import torch.nn.functional as F
from comparing import (
    EDGES,
    NODES,
    WIDTH,
    compare,
    enabled,
    features,
    is_fused,
    random_edges,
)
from custom import Custom, inputs
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import degree, scatter, softmax

import edgefold.scatter

UNARY = [
    *(
        torch.exp,
        torch.sin,
        torch.cos,
        torch.tanh,
        torch.sigmoid,
        torch.relu,
        torch.abs,
    ),
    *(torch.neg, torch.square, torch.clone, F.relu, F.silu, F.elu, F.gelu, F.softplus),
    *(
        F.selu,
        F.celu,
        F.mish,
        F.logsigmoid,
        F.relu6,
        F.hardtanh,
        F.leaky_relu,
        F.normalize,
    ),
]
FUSED = [
    lambda s, v, u, e, i: (
        (u.abs() + 1).log() * (v * v + 1).sqrt() / (v * v + 2).rsqrt()
    ),
    lambda s, v, u, e, i: 2 - u + 1 / (v**2 + 1) + (u * u + 1).reciprocal() - (-v),
    lambda s, v, u, e, i: s.vector - u * s.vector[None] / s.scale.sum(),
    lambda s, v, u, e, i: (
        F.gelu(u, approximate="tanh") + F.elu(v, 0.3) + F.celu(u, 2.0)
    ),
    lambda s, v, u, e, i: F.softplus(u * 9, 2, 3) + F.leaky_relu(v, 0.3),
    lambda s, v, u, e, i: u.clamp(-0.5, 0.5) + v.clamp_min(0) + torch.clip(u, max=0.2),
    lambda s, v, u, e, i: torch.maximum(u, v) + torch.min(u, s.vector),
    lambda s, v, u, e, i: torch.where((u > 0) & ~(v <= u) | (v == u), u, 0.5 * v),
    lambda s, v, u, e, i: u * (v > 0) + (u < 0).to(v.dtype) + u.type_as(v),
    lambda s, v, u, e, i: u.masked_fill(e[:, :1] > 0, -1.0) * (s.types == 1)[:, None],
    lambda s, v, u, e, i: u * s.types.view(-1, 1) + v.detach() * u,
    lambda s, v, u, e, i: F.prelu(u, s.vector) + F.prelu(v, s.vector[:1]),
    lambda s, v, u, e, i: s.layer_norm(s.lin(u) + s.lin_edge(e)),
    lambda s, v, u, e, i: s.batch_norm.eval()(u + v),
    lambda s, v, u, e, i: (
        u * (u - v).norm(dim=1, keepdim=True) + v * u.norm(1, -1)[:, None]
    ),
    lambda s, v, u, e, i: u * torch.linalg.vector_norm(u - v, dim=-1, keepdim=True),
    lambda s, v, u, e, i: u * F.cosine_similarity(u, v).unsqueeze(1),
    lambda s, v, u, e, i: u.softmax(-1) * v.mean(1, keepdim=True) + F.softmax(v, dim=1),
    lambda s, v, u, e, i: u * softmax((u * v).sum(-1), i)[..., None],
    lambda s, v, u, e, i: u * softmax(e[:, :1], i, num_nodes=NODES),
    lambda s, v, u, e, i: u / degree(i, NODES, u.dtype)[i].view(-1, 1),
    lambda s, v, u, e, i: u - scatter(u, i, 0, NODES, "mean")[i],
    lambda s, v, u, e, i: u * s.table(s.types) + s.table.weight[s.types],
    lambda s, v, u, e, i: torch.cat([u[:, 3:], v[..., :6:2], e], 1),
    lambda s, v, u, e, i: torch.stack([u, v], -1).flatten(1) * torch.cat([v, u], -1),
    lambda s, v, u, e, i: math.prod(u.chunk(2, 1)) + v.split([10, 4, 6], dim=-1)[0],
    lambda s, v, u, e, i: sum(u.unflatten(1, (4, 5)).unbind(1)) + v.narrow(1, 2, 5),
    lambda s, v, u, e, i: u.view(-1, 4, 5).select(1, -1).repeat(1, 4) * v.contiguous(),
    lambda s, v, u, e, i: (
        u[:, None].expand(-1, 3, -1) * v[:, None].transpose(1, 2)[:, :3]
    ),
    lambda s, v, u, e, i: u.unsqueeze(0).permute(1, 0, 2).squeeze(1),
    lambda s, v, u, e, i: (
        u @ s.lin.weight * (v @ s.vector)[:, None] + v.mm(s.lin.weight)
    ),
    lambda s, v, u, e, i: torch.bmm(e[:, None], u.view(-1, 4, 5)).squeeze(1),
    lambda s, v, u, e, i: (u.view(-1, 4, 1, 5) @ s.heads).view(-1, 12),
    lambda s, v, u, e, i: torch.einsum("ehi,hio->eho", u.view(-1, 4, 5), s.heads),
    lambda s, v, u, e, i: u * torch.einsum("ei,ei->e", u, v)[:, None],
    lambda s, v, u, e, i: torch.einsum("ei,oi->eo", u, s.lin.weight),
    lambda s, v, u, e, i: torch.einsum("ek,ei->eki", e, u),
    lambda s, v, u, e, i: F.relu(u.add_(v).mul_(2), inplace=True) + v.clamp_(max=3),
    lambda s, v, u, e, i: u * u.new_ones(len(u), 1) * u.size(1) + u.new_tensor(2.0),
    lambda s, v, u, e, i: u * (u * v).sum(1).detach().std(),
]
NOT_FUSED = [
    ("erf", lambda s, v, u, e, i: torch.erf(u + v) * u),
    ("batch_norm", lambda s, v, u, e, i: s.batch_norm(u + v).relu()),
    ("mean", lambda s, v, u, e, i: u - u.mean(0)),
    ("max", lambda s, v, u, e, i: u * v.max(1, keepdim=True)[0]),
    ("__getitem__", lambda s, v, u, e, i: u[torch.arange(EDGES).flip(0)] * v),
    ("transpose", lambda s, v, u, e, i: u.view(-1, 4, 5).transpose(1, 2)),
    ("view", lambda s, v, u, e, i: u.view(-1, 2 * WIDTH).flip(1).view(-1, WIDTH)),
    ("add", lambda s, v, u, e, i: torch.add(u, v, alpha=2)),
    ("pow", lambda s, v, u, e, i: (u.abs() + 1) ** s.vector),
    ("float", lambda s, v, u, e, i: u.float().double()),
    ("flip", lambda s, v, u, e, i: u * e.repeat(1, 5).flip(1)),
    ("mul", lambda s, v, u, e, i: (u * 1j).imag),
]


def source(function):
    return inspect.getsource(function).split(":", 1)[1].strip()[:50]


@pytest.mark.parametrize("function", UNARY, ids=lambda f: f.__name__)
def test_a_function_and_its_derivative_at_kinks(function):
    x, edge_index, e = inputs()
    x[:, :4] = torch.tensor([0.0, 1.0, -1.0, 6.0])
    layer = Custom(lambda s, v, u, e, i: function(u) * v)
    assert is_fused(compare(layer, x, edge_index, e))


@pytest.mark.parametrize("bounds", [(0, None), (None, 1), (0, 1)], ids=str)
def test_clamp_has_pytorchs_derivative_at_a_bound(bounds):
    x, edge_index, e = inputs()
    layer = Custom(lambda s, v, u, e, i: u.clamp(*bounds))
    assert is_fused(compare(layer, x.round(), edge_index, e))


@pytest.mark.parametrize("function", FUSED, ids=source)
def test_a_message_is_fused(function):
    report = compare(Custom(function), *inputs())
    assert is_fused(report), report


@pytest.mark.parametrize(("name", "function"), NOT_FUSED, ids=[x[0] for x in NOT_FUSED])
def test_a_message_runs_as_before_and_the_report_says_why(name, function):
    (row,) = compare(Custom(function), *inputs(), order=2)
    assert not row.fused and row.reason.split(":")[0] == name


def test_a_message_beyond_the_limit_of_operations():
    def long(s, v, u, e, i):
        for step in range(400):
            u = (u * (1 + step / 1e4) + v).tanh()
        return u

    assert not is_fused(compare(Custom(long), *inputs()))


@pytest.mark.parametrize("edges", [0, 1, 2, WIDTH, NODES])
def test_a_number_of_edges_that_equals_another_size(edges):
    def message(s, v, u, e, i):
        hidden = u * s.vector + s.lin_edge(e) @ (2 * s.lin.weight)
        return hidden * softmax((u * v).sum(-1, keepdim=True), i)

    edge_index = random_edges()[:, :edges]
    compare(Custom(message), features(), edge_index, features(edges, 4), order=2)


class OwnSum(MessagePassing):
    def __init__(self, add):
        super().__init__()
        self.add = add

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return x_i * x_j

    def aggregate(self, inputs, index, dim_size):
        return self.add(inputs.new_ones(dim_size, inputs.size(1)), index, inputs)

    def update(self, inputs, x):
        inputs += x
        return inputs


@pytest.mark.parametrize(
    "add",
    [
        lambda out, i, m: out.index_add_(0, i, m),
        lambda out, i, m: edgefold.scatter.scatter_sum(m, i, 0, out),
        lambda out, i, m: edgefold.scatter.scatter_mean(m, i, 0, dim_size=NODES),
        lambda out, i, m: torch.index_add(out, 0, i, source=m),
        lambda out, i, m: out.scatter_add_(0, i[:, None].expand_as(m), m),
        lambda out, i, m: out.scatter_add(-2, i[:, None].expand(m.shape), m),
    ],
)
def test_a_sum_that_the_layer_writes_itself(add):
    assert is_fused(compare(OwnSum(add), features(), random_edges(), order=2))


@pytest.mark.parametrize(
    "add",
    [
        lambda out, i, m: out.index_add_(0, i, m, alpha=2),
        lambda out, i, m: out.index_add_(0, i.flip(0), m),
        lambda out, i, m: out.scatter_add_(
            0, (i[:, None] + torch.arange(WIDTH)) % NODES, m
        ),
        lambda out, i, m: scatter(m, i // 2, 0, NODES),
    ],
)
def test_a_sum_over_something_else_than_the_destinations(add):
    assert not is_fused(compare(OwnSum(add), features(), random_edges()))


@pytest.mark.parametrize("build", [False, True])
@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_has_one_mask_that_follows_the_seed(build, inplace):
    def message(s, v, u, e, i):
        s.dropped = F.dropout(u * 1, 0.25, inplace=inplace)
        return torch.cat(
            [s.dropped, s.dropped.flip(1).flip(1) if build else s.dropped], 1
        )

    layer, (x, edge_index, e) = Custom(message), inputs()
    with enabled(), torch.no_grad():
        outs = []
        for seed in (6, 5, 5):
            torch.manual_seed(seed)
            outs.append(layer(x, edge_index, e))
    assert torch.equal(outs[1], outs[2]) and not torch.equal(outs[0], outs[1])
    kept = layer.dropped != 0
    assert 0.7 < kept.double().mean() < 0.8
    torch.testing.assert_close(layer.dropped, x[edge_index[0]] * kept / 0.75)
    expected = scatter(layer.dropped, edge_index[1], 0, NODES).repeat(1, 2)
    torch.testing.assert_close(outs[2], expected)
