"""`ef.ops` against DGL itself, and each difference that docs/migrating.md lists."""

import functools
import inspect
from math import inf, nan

import dgl
import numpy as np
import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric import nn as pyg_nn
from torch_geometric import utils as pyg

import edgefold as ef
import graphs
from op_cases import CASES, assert_same, cases, evaluate


def dgl_graph(graph):
    ends = tuple(map(torch.from_numpy, graph.edges()))
    if graph.num_src == graph.num_dst:
        return dgl.graph(ends, num_nodes=graph.num_src)
    counts = {"a": graph.num_src, "b": graph.num_dst}
    return dgl.heterograph({("a", "to", "b"): ends}, counts)


def for_dgl(value):
    if isinstance(value, ef.Graph):
        return dgl_graph(value)
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def test_an_edge_index_of_pyg():
    rows = [[2, 0, 1], [0, 2, 1]]
    edge_index = EdgeIndex(rows, sparse_size=(3, 3))
    for graph in (
        ef.Graph.from_edge_index(edge_index, 3),
        ef.Graph.from_edges(edge_index[0], edge_index[1], 3),
    ):
        assert [ids.tolist() for ids in graph.edges()] == rows


def test_names():
    theirs = {n for n, f in vars(dgl.ops).items() if inspect.isfunction(f)}
    assert theirs == set(ef.ops.__all__)


