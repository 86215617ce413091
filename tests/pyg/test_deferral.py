"""Computing a tensor later than the program says must not change what it means."""

import copy
import pickle

import pytest
import torch
from comparing import (
    NODES,
    WIDTH,
    assert_same,
    compare,
    enabled,
    features,
    is_fused,
    random_edges,
)
from custom import Custom, inputs
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric.nn import (
    EdgeConv,
    GATConv,
    GATv2Conv,
    GCNConv,
    MessagePassing,
    TransformerConv,
)
from torch_geometric.utils import softmax

import edgefold as ef

MESSAGES = []


def message(function):
    MESSAGES.append(function)
    return function


@message
def a_buffer_changes_after_it_is_read(s, v, u, e, i):
    before = u + s.scale
    s.scale.mul_(2)
    return before * (v + s.scale)


@message
def a_parameter_changes_through_data(s, v, u, e, i):
    before = u + s.vector
    s.vector.data[:3] = 7
    return before


@message
def a_parameter_gets_other_data(s, v, u, e, i):
    before = u + s.vector
    s.vector.data = s.vector.data * 3
    return before


@message
def a_buffer_changes_through_numpy(s, v, u, e, i):
    before = u + s.scale
    s.scale.numpy()[:] = 5
    return before


@message
def edge_data_changes_through_a_view_and_out(s, v, u, e, i):
    weights = e.detach().repeat(1, 5).flip(0)
    before = u + weights
    torch.neg(weights[:, :2], out=weights[:, 2:4])
    return before


@message
def running_statistics_change(s, v, u, e, i):
    before = s.batch_norm.eval()(u.detach()).detach()
    s.batch_norm.train()(torch.arange(2.0 * WIDTH).view(2, -1).double())
    return before * v


@message
def a_view_is_written(s, v, u, e, i):
    total = u + v
    total.view(-1, 4, 5)[:, 0].mul_(3)
    return total


@message
def the_base_of_a_view_is_written(s, v, u, e, i):
    total = u + v
    view = total[:, :5]
    total += 1
    return view


@message
def a_tensor_is_written_after_it_is_read(s, v, u, e, i):
    total = u + v
    before = total + 1
    total *= 2
    return before * total


@message
def a_copy_is_written(s, v, u, e, i):
    total = u + v
    other = total.clone()
    other[:, 0] = 0
    return total * other


@message
def a_built_tensor_is_written_after_it_is_read(s, v, u, e, i):
    total = u + v
    before = total + 1
    total[::2] = 0
    return before * total


@message
def part_is_without_gradients(s, v, u, e, i):
    with torch.no_grad():
        gate = (s.lin(u) + v).sigmoid()
    assert not gate.requires_grad
    return gate * u


@message
def a_tensor_is_built_where_there_are_no_gradients(s, v, u, e, i):
    hidden = s.lin(u)
    with torch.no_grad():
        largest = hidden.max()
    return hidden / largest


@message
def a_write_is_without_gradients(s, v, u, e, i):
    total = u + v
    with torch.no_grad():
        total.clamp_(min=0)
    return total


@message
def the_message_differentiates(s, v, u, e, i):
    energy = s.lin(u - v).tanh().sum()
    return torch.autograd.grad(energy, u, create_graph=True)[0]


@message
def a_gradient_has_a_hook(s, v, u, e, i):
    total = u + v
    before = total.sin()
    total.register_hook(lambda gradient: -gradient)
    return before * total


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


@message
def an_autograd_function(s, v, u, e, i):
    return Reversal.apply(u + v) * u


reverse = Reversal.apply


@message
def an_autograd_function_that_was_bound_before(s, v, u, e, i):
    return reverse(u + v) * reverse(e.repeat(1, 5).flip(0))


@message
def edgefold_itself(s, v, u, e, i):
    graph = ef.Graph.from_edges(i, i, NODES)
    return ef.fold("none", graph, ef.edge(u * v).tanh() * ef.edge(s.lin_edge(e)))


def scripted_gate(a, b):
    return a.sigmoid() * b.view(-1, 20) + a


@message
def a_scripted_function(s, v, u, e, i):
    hidden = s.lin(u)
    return torch.jit.script(scripted_gate)(hidden, hidden * v) * hidden


@message
def a_compiled_function(s, v, u, e, i):
    return torch.compile(scripted_gate, backend="eager")(s.lin(u), v)


@message
def a_vmapped_function(s, v, u, e, i):
    return torch.vmap(torch.outer)(u + v, e).flatten(1)


@message
def a_function_of_torch_func(s, v, u, e, i):
    return torch.func.grad(lambda a: (a.sin() * v).sum())(u + v)


@message
def a_checkpoint(s, v, u, e, i):
    return checkpoint(lambda a: s.lin(a * v).erf().tanh(), u + v, use_reentrant=False)


@message
def a_sparse_tensor(s, v, u, e, i):
    weights = (u * v).sum(1)
    return u * torch.sparse_coo_tensor(i[None], weights, (NODES,)).to_dense()[i, None]


@message
def a_tensor_that_cpp_holds(s, v, u, e, i):
    total = u + v
    held = torch.jit.script(scripted_gate)(total, total)
    return total.erf() * held * torch.mul(input=total.cos().erf(), other=total)


@message
def another_layer(s, v, u, e, i):
    chain = torch.stack([torch.arange(1, len(i)), torch.arange(len(i) - 1)])
    return GCNConv(WIDTH, WIDTH).double()(u + v, chain) * u


