"""Messages written inside a function that `torch.compile` takes with no graph break."""

import operator

import numpy as np
import pytest
import torch
import torch._inductor.config
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

import edgefold as ef
from dropout_mask import dropout_factors
from fold_generator import random_fold
from fold_layers import LAYERS
from fold_problems import GRAPHS, as_tuple, build, with_degrees

GRAPH = build(GRAPHS["shuffled"])  # It has 11 nodes.
# An older compiler breaks the graph at some operators, and then only results are tested.
WHOLE = torch.__version__ >= "2.10"


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch._dynamo.reset()


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, fullgraph=WHOLE, backend=backend, **options)


def step_of(layer):
    function = layer.function
    return lambda graph, arrays, maps: function(ef, graph, *arrays, *maps)


def check(problem, step, graph=None):
    graph = problem.graph if graph is None else graph
    maps = [*map(torch.tensor, problem.maps)]
    inputs = problem.tensors()
    values = as_tuple(step(graph, inputs, maps))
    heads = [
        torch.tensor(x.astype(float)).to(y.dtype) for x, y in zip(problem.heads, values)
    ]
    gradients = torch.autograd.grad(values, inputs, heads, materialize_grads=True)
    problem.check({"values": values, "gradients": gradients})


@pytest.mark.parametrize("name", LAYERS)
def test_layers(name):
    check(LAYERS[name].on("padded"), compiled(step_of(LAYERS[name])))


def augmented(m, other, matrix):
    m += other
    m *= other
    m -= other
    m /= 2
    m **= 2
    m @= matrix
    mask = m > 0
    mask &= m < 9
    mask |= m > 20
    return m * mask