@pytest.mark.parametrize("name", ef.ops.__all__)
def test_signature(name):
    def parameters(ops):
        found = inspect.signature(getattr(ops, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in found]

    assert parameters(ef.ops) == parameters(dgl.ops)


SMALL = graphs.small()
# Nodes 1, 2, 4 and 5 are its destinations. It has parallel edges too.
DENSE = graphs.Edges(SMALL.src, np.unique(SMALL.dst, return_inverse=True)[1], 9, 4)
# Self-loops, and an edge into every node.
SQUARE = graphs.Edges(SMALL.src % 4, DENSE.dst, 4, 4)
GRAPHS = {"small": CASES, "dense": cases(DENSE), "square": cases(SQUARE)}


def selects(name):
    """These differ at a destination with no edges: see the corners below."""
    return name.endswith(("_max", "_min", "-max", "-min")) and "segment" not in name


@pytest.mark.parametrize(
    ("graph", "name"),
    [(g, n) for g in GRAPHS for n in CASES if not (g == "small" and selects(n))],
)
def test_values_and_gradients(graph, name):
    case = GRAPHS[graph][name]
    ours = functools.partial(case.call, ef.ops, case.structure)
    theirs = functools.partial(case.call, dgl.ops, [*map(for_dgl, case.structure)])
    for shapes in case.shapes:
        operands = case.operands(shapes)
        assert_same(evaluate(ours, operands), evaluate(theirs, operands), shapes)


def outcome(function, *arguments, **keywords):
    """Lists become float32 tensors. Gives the result, and the gradients of its sum."""
    arguments = [
        torch.tensor(x, dtype=torch.float32, requires_grad=True)
        if isinstance(x, list)
        else x
        for x in arguments
    ]
    try:
        out = function(*arguments, **keywords)
    except (TypeError, ValueError, dgl.DGLError) as error:
        return type(error)
    leaves = [x for x in arguments if getattr(x, "requires_grad", False)]
    gradients = torch.autograd.grad(out, leaves, torch.ones_like(out)) if leaves else ()
    return [x.tolist() for x in (out, *gradients)]


def graph_of(src, dst, *counts):
    return ef.Graph.from_edges(src, dst, counts)


def ids(*values):
    return torch.tensor(values)


PAIR = graph_of([0, 1], [0, 0], 2, 1)
ONE = graph_of([0], [0], 1, 2)
HALF = torch.ones(2, dtype=torch.float16)

# The name and its arguments; then DGL's outcome, and ours.
CORNERS = {
    "empty max": (
        ("copy_u_max", ONE, [3]),
        [[3, -inf], [2]],
        [[3, 0], [1]],
    ),
    "empty min": (
        ("copy_e_min", ONE, [3]),
        [[3, inf], [2]],
        [[3, 0], [1]],
    ),
    "tie": (
        ("copy_u_max", PAIR, [2, 2]),
        [[2], [0, 1]],
        [[2], [1, 0]],
    ),
    "NaN in max": (
        ("copy_u_max", PAIR, [nan, 1]),
        [[1], [0, 1]],
        [[nan], [1, 0]],
    ),
    "NaN in a segment": (
        ("segment_reduce", ids(2), [nan, 1], "min"),
        [[1], [0, 1]],
        [[nan], [1, 0]],
    ),
    "infinity in a segment": (
        ("segment_reduce", ids(2), [inf, 1], "max"),
        [[0], [0, 0]],
        [[inf], [1, 0]],
    ),
    "masked row": (
        ("edge_softmax", PAIR, [-inf, -inf]),
        [[nan, nan], [nan, nan]],
        [[0, 0], [0, 0]],
    ),
    "masked segment": (
        ("segment_softmax", ids(2), [-inf, -inf]),
        [[nan, nan], [nan, nan]],
        [[0, 0], [0, 0]],
    ),
    "unused zero divisor": (
        ("u_div_v", ONE, [1], [2, 0]),
        [[0.5], [0.5], [-0.25, nan]],
        [[0.5], [0.5], [-0.25, 0]],
    ),
    "subnormal divisor": (
        ("u_div_e", ONE, torch.tensor([1e-39]), torch.tensor([1e-39])),
        [[inf]],
        [[1]],
    ),
    "mixed types": (
        ("u_mul_e", ONE, torch.ones(1), torch.ones(1, dtype=torch.float64)),
        dgl.DGLError,
        [[1]],
    ),
    "float16": (("copy_u_sum", PAIR, HALF), dgl.DGLError, [[2]]),
    "bfloat16 segments": (
        ("segment_reduce", ids(2), HALF.bfloat16()),
        dgl.DGLError,
        [[2]],
    ),
    "lengths that fall short": (
        ("segment_reduce", ids(1, 1), torch.tensor([1.0, 2, 4])),
        [[1, 2]],
        ValueError,
    ),
    "negative length": (
        ("segment_reduce", ids(3, -1, 1), torch.tensor([1.0, 2, 4])),
        [[7, 0, 4]],
        ValueError,
    ),
    "unknown norm_by": (
        ("edge_softmax", PAIR, torch.zeros(2), dgl.ALL, "source"),
        [[0.5, 0.5]],
        ValueError,
    ),
    "boolean eids": (
        ("edge_softmax", PAIR, torch.zeros(2), ids(True, False)),
        [[0.5, 0.5]],
        TypeError,
    ),
    "copy_e of too many rows": (("copy_e", ONE, HALF), [[1, 1]], ValueError),
    "copy_e of integers": (("copy_e", ONE, ids(1)), [[1]], TypeError),
    "too many rows": (("copy_u_sum", ONE, torch.ones(2)), dgl.DGLError, ValueError),
}


@pytest.mark.parametrize("corner", CORNERS)
def test_corner(corner):
    (name, *arguments), theirs, ours = CORNERS[corner]
    found = outcome(getattr(dgl.ops, name), *map(for_dgl, arguments))
    if corner == "tie":  # Which of the two edges wins in DGL differs between machines.
        found = [found[0], sorted(found[1])]
    np.testing.assert_equal(found, theirs)
    np.testing.assert_equal(outcome(getattr(ef.ops, name), *arguments), ours)


def test_width_0_against_width_1():
    graph, operands = graph_of([], [], 2, 2), (torch.ones(2, 0), torch.ones(2, 1))
    assert dgl.ops.u_add_v(dgl_graph(graph), *operands).shape == (0, 1)
    assert ef.ops.u_add_v(graph, *operands).shape == (0, 0)


def test_second_derivative_of_softmax():
    def hessian(softmax):
        found = torch.autograd.functional.hessian(
            lambda x: softmax(x)[0] ** 2, torch.zeros(2)
        )
        return found.tolist()

    exact = hessian(lambda x: x.softmax(0))
    assert exact == [[0.125, -0.125], [-0.125, 0.125]]
    assert hessian(lambda x: ef.ops.edge_softmax(PAIR, x)) == exact
    assert hessian(lambda x: dgl.ops.edge_softmax(dgl_graph(PAIR), x)) == [[0, 0]] * 2


def test_corners_of_pyg(monkeypatch):
    # PyG as pip installs it, without its optional extension.
    monkeypatch.setattr("torch_geometric.typing.WITH_TORCH_SCATTER", False)
    index, ours = ids(0, 0), functools.partial(ef.ops.copy_e_max, PAIR)
    theirs = functools.partial(pyg.scatter, index=index, reduce="max")
    assert outcome(theirs, [2, 2]) == [[2], [0.5, 0.5]]
    assert outcome(ours, [2, 2]) == [[2], [1, 0]]
    np.testing.assert_allclose(outcome(theirs, [0, 0])[1], [1 / 3, 1 / 3])
    assert outcome(ours, [0, 0]) == [[0], [1, 0]]
    np.testing.assert_equal(outcome(pyg.softmax, [-inf, -inf], index)[0], [nan, nan])
    assert outcome(pyg.segment, [inf, 1], ids(0, 2), "max")[0] == [0]


# Each row of the table of layers in docs/migrating.md: their layer, and ours with its
# parameters. Five features in, and two heads of three out.
G = SQUARE.graph


def heads(x):
    return x.reshape(-1, 2, 3)


def gcn(h, out_degrees):
    a, b = (d.double()[:, None] ** -0.5 for d in (out_degrees, G.in_degrees(h)))
    return ef.ops.copy_u_sum(G, h * a) * b


def gat(h, a_src, a_dst):
    return ef.gat_attention(G, (h * a_src).sum(-1), (h * a_dst).sum(-1), h)


def gatv2(src, dst, weight):
    return ef.gatv2_attention(G, heads(src), heads(dst), weight[0])


def dot(*qkv):
    return ef.dot_attention(G, *map(heads, qkv))


def gin(layer, x):
    return (1 + layer.eps) * x + ef.ops.copy_u_sum(G, x)


AS_IS = {"add_self_loops": False}
LAYERS = {
    "GraphConv": (
        lambda: dgl.nn.GraphConv(5, 3, bias=False),
        lambda m, x: gcn(x @ m.weight, G.out_degrees(x)),
    ),
    "GCNConv": (
        lambda: pyg_nn.GCNConv(5, 3, bias=False, **AS_IS),
        lambda m, x: gcn(m.lin(x), G.in_degrees(x)),
    ),
    "SAGEConv of DGL": (
        lambda: dgl.nn.SAGEConv(5, 3, "mean"),
        lambda m, x: m.fc_self(x) + m.fc_neigh(ef.ops.copy_u_mean(G, x)),
    ),
    "SAGEConv of PyG": (
        lambda: pyg_nn.SAGEConv(5, 3),
        lambda m, x: m.lin_r(x) + m.lin_l(ef.ops.copy_u_mean(G, x)),
    ),
    "GINConv of DGL": (lambda: dgl.nn.GINConv(init_eps=0.5), gin),
    "GINConv of PyG": (lambda: pyg_nn.GINConv(torch.nn.Identity(), 0.5), gin),
    "GATConv of DGL": (
        lambda: dgl.nn.GATConv(5, 3, 2, bias=False),
        lambda m, x: gat(heads(m.fc(x)), m.attn_l, m.attn_r),
    ),
    "GATConv of PyG": (
        lambda: pyg_nn.GATConv(5, 3, 2, bias=False, **AS_IS),
        lambda m, x: gat(heads(m.lin(x)), m.att_src, m.att_dst).flatten(1),
    ),
    "GATv2Conv of DGL": (
        lambda: dgl.nn.GATv2Conv(5, 3, 2),
        lambda m, x: gatv2(m.fc_src(x), m.fc_dst(x), m.attn),
    ),
    "GATv2Conv of PyG": (
        lambda: pyg_nn.GATv2Conv(5, 3, 2, bias=False, **AS_IS),
        lambda m, x: gatv2(m.lin_l(x), m.lin_r(x), m.att).flatten(1),
    ),
    "DotGatConv": (
        lambda: dgl.nn.DotGatConv(5, 3, 2),
        lambda m, x: dot(*[m.fc(x)] * 3),
    ),
    "TransformerConv": (
        lambda: pyg_nn.TransformerConv(5, 3, 2, root_weight=False),
        lambda m, x: dot(m.lin_query(x), m.lin_key(x), m.lin_value(x)).flatten(1),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name):
    torch.manual_seed(0)
    build, ours = LAYERS[name]
    layer = build().double()

    def theirs(x):
        if isinstance(layer, pyg_nn.MessagePassing):
            return layer(x, torch.stack(G.edges(like=x)))
        return layer(dgl_graph(G), x)

    x = [np.random.default_rng(0).normal(size=(4, 5))]
    assert_same(evaluate(functools.partial(ours, layer), x), evaluate(theirs, x))
