"""Graphs with a mask on the device, against the CPU with their padding removed."""

import pickle

import numpy as np
import pytest
from gpu_support.framework import EAGER

import edgefold as ef
import padded
from checking import raises
from edgefold import _core
from padded import check_structure

quick = pytest.mark.quick
each_graph = pytest.mark.parametrize("make", padded.GRAPHS.values(), ids=padded.GRAPHS)


def check(fw, cases, edges, graph):
    assert graph.device == fw.device
    check_structure(graph, edges)
    for case in cases:

        def run(operands, maps, head, op=case.op):
            maps = dict(zip(maps, fw.arrays(maps.values())))
            results = fw.differentiate(
                lambda *xs: op(graph, *xs, **maps),
                fw.arrays(operands),
                fw.from_numpy(head),
            )
            return [*map(fw.to_numpy, results)]

        case.check(edges, run)


@quick
@each_graph
def test_each_kind_of_op(fw, make):
    check(fw, padded.FEW, make(), make().build(fw.from_numpy))


@pytest.mark.frameworks(*EAGER)
@each_graph
def test_every_op(fw, make):
    check(fw, padded.ALL, make(), make().build(fw.from_numpy))


@quick
def test_a_hub(fw):
    edges = padded.with_hub()
    check(fw, padded.OTHERS, edges, edges.build(fw.from_numpy))


@quick
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_narrow_types_give_the_bits_of_the_plain_graph(fw, dtype):
    edges = padded.scattered()
    graph, plain = edges.build(fw.from_numpy), edges.plain.to(fw.device)

    def results(op, graph, arrays):
        *operands, head = fw.arrays([x.astype(dtype) for x in arrays])
        found = fw.differentiate(lambda *xs: op(graph, *xs), operands, head)
        return [*map(fw.to_numpy, found)]

    for case in padded.OTHERS:
        operands, kinds = case.draw(edges)[0], [kind for kind, _ in case.operands]
        features = case.op(edges.build(), *operands).shape[1:]
        arrays = [
            *operands,
            edges.random(np.random.default_rng(1), case.result, features),
        ]
        expected = results(
            case.op, plain, map(edges.remove, arrays, [*kinds, case.result])
        )
        case.compare(
            edges, results(case.op, graph, arrays), expected, [case.result, *kinds]
        )


@quick
def test_derived_graphs(fw):
    edges = padded.scattered(counts=(5, 5))
    edge_index, mask = fw.arrays([np.stack([edges.src, edges.dst]), edges.mask])
    graph = ef.Graph.from_edge_index(edge_index, 5, mask=mask)
    check_structure(graph.to("cpu"), edges)
    turned = padded.reversed_of(edges)
    ordered, perm = graph.reverse().sort_edges()
    assert perm.tolist() == padded.sorted_of(turned)[1]
    for derived, expected in (
        (edges.build().to(fw.device), edges),
        (pickle.loads(pickle.dumps(graph)), edges),
        (graph.reverse().add_self_loops(), padded.with_loops(turned)),
        (ordered, padded.sorted_of(turned)[0]),
    ):
        check(fw, padded.OTHERS[:2], expected, derived)


@quick
def test_softmax_over_listed_edges(fw):
    graph = ef.Graph.from_edges([0, 9, 1], [1, 9, 1], 2, mask=[True, False, True])
    logits = fw.from_numpy(np.array([np.nan, 0, 0]))
    out = ef.ops.edge_softmax(graph.to(fw.device), logits, [1, 2, 0])
    assert fw.to_numpy(out).tolist() == [0, 0.5, 0.5]


@quick
@pytest.mark.cuda("it counts the calls of cuSPARSE")
@pytest.mark.frameworks(*EAGER)
def test_cusparse_is_not_given_padding(fw, monkeypatch):
    monkeypatch.setenv("EDGEFOLD_CUSPARSE", "1")
    edges, x = padded.trailing(), fw.from_numpy(np.ones((5, 4)))
    for mask, calls in (np.ones(20, bool), 1), (edges.mask, 0):
        ids = fw.arrays([np.tile(np.arange(4), 5), np.repeat(np.arange(5), 4)])
        graph = ef.Graph.from_edges(*ids, 5, mask=fw.from_numpy(mask))
        before = _core.cusparse_calls()
        assert fw.to_numpy(ef.ops.u_dot_v(graph, x, x))[:, 0].tolist() == [*(4 * mask)]
        assert _core.cusparse_calls() - before == calls


@quick
@pytest.mark.cuda("it needs two devices")
def test_mistakes(fw):
    ids, mask = np.array([7, 0, 5]), np.array([False, True, True])
    there, mask_there = fw.arrays([ids, mask])
    for ends, given in (there, mask), (ids, mask_there):
        with raises(ValueError, "mask", "cpu", fw.device):
            ef.Graph.from_edges(ends, ends, 9, mask=given)
    with raises(ValueError, "src[2]", 5):
        ef.Graph.from_edges(there, there, 2, mask=mask_there)