# The compiler has a rule of its own for each of Python's operators.
OPERATORS = {
    "with a Message": lambda m, t: (m + m) * (m - m.sin()) / m.exp(),
    "with a tensor": lambda m, t: (((m + t[0]) * t[1]) - t[2]) / t[0],
    "after a tensor": lambda m, t: t[0] / (t[2] - t[1] * (t[0] + m)).exp(),
    "with a number": lambda m, t: ((m + 1) * 2 - 0.5) / 3,
    "after a number": lambda m, t: 3 / (0.5 - 2 * (1 + m)).exp(),
    "with a NumPy scalar": lambda m, t: m / np.sqrt(t.shape[0]),
    "augmented by a Message": lambda m, t: augmented(m, m.cos(), m[:, None] * t),
    "augmented by a tensor": lambda m, t: augmented(m, t[0], t),
    "negation": lambda m, t: -m,
    "abs": lambda m, t: abs(m),
    "power": lambda m, t: m**2,
    "a product with a tensor": lambda m, t: m @ t,
    "a product with a Message": lambda m, t: m @ (m[:, None] * t),
    "order": lambda m, t: m * (m < 0) + (m >= m.cos()) * m + m * (m > t[0]) * (m <= 1),
    "equality": lambda m, t: ef.where(m.relu() == 0, m, 2) * (m.relu() != m),
    "and, or": lambda m, t: m * ((m > 0) & (m < 1) | (m < -1)),
    "not": lambda m, t: m * ~(m > 0),
    "indices": lambda m, t: m[None, ..., ::-1][0, 1:] * m[-1],
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operators(name):
    def step(x, t):
        return ef.fold("sum", GRAPH, OPERATORS[name](ef.src(x), t))

    x, t = torch.randn(11, 3), torch.rand(3, 3) + 0.5
    assert_close(compiled(step, "eager")(x, t), step(x, t))


def test_comparisons_with_a_tensor_on_either_side():
    comparisons = [getattr(operator, x) for x in ("eq", "ne", "lt", "le", "gt", "ge")]

    def step(x, t):
        m = ef.src(x)
        masks = [op(a, b) for op in comparisons for a, b in ((m, t), (t, m))]
        return ef.fold("sum", GRAPH, ef.concat([mask * 1 for mask in masks]))

    x, t = torch.ones(11, 3), torch.arange(3.0)
    assert_close(compiled(step, "eager")(x, t), step(x, t))


def test_a_product_with_the_tensor_first_raises():
    """Dynamo may swap the operands of `@`, which must not make this `m @ t`."""

    def step(x, t):
        return ef.fold("sum", GRAPH, t @ ef.src(x))

    for function in step, compiled(step, "eager"):
        with pytest.raises((TypeError, torch._dynamo.exc.TorchDynamoException)):
            function(torch.ones(11, 3), torch.ones(3, 3))


@pytest.mark.parametrize("seed", range(8))
def test_random_folds(seed):
    problem = random_fold(seed, "bipartite", "float32")
    check(problem, compiled(step_of(problem.layer)))


# Inductor would spend a minute on probing the CPU, for no kernel of its own.
@torch._inductor.config.patch({"cpp.vec_isa_ok": False, "fx_graph_cache": False})
def test_inductor():
    check(
        LAYERS["gated"].on("shuffled"), compiled(step_of(LAYERS["gated"]), "inductor")
    )


@pytest.mark.parametrize("dynamic", [None, True])
@pytest.mark.parametrize("name", ["gatv2_with_edges", "relational"])
def test_changing_graphs(name, dynamic):
    counter = CompileCounterWithBackend("aot_eager")
    step = compiled(step_of(LAYERS[name]), counter, dynamic=dynamic)
    for i in range(5):
        edges = with_degrees([3, 0, 9 + 5 * i, 2] + [1] * (i + 1), num_src=50 + i)
        check(LAYERS[name].on(edges, seed=i), step)
    assert counter.frame_count == (1 if dynamic else 2) or not WHOLE


def test_changing_widths_and_numbers():
    def step(x, y, slope):
        m = (ef.src(x) * slope + ef.dst(y)).leaky_relu(slope)
        return ef.fold("sum", GRAPH, m.reshape(2, -1).softmax()[:, 1:] / m.shape[0])

    fast = compiled(step)
    for width, slope in (4, 0.1), (6, 0.2), (10, 0.3):
        x, y = torch.randn(2, 11, width)
        assert_close(fast(x, y, slope), step(x, y, slope))


@pytest.mark.parametrize("dynamic", [None, True])
def test_a_message_that_crosses_a_graph_break(dynamic):
    def step(x, w):
        m = (ef.src(x) * 0.5).reshape(2, -1)[:, 1:]
        torch._dynamo.graph_break()
        return ef.fold("sum", GRAPH, (m @ w).tanh().sum(0) * m[0, :1])

    fast = torch.compile(step, backend="aot_eager", dynamic=dynamic)
    for width in 3, 4, 5:
        x, w = torch.randn(11, 2 * width), torch.randn(width - 1, width)
        assert_close(fast(x, w), step(x, w))


def test_a_masked_graph_built_inside():
    layer, counter = LAYERS["relational"], CompileCounterWithBackend("aot_eager")
    inner = step_of(layer)

    def step(edges, arrays, maps):
        graph = ef.Graph.from_edges(edges[0], edges[1], (6, 5), mask=edges[2])
        return inner(graph, arrays, maps)

    fast = compiled(step, counter)
    for seed in range(2):
        problem = layer.on("padded", seed=seed)
        edges = problem.edges
        check(problem, fast, [*map(torch.tensor, (edges.src, edges.dst, edges.mask))])
    assert counter.frame_count == 1 or not WHOLE
    problem.maps[0][np.argmax(edges.mask)] = 99
    with pytest.raises(ValueError, match="99"):
        fast(
            [*map(torch.tensor, (edges.src, edges.dst, edges.mask))],
            problem.tensors(),
            [torch.tensor(problem.maps[0])],
        )


def test_a_parameter_on_the_left_in_a_module():
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.graph, self.linear = GRAPH, torch.nn.Linear(3, 2)

        def forward(self, x):
            hidden = self.linear.bias * ((ef.src(x) - ef.dst(x)) @ self.linear.weight.T)
            return ef.fold("mean", self.graph, 1 - abs(hidden) ** 2)

    layer, x = Layer(), torch.randn(11, 3)
    outs = compiled(layer)(x), layer(x)
    assert_close(
        *[(y, torch.autograd.grad(y.sum(), [*layer.parameters()])) for y in outs]
    )


def test_dropout_draws_a_new_seed_at_each_call():
    @compiled
    def step(x):
        m = ef.edge(x).dropout(0.5)
        return ef.fold("none", GRAPH, m), ef.fold("none", GRAPH, m + 1)

    x, masks = torch.ones(GRAPH.num_edges, 4, requires_grad=True), []
    for seed in 0, 1, 0:
        torch.manual_seed(seed)
        mask, shifted = step(x)
        assert mask.equal(shifted - 1)
        assert mask.equal(torch.autograd.grad(mask.sum(), x)[0])
        masks.append(mask)
    assert masks[0].equal(masks[2]) and not masks[0].equal(masks[1])


@pytest.mark.parametrize("convert", [int, torch.tensor])
def test_a_seed_that_changes(convert):
    counter = CompileCounterWithBackend("aot_eager")
    step = compiled(
        lambda x, seed: ef.fold("none", GRAPH, ef.edge(x).dropout(0.5, seed)), counter
    )
    x = torch.ones(GRAPH.num_edges, 4)
    for seed in range(5, 10):
        assert (
            step(x, convert(seed)).tolist()
            == dropout_factors(seed, 0.5, *x.shape).tolist()
        )
    assert counter.frame_count <= 2 or not WHOLE


def test_torch_func_inside(monkeypatch):
    if torch.__version__ < "2.4":  # It was off by default.
        monkeypatch.setattr(torch._dynamo.config, "capture_func_transforms", True)
    loss = torch.func.grad(
        lambda x: ef.fold("max", GRAPH, (ef.src(x) * ef.dst(x)).sin()).square().sum()
    )
    x = torch.randn(4, 11)
    for function, argument in ((loss, x[0]), (torch.vmap(loss), x)):
        assert_close(compiled(function)(argument), function(argument))


def test_mistakes_are_found_while_compiling():
    step = compiled(lambda x, y: ef.fold("sum", GRAPH, ef.src(x) + ef.dst(y)))
    with pytest.raises(Exception, match=r"11 rows"):
        step(torch.ones(8, 3), torch.ones(11, 3))
    torch._dynamo.reset()
    with pytest.raises(Exception, match=r"\(3,\).*\(4,\)"):
        step(torch.ones(11, 3), torch.ones(11, 4))
