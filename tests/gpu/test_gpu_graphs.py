"""Graphs that are built on the device, moved to it, or derived there."""

import copy
import pickle

import numpy as np
import pytest
from gpu_support import edges
from gpu_support.kernel import Kernel
from gpu_support.values import assert_equal

import edgefold as ef
import graphs
from checking import raises

quick = pytest.mark.quick
GRAPHS = [
    pytest.param(graphs.small, marks=quick),
    pytest.param(edges.one_of_each, marks=quick),
    edges.many_rows,
]


def check_graph(fw, graph, wanted):
    assert graph.device == fw.device
    assert (graph.num_src, graph.num_dst) == (wanted.num_src, wanted.num_dst)
    facts = [wanted.src, wanted.dst, np.bincount(wanted.dst, minlength=wanted.num_dst)]
    facts += [np.bincount(wanted.src, minlength=wanted.num_src)]
    for like in (None, fw.from_numpy(np.ones(1, np.float32))):
        found = [*graph.edges(like), graph.in_degrees(like), graph.out_degrees(like)]
        for ids, fact in zip(found, facts, strict=True):
            ids = ids if like is None else fw.to_numpy(ids)
            assert (type(ids), ids.dtype) == (np.ndarray, np.int64)
            assert_equal(ids, fact)
    # The gradient of a max reads both orders of the edges, and shows that of ties.
    problem = Kernel(fw, wanted, "max mul src edge", [(2,), ()])
    problem.inputs = [*map(np.sign, problem.inputs)]
    problem.compare(problem.results(lambda *x: problem.call(graph, *x)))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("make", GRAPHS)
def test_from_edges(fw, make, dtype):
    wanted = make()
    ends = fw.arrays([wanted.src.astype(dtype), wanted.dst.astype(dtype)])
    check_graph(
        fw, ef.Graph.from_edges(*ends, (wanted.num_src, wanted.num_dst)), wanted
    )


@quick
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64"])
def test_from_the_columns_of_one_array(fw, dtype):
    wanted = graphs.small()
    ends = fw.arrays(np.stack([wanted.src, wanted.dst], 1).astype(dtype).T)
    check_graph(fw, ef.Graph.from_edges(*ends, (9, 7)), wanted)


@pytest.mark.parametrize("rows", ["src", "dst"])
@pytest.mark.parametrize("make", GRAPHS)
def test_from_csr(fw, make, rows):
    wanted = make()
    counts, own = (wanted.num_src, wanted.num_dst), wanted.ids(rows)
    order = np.argsort(own, kind="stable")
    indptr = np.searchsorted(own[order], np.arange(wanted.count(rows) + 1))
    indices = wanted.ids("dst" if rows == "src" else "src")[order]
    *csr, ids = fw.arrays([indptr, indices, order])
    check_graph(fw, ef.Graph.from_csr(*csr, counts, rows=rows, edge_ids=ids), wanted)
    renumbered = graphs.Edges(wanted.src[order], wanted.dst[order], *counts)
    check_graph(fw, ef.Graph.from_csr(*csr, counts, rows=rows), renumbered)


@quick
@pytest.mark.parametrize("counts", [(0, 0), (3, 2)], ids=str)
def test_from_no_edges(fw, counts):
    graph = ef.Graph.from_edges(*fw.arrays(np.zeros((2, 0), np.int64)), counts)
    check_graph(fw, graph, graphs.Edges([], [], *counts))


@pytest.mark.parametrize("make", GRAPHS)
def test_reverse_and_sort_edges(fw, make):
    wanted = make()
    graph, counts = wanted.graph.to(fw.device), (wanted.num_src, wanted.num_dst)
    check_graph(
        fw, graph.reverse(), graphs.Edges(wanted.dst, wanted.src, *counts[::-1])
    )
    ordered, perm = graph.sort_edges()
    assert_equal(perm, np.lexsort([wanted.src, wanted.dst]))
    check_graph(fw, ordered, graphs.Edges(wanted.src[perm], wanted.dst[perm], *counts))


@quick
def test_moving_copying_and_pickling(fw):
    wanted = graphs.small()
    graph = wanted.graph.to(fw.device)
    back = graph.to("cpu")
    assert (wanted.graph.device, graph.device, back.device) == ("cpu", fw.device, "cpu")
    assert fw.device in repr(graph)
    assert_equal(ef.copy_reduce("sum", back, "src", np.ones(9)), back.in_degrees())
    for other in (
        back.to(fw.device),
        graph.to(fw.device),
        wanted.graph.reverse().to(fw.device).reverse(),
        copy.deepcopy(graph),
        pickle.loads(pickle.dumps(graph)),
    ):
        check_graph(fw, other, wanted)


@pytest.mark.frameworks("torch", "jax", "cupy")
def test_a_frameworks_own_device(fw):
    check_graph(fw, graphs.small().graph.to(fw.native_device()), graphs.small())


@pytest.mark.frameworks("torch", "cupy")
def test_a_graph_owns_its_indices(fw):
    wanted = graphs.small()
    src, dst = fw.arrays([wanted.src, wanted.dst])
    graph = ef.Graph.from_edges(src, dst, (9, 7))
    for ids in (src, dst, *graph.edges(like=src)):
        ids *= 0
    check_graph(fw, graph, wanted)


@quick
def test_bad_ids_are_refused_and_leave_the_device_working(fw):
    good = fw.from_numpy(np.array([0, 1]))
    for indptr in ([0, 2, 1], [0, 1, 3], [0, 1, 1], [1, 1, 2]):
        with raises(ValueError, "indptr"):
            ef.Graph.from_csr(fw.from_numpy(np.array(indptr)), good, 2, rows="dst")
    indptr = fw.from_numpy(np.array([0, 1, 2]))
    for index in (2, -1, 2**32):
        bad = fw.from_numpy(np.array([0, index]))
        with raises(ValueError, "indices", index):
            ef.Graph.from_csr(indptr, bad, 2, rows="dst")
        with raises(ValueError, "src", index):
            ef.Graph.from_edges(bad, good, 2)
        with raises(ValueError, "dst", index):
            ef.Graph.from_edges(good, bad, 2)
    with raises(ValueError, "edge_ids"):
        twice = fw.from_numpy(np.array([1, 1]))
        ef.Graph.from_csr(indptr, good, 2, rows="dst", edge_ids=twice)
    graph, x = ef.Graph.from_edges(good, good, 2), fw.from_numpy(np.ones(2))
    with raises(ValueError, "in_map"):
        ef.copy_reduce("sum", graph, "src", x, in_map=fw.from_numpy(np.array([0, 2])))
    check_graph(fw, graph, graphs.Edges([0, 1], [0, 1], 2, 2))
