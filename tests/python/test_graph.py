"""Building a graph, and reading it back."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch

import edgefold as ef
import graphs
from problems import KERNELS, Problem
from support import assert_equal, assert_same_bits

CONVERSIONS = {
    "list": lambda ids: ids.tolist(),
    "strided": lambda ids: np.repeat(ids, 2)[::2],
    "negative stride": lambda ids: ids[::-1].copy()[::-1],
    "read-only": lambda ids: np.frombuffer(ids.tobytes(), ids.dtype),
    "torch int64": lambda ids: torch.tensor(ids),
    "torch int32": lambda ids: torch.tensor(ids, dtype=torch.int32),
    "torch strided": lambda ids: torch.tensor(np.stack([ids, ids], 1))[:, 1],
    **{
        code: lambda ids, code=code: ids.astype(code)
        for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", ">i4", ">i8")
    },
}


def index_results(graph, **keywords):
    return [
        *graph.edges(**keywords),
        graph.in_degrees(**keywords),
        graph.out_degrees(**keywords),
    ]


def assert_graph(graph, src, dst, num_src, num_dst):
    counts = (graph.num_src, graph.num_dst, graph.num_edges)
    assert type(graph) is ef.Graph
    assert counts == (num_src, num_dst, len(src))
    assert all(type(count) is int for count in counts)
    assert graph.device == "cpu"
    src, dst = np.array(src, np.int64), np.array(dst, np.int64)
    degrees = np.bincount(dst, minlength=num_dst), np.bincount(src, minlength=num_src)
    for actual, expected in zip(index_results(graph), (src, dst, *degrees)):
        assert type(actual) is np.ndarray
        np.testing.assert_array_equal(actual, expected, strict=True)


def assert_runs_kernels(graph, src, dst, num_src, num_dst):
    assert_graph(graph, src, dst, num_src, num_dst)
    edges = graphs.Edges(src, dst, num_src, num_dst, graph)
    for kernel in KERNELS:
        Problem(edges, *kernel).check()


@pytest.mark.parametrize("kind", CONVERSIONS)
def test_from_edges(kind):
    small, convert = graphs.small(), CONVERSIONS[kind]
    graph = ef.Graph.from_edges(convert(small.src), convert(small.dst), (9, 7))
    assert_graph(graph, small.src, small.dst, 9, 7)


@pytest.mark.parametrize("num_nodes", [5, np.int64(5), (5, 5), (np.int32(5), 5)])
def test_isolated_nodes_self_loops_and_parallel_edges_are_kept(num_nodes):
    graph = ef.Graph.from_edges([1, 2, 1], [0, 2, 0], num_nodes=num_nodes)
    assert_graph(graph, [1, 2, 1], [0, 2, 0], 5, 5)


@pytest.mark.parametrize("counts", [(0, 0), (3, 3), (0, 2), (2, 0)], ids=str)
def test_no_edges(counts):
    graph = ef.Graph.from_edges([], [], counts)
    for same in (
        graph,
        graph.sort_edges()[0],
        pickle.loads(pickle.dumps(graph)),
        ef.Graph.from_scipy(graph.to_scipy()),
        ef.Graph.from_csr([0] * (counts[0] + 1), [], counts, rows="src"),
        ef.Graph.from_csr([0] * (counts[1] + 1), [], counts, rows="dst", edge_ids=[]),
    ):
        assert_graph(same, [], [], *counts)
    assert_graph(graph.reverse(), [], [], *counts[::-1])


@pytest.mark.parametrize("edge_ids", [None, [3, 0, 4, 1, 2]], ids=str)
@pytest.mark.parametrize("rows", ["src", "dst"])
def test_from_csr_with_unsorted_and_repeated_columns(rows, edge_ids):
    indptr, indices = [0, 3, 3, 5], [3, 0, 3, 2, 1]
    ends = np.empty((2, 5), np.int64)
    ends[:, edge_ids or range(5)] = [0, 0, 0, 2, 2], indices
    counts = (3, 4)
    if rows == "dst":
        ends, counts = ends[::-1], counts[::-1]
    graph = ef.Graph.from_csr(indptr, indices, counts, rows=rows, edge_ids=edge_ids)
    assert_runs_kernels(graph, *ends, *counts)


@pytest.mark.parametrize("kind", CONVERSIONS)
def test_from_csr_of_any_integer_type(kind):
    indptr, indices, edge_ids = (
        CONVERSIONS[kind](np.array(ids)) for ids in ([0, 2, 3], [1, 0, 1], [1, 2, 0])
    )
    graph = ef.Graph.from_csr(indptr, indices, 2, rows="src", edge_ids=edge_ids)
    assert_graph(graph, [1, 0, 0], [1, 1, 0], 2, 2)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "lil", "dok"])
@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, scipy.sparse.coo_matrix])
def test_from_scipy_numbers_edges_as_tocoo_does(kind, layout):
    entries = [1.0, 0.0, 2.0, 3.0, 4.0], ([2, 0, 1, 2, 0], [0, 3, 1, 0, 1])
    matrix = kind(entries, shape=(3, 5)).asformat(layout)
    coo = matrix.copy().tocoo()
    graph = ef.Graph.from_scipy(matrix)
    assert_graph(graph, coo.row, coo.col, 3, 5)
    assert_equal(matrix.tocoo().col, coo.col)
    if layout == "coo":
        assert graph.num_edges == 5  # The stored zero and the duplicate too.


def test_to_scipy():
    for edges in (graphs.small(), graphs.small().reversed()):
        ones = edges.graph.to_scipy()
        ids = edges.graph.to_scipy(return_edge_ids=True)
        for matrix in (ones, ids):
            assert matrix.format == "coo"
            assert matrix.shape == (edges.num_src, edges.num_dst)
        assert_equal(ones.data, np.ones(17))
        assert sorted(zip(ones.row, ones.col)) == sorted(zip(edges.src, edges.dst))
        assert_equal(np.sort(ids.data), np.arange(17))
        assert_equal(ids.row, edges.src[ids.data])
        assert_equal(ids.col, edges.dst[ids.data])


def test_sum_is_a_product_with_the_transposed_matrix():
    matrix = scipy.sparse.csr_array(np.array([[0.0, 2, 3], [5, 0, 7]]))
    graph, x = ef.Graph.from_scipy(matrix), np.array([[1.0, 10], [100, 1000]])
    out = ef.binary_reduce("sum", "mul", graph, "src", "edge", x, matrix.tocoo().data)
    assert_equal(out, matrix.T @ x)


def test_reverse_keeps_edge_ids_and_outlives_its_original():
    small = graphs.small()
    graph = ef.Graph.from_edges(small.src, small.dst, (9, 7))
    reverse = graph.reverse()
    assert_graph(graph, small.src, small.dst, 9, 7)
    del graph
    assert_runs_kernels(reverse, small.dst, small.src, 7, 9)
    assert_graph(reverse.reverse(), small.src, small.dst, 9, 7)


def test_sort_edges_orders_by_destination_then_source():
    for edges in (graphs.small(), graphs.small().reversed(), graphs.large()):
        counts = edges.num_src, edges.num_dst
        graph, perm = edges.graph.sort_edges()
        expected = np.lexsort((edges.src, edges.dst))
        np.testing.assert_array_equal(perm, expected, strict=True)
        assert_graph(graph, edges.src[perm], edges.dst[perm], *counts)
        assert_graph(edges.graph, edges.src, edges.dst, *counts)
        assert_equal(graph.sort_edges()[1], np.arange(len(perm)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32])
def test_index_results_like_a_tensor(dtype):
    graph = graphs.small().graph
    like = torch.zeros(1, dtype=dtype, requires_grad=dtype.is_floating_point)
    for tensor, array in zip(index_results(graph, like=like), index_results(graph)):
        assert (type(tensor), tensor.dtype) == (torch.Tensor, torch.int64)
        assert tensor.tolist() == array.tolist()
    assert_same_bits(index_results(graph, like=np.zeros(1)), index_results(graph))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_graph_owns_its_indices(dtype):
    src, dst, indptr, edge_ids = (
        np.array(ids, dtype) for ids in ([0, 1, 1], [1, 0, 1], [0, 1, 3], [0, 1, 2])
    )
    matrix = scipy.sparse.coo_array((np.ones(3), (src, dst)), shape=(2, 2))
    built = [
        ef.Graph.from_edges(src, dst, 2),
        ef.Graph.from_edges(torch.from_numpy(src), torch.from_numpy(dst), 2),
        ef.Graph.from_csr(indptr, dst, 2, rows="src", edge_ids=edge_ids),
        ef.Graph.from_scipy(matrix),
    ]
    for ids in (src, dst, indptr, edge_ids, matrix.row, matrix.col):
        ids[:] = 99
    for graph in built:
        assert_runs_kernels(graph, [0, 1, 1], [1, 0, 1], 2, 2)


def test_index_results_are_fresh():
    graph = ef.Graph.from_edges([1, 0, 1], [1, 1, 0], 2)
    matrix = graph.to_scipy(return_edge_ids=True)
    for ids in (
        *index_results(graph),
        *index_results(graph, like=torch.zeros(1)),
        graph.sort_edges()[1],
        matrix.row,
        matrix.col,
        matrix.data,
    ):
        ids[:] = 99
    assert_runs_kernels(graph, [1, 0, 1], [1, 1, 0], 2, 2)
    assert_equal(graph.sort_edges()[1], [2, 1, 0])


@pytest.mark.parametrize("name", ["num_src", "num_dst", "num_edges", "device"])
def test_attributes_are_read_only(name):
    with pytest.raises(AttributeError):
        setattr(ef.Graph.from_edges([0], [0], 1), name, 5)


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        lambda graph: pickle.loads(pickle.dumps(graph, protocol=2)),
        lambda graph: pickle.loads(pickle.dumps(graph, protocol=5)),
    ],
    ids=["copy", "deepcopy", "pickle 2", "pickle 5"],
)
def test_copies(duplicate):
    small = graphs.small()
    for edges in (small, small.reversed(), small.sorted()):
        graph = duplicate(edges.graph)
        assert_runs_kernels(graph, edges.src, edges.dst, edges.num_src, edges.num_dst)


def test_format_version_1_opens_and_a_later_one_is_refused():
    stored = (
        b"\x80\x04cedgefold\nGraph\n)\x81}(Vformat_version\nK%cVnum_nodes\nK\x03K\x02\x86"
        b"Vdtype\nV<i4\nVsrc\nC\x08\x02\0\0\0\0\0\0\0Vdst\nC\x08\x01\0\0\0\0\0\0\0ub."
    )
    graph = pickle.loads(stored % 1)
    assert (graph.num_src, graph.num_dst) == (3, 2)
    assert [ids.tolist() for ids in graph.edges()] == [[2, 0], [1, 0]]
    with pytest.raises(pickle.UnpicklingError, match="version 4; upgrade"):
        pickle.loads(stored % 4)
