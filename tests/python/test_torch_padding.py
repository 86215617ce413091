"""Graphs with a mask in PyTorch: higher derivatives, and torch.compile."""

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import edgefold as ef
import padded

each_case = pytest.mark.parametrize("case", padded.FEW, ids=padded.name_of)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch._dynamo.reset()


def tensors(arrays):
    return [torch.tensor(x, requires_grad=x.dtype.kind == "f") for x in arrays]


def check(case, edges, function, seed=0):
    """`function` takes the edge_index, the mask, the operands and the maps."""

    def run(operands, maps, head):
        leaves = tensors(operands)
        out = function(
            *tensors([np.stack([edges.src, edges.dst]), edges.mask]),
            leaves,
            dict(zip(maps, tensors(maps.values()))),
        )
        return [out.detach(), *torch.autograd.grad(out, leaves, torch.tensor(head))]

    case.check(edges, run, seed)


def model_of(case):
    def model(edge_index, mask, operands, maps):
        graph = ef.Graph.from_edge_index(edge_index, (6, 5), mask=mask)
        return case.op(graph, *operands, **maps)

    return model


def test_every_op_eagerly():
    for case in padded.ALL:
        check(case, padded.scattered(), model_of(case))


def derivatives(op, graph, arrays, maps):
    """Of the first three orders in reverse mode, and then one in forward mode."""
    leaves = tensors(arrays)
    found, outputs = [], [op(graph, *leaves, **maps)]
    for _ in range(3):
        total = sum((y * y * y).sum() for y in outputs)
        outputs = torch.autograd.grad(total, leaves, create_graph=True)
        found += outputs
    primals = tuple(x.detach() for x in leaves)
    found += torch.func.jvp(lambda *xs: op(graph, *xs, **maps), primals, primals)
    return [y.detach().numpy() for y in found]


@each_case
@pytest.mark.parametrize("graph", ["scattered", "trailing", "no destinations"])
def test_higher_derivatives(case, graph):
    edges = padded.GRAPHS[graph]()
    operands, maps = case.draw(edges)
    kinds = [kind for kind, _ in case.operands]
    expected = derivatives(
        case.op,
        edges.plain,
        map(edges.remove, operands, kinds),
        {name: edges.remove(ids, case.maps[name]) for name, ids in maps.items()},
    )
    found = derivatives(case.op, edges.build(), operands, maps)
    case.compare(edges, found, expected, kinds * 3 + [case.result] * 2)


def test_higher_derivatives_with_dropout():
    """Trailing padding changes no edge's id, and so no edge's draw."""

    def attend(graph, src, dst, weight, v, bias):
        return ef.gatv2_attention(
            graph, src, dst, weight, v, bias=bias, dropout=0.3, seed=1
        )

    case, edges = padded.OTHERS[-1], padded.trailing()
    operands, kinds = case.draw(edges)[0], [kind for kind, _ in case.operands]
    expected = derivatives(attend, edges.plain, map(edges.remove, operands, kinds), {})
    found = derivatives(attend, edges.build(), operands, {})
    case.compare(edges, found, expected, kinds * 3 + ["dst"] * 2)


@each_case
def test_new_masks_are_not_compiled_again(case):
    counter = CompileCounterWithBackend("aot_eager")
    model = torch.compile(model_of(case), fullgraph=True, backend=counter)
    for seed in range(3):
        check(case, padded.scattered(seed), model, seed)
    assert counter.frame_count == 1


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_derived_graphs_with_dynamic_sizes(backend):
    def derive(edge_index, mask, x):
        graph = ef.Graph.from_edges(*edge_index, x.shape[0], mask=mask)
        looped = graph.add_self_loops()
        ordered, perm = looped.reverse().sort_edges()
        return looped, ordered, perm, looped.in_degrees(like=x) + graph.num_nodes

    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(derive, fullgraph=True, dynamic=True, backend=counter)
    for nodes, count in (5, 24), (7, 31):
        edges = padded.scattered(nodes, (nodes, nodes), count)
        arrays = np.stack([edges.src, edges.dst]), edges.mask, np.ones(nodes)
        looped, ordered, perm, degrees = compiled(*tensors(arrays))
        expected = padded.with_loops(edges)
        padded.check_structure(looped, expected)
        assert degrees.tolist() == (expected.plain.in_degrees() + nodes).tolist()
        expected, expected_perm = padded.sorted_of(padded.reversed_of(expected))
        padded.check_structure(ordered, expected)
        assert perm.tolist() == expected_perm
    assert counter.frame_count == 1


def test_lists_and_an_outside_graph_under_the_compiler():
    outside = ef.Graph.from_edges([0, 9], [1, 9], 2, mask=[True, False])

    def model(w):
        inside = ef.Graph.from_edge_index([[9, 0], [9, 1]], 2, mask=[False, True])
        return [ef.ops.copy_e(g.add_self_loops(), w) for g in (outside, inside)]

    results = torch.compile(model, fullgraph=True, backend="aot_eager")(torch.ones(4))
    assert [y.tolist() for y in results] == [[1, 0, 1, 1], [0, 1, 1, 1]]