@pytest.mark.parametrize("function", MESSAGES, ids=lambda f: f.__name__)
def test_a_message_means_what_it_did(function):
    compare(Custom(function), *inputs())


def test_a_reentrant_checkpoint_in_a_message():
    def reentrant(s, v, u, e, i):
        return checkpoint(lambda a: s.lin(a).tanh(), u + v, use_reentrant=True)

    def gradients(layer):
        layer(*given).sum().backward()
        return [given[0].grad.clone(), layer.lin.weight.grad]

    layer, given = Custom(reentrant), inputs()
    given[0].requires_grad_()
    expected = gradients(copy.deepcopy(layer))
    given[0].grad = None
    with enabled():
        assert_same(gradients(layer), expected)


class Overwriting(MessagePassing):
    def forward(self, x, edge_index):
        edge_index, x = edge_index.clone(), x * 1
        weights = self.edge_updater(edge_index, x=x)
        x.data.mul_(2)
        edge_index[0] = edge_index[0].flip(0)
        return self.propagate(edge_index, x=x, weights=weights)

    def edge_update(self, x_i, x_j):
        return (x_i + x_j).sum(1, keepdim=True)

    def message(self, x_j, weights, edge_index):
        edge_index[1] = edge_index[1].flip(0)
        return x_j * weights


def test_the_inputs_change_between_the_stages_of_a_layer():
    with torch.no_grad():
        compare(Overwriting(), features(), random_edges(), order=0)


def keeps_weights(s, v, u, e, i):
    s.weights = softmax((u * v).sum(1, keepdim=True), i)
    return s.weights * u


def test_what_a_layer_keeps_is_a_plain_tensor_with_a_gradient():
    def run(layer):
        x, edge_index, e = given
        out = layer(x, edge_index, e)
        (gradient,) = torch.autograd.grad(out.sin().sum(), layer.weights)
        x.data += 1
        weights = pickle.loads(pickle.dumps(layer.weights))
        x.data -= 1
        return [out, gradient, weights]

    layer, given = Custom(keeps_weights), inputs()
    given[0].requires_grad_()
    expected = run(layer)
    with enabled():
        assert_same(run(layer), expected)
    del layer.weights
    assert is_fused(compare(layer, *given))


def test_what_a_message_keeps_elsewhere_has_its_gradient_and_attributes():
    def keeping(s, v, u, e, i):
        kept["weights"] = weights = softmax((u * v).sum(1, keepdim=True), i)
        weights.note = torch.tensor(3)
        return weights * u

    def run():
        out = layer(*given)
        kept["weights"].retain_grad()
        out.sin().sum().backward()
        return [kept["weights"].grad, kept["weights"].note]

    layer, given, kept = Custom(keeping), inputs(), {}
    given[0].requires_grad_()
    expected = run()
    with enabled():
        assert_same(run(), expected)


def test_a_hook_asks_for_the_attention_weights():
    layer = GATConv(WIDTH, 4).double()
    layer.register_forward_pre_hook(
        lambda _, args, kwargs: (args, {"return_attention_weights": True}),
        with_kwargs=True,
    )
    compare(layer, features(), random_edges())


@pytest.mark.parametrize("kind", [GATConv, GATv2Conv, TransformerConv])
def test_attention_weights_that_are_returned_have_a_gradient(kind):
    def run():
        out, (index, weights) = layer(x, edge_index, return_attention_weights=True)
        found = [
            out,
            index.clone(),
            weights,
            *torch.autograd.grad(out.sin().sum(), weights),
        ]
        if index is not edge_index:
            index.zero_()  # It is the caller's to change.
        return found

    layer, x, edge_index = kind(WIDTH, 6, heads=3).double(), features(), random_edges()
    expected = run()
    with enabled():
        assert_same(run(), expected)
        assert_same(run(), expected)
    assert is_fused(compare(layer, x, edge_index, return_attention_weights=True))


def test_a_module_in_the_message_has_a_hook():
    def run():
        seen.clear()
        out = layer(x, edge_index)
        return [out, *seen, *torch.autograd.grad(out.sin().sum(), seen)]

    layer, seen = EdgeConv(nn.Linear(2 * WIDTH, 8), "sum").double(), []
    layer.nn.register_forward_hook(lambda module, args, out: seen.append(out))
    x, edge_index = features(), random_edges()
    expected = run()
    with enabled():
        assert_same(run(), expected)


def test_a_module_in_the_message_has_a_backward_hook():
    layer = EdgeConv(nn.Linear(2 * WIDTH, 8), "sum").double()
    layer.nn.register_full_backward_hook(lambda module, into, out: (into[0] * 3,))
    compare(layer, features(), random_edges())


@pytest.mark.parametrize(
    ("stage", "hook"),
    [
        ("propagate_forward_pre", lambda m, args: (args[0].flip(0), *args[1:])),
        ("propagate_forward", lambda m, args, out: out * 2),
        ("message_forward_pre", lambda m, args: {k: x + 1 for k, x in args[0].items()}),
        (
            "message_forward",
            lambda m, args, out: torch.tensor(out.tolist(), dtype=out.dtype),
        ),
        ("aggregate_forward", lambda m, args, out: out.sin()),
        ("edge_update_forward", lambda m, args, out: out * 2),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_pygs_hooks(stage, hook):
    layer = GATConv(WIDTH, WIDTH).double()
    getattr(layer, f"register_{stage}_hook")(hook)
    compare(layer, features(), random_edges())
