"""Graphs with a mask, in NumPy, against the same graphs with their padding removed."""

import pickle
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch

import edgefold as ef
import padded
from checking import raises
from padded import check_structure

each_graph = pytest.mark.parametrize("make", padded.GRAPHS.values(), ids=padded.GRAPHS)


def check(case, edges, graph=None):
    graph = edges.build() if graph is None else graph

    def run(operands, maps, head):
        out, pullback = ef.vjp(lambda *xs: case.op(graph, *xs, **maps), *operands)
        return [out, *pullback(head)]

    case.check(edges, run)


def check_graph(graph, edges):
    check_structure(graph, edges)
    for case in padded.FEW:
        check(case, edges, graph)


@each_graph
def test_every_op_and_its_gradients(make):
    edges = make()
    graph = edges.build()
    check_structure(graph, edges)
    for case in padded.ALL:
        check(case, edges, graph)


def test_a_hub(simd_target):
    edges = padded.with_hub()
    for case in padded.FEW:
        if not (case.name.startswith("none") and "out_map" in case.maps):
            check(case, edges)


def test_out_is_overwritten_at_padding():
    edges = padded.scattered()
    x, out = np.arange(1.0, 7), np.full(24, np.nan)
    ef.copy_reduce("none", edges.build(), "src", x, out=out)
    assert out.tolist() == [u + 1 for u in edges.ends()[0]]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_narrow_types(dtype):
    edges = padded.scattered()
    logits = edges.random(np.random.default_rng(0), "edge", (3,)).astype(dtype)
    expected = ef.ops.edge_softmax(edges.plain, logits[edges.mask])
    out = ef.ops.edge_softmax(edges.build(), logits)
    assert out.tobytes() == edges.restore(expected, "edge").tobytes()


@pytest.mark.parametrize("norm_by", ["src", "dst"])
def test_softmax_over_listed_edges(norm_by):
    edges, rng = padded.scattered(), np.random.default_rng(0)
    eids = rng.integers(24, size=30)
    listed = padded.Padded(edges.src[eids], edges.dst[eids], (6, 5), edges.mask[eids])
    logits = listed.random(rng, "edge", (2,))
    expected = ef.ops.edge_softmax(listed.plain, logits[listed.mask], norm_by=norm_by)
    out = ef.ops.edge_softmax(edges.build(), logits, eids, norm_by)
    np.testing.assert_array_equal(out, listed.restore(expected, "edge"))


def test_dropout_follows_the_ids_that_padding_leaves():
    """The reference keeps every edge's id, and gives padding a score of -inf."""
    edges, rng = padded.scattered(), np.random.default_rng(0)
    q, k, v = (edges.random(rng, kind, (2, 4)) for kind in ("dst", "src", "src"))
    bias, head = edges.random(rng, "edge", (2,)), edges.random(rng, "dst", (2, 4))

    def results(graph, bias):
        def attend(q, k, v, bias):
            return ef.dot_attention(graph, q, k, v, bias=bias, dropout=0.4, seed=3)

        out, pullback = ef.vjp(attend, q, k, v, bias)
        return [out, *pullback(head)]

    whole = ef.Graph.from_edges(*np.maximum(edges.ends(), 0), edges.counts)
    expected = results(whole, np.nan_to_num(bias, nan=-np.inf))
    for found, wanted in zip(results(edges.build(), bias), expected, strict=True):
        np.testing.assert_allclose(found, wanted, 1e-12, 1e-14, equal_nan=False)


def test_maps_are_still_checked_at_real_edges():
    graph = ef.Graph.from_edges([0, 9, 0], [0, 9, 0], 1, mask=[True, False, True])
    with raises(ValueError, "in_map[2]", 5):
        ef.copy_reduce("sum", graph, "edge", np.ones(2), in_map=[0, 7, 5])
    with raises(ValueError, "out_map[2]", "repeats"):
        ef.copy_reduce("none", graph, "edge", np.ones(3), 2, out_map=[1, 1, 1])
    out = ef.copy_reduce("none", graph, "edge", np.arange(1.0, 4), 2, out_map=[1, 1, 0])
    assert out.tolist() == [3, 1]


def test_an_operand_with_no_rows_may_be_mapped_by_padding():
    graph, x = padded.only_padding((3, 2)).build(), np.ones((3, 2))
    for reducer, rows in ("sum", 2), ("none", 5):
        out = ef.binary_reduce(
            reducer, "mul", graph, "src", "edge", x, x[:0], rhs_map=[4] * 5
        )
        assert out.tolist() == [[0, 0]] * rows


def test_copy_e_copies_only_if_there_is_padding():
    x = np.ones(3)
    assert ef.ops.copy_e(padded.GRAPHS["no padding"]().build(), x) is x


@each_graph
def test_reverse_and_sort_edges(make):
    for edges, graph in (
        (make(), make().build()),
        (padded.reversed_of(make()), make().build().reverse()),
    ):
        check_graph(graph, edges)
        ordered, perm = graph.sort_edges()
        expected, expected_perm = padded.sorted_of(edges)
        assert perm.tolist() == expected_perm
        check_graph(ordered, expected)


def test_add_self_loops_keeps_padding():
    edges = padded.scattered(counts=(5, 5))
    check_graph(edges.build().add_self_loops(), padded.with_loops(edges))
    turned = edges.build().reverse().add_self_loops()
    check_graph(turned, padded.with_loops(padded.reversed_of(edges)))


@each_graph
def test_pickles_and_shared_memory(make):
    edges = make()
    graph = edges.build()
    assert graph.__getstate__()["format_version"] == (1 if edges.mask.all() else 2)
    check_graph(pickle.loads(pickle.dumps(graph)), edges)
    check_graph(pickle.loads(ForkingPickler.dumps(graph.share_memory())), edges)


@pytest.mark.parametrize(
    ("version", "src", "dst"), [(1, -1, -1), (2, -1, 0), (2, 0, -1), (2, -2, -2)]
)
def test_a_damaged_pickle_is_not_taken_for_padding(version, src, dst):
    state = ef.Graph.from_edges([0], [0], 1).__getstate__()
    state["format_version"] = version
    state["src"], state["dst"] = (np.array(i, "<i4").tobytes() for i in (src, dst))
    with raises(pickle.UnpicklingError, "damaged"):
        object.__new__(ef.Graph).__setstate__(state)


@each_graph
def test_to_scipy_leaves_padding_out(make):
    edges = make()
    matrix = edges.build().to_scipy(return_edge_ids=True)
    assert matrix.shape == edges.counts
    assert matrix.data.tolist() == np.flatnonzero(edges.mask).tolist()
    assert matrix.row.tolist() == edges.src[edges.mask].tolist()
    assert matrix.col.tolist() == edges.dst[edges.mask].tolist()


def test_a_dense_graph_gives_the_same_bits_by_panels():
    """From its second call on, a graph this dense is reduced in panels."""
    rng = np.random.default_rng(0)
    src, dst = rng.integers(17_000, size=10**6), rng.integers(2000, size=10**6)
    edges = padded.Padded(src, dst, (17_000, 2000), rng.random(10**6) < 0.9)
    x = rng.random((17_000, 128), np.float32)
    w = edges.random(rng, "edge", ()).astype(np.float32)
    graph, expected = edges.build(), ef.ops.u_mul_e_sum(edges.plain, x, w[edges.mask])
    for _ in range(3):
        np.testing.assert_array_equal(ef.ops.u_mul_e_sum(graph, x, w), expected)


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        torch.from_numpy,
        ef.asarray,
        lambda mask: np.repeat(mask, 2)[::2],
        lambda mask: (mask * np.uint8(2)).view(bool),
    ],
)
def test_forms_of_a_mask(form):
    edges = padded.scattered()
    graph = ef.Graph.from_edges(edges.src, edges.dst, (6, 5), mask=form(edges.mask))
    check_structure(graph, edges)


def test_ends_of_padding_may_be_any_integers():
    src, dst = np.array([2**64 - 1, 0], np.uint64), np.array([-(2**63), 1])
    graph = ef.Graph.from_edges(src, dst, 2, mask=[False, True])
    assert np.array(graph.edges()).tolist() == [[-1, 0], [-1, 1]]
    assert ef.Graph.from_edges([], [], 2, mask=[]).num_edges == 0


@pytest.mark.parametrize(
    ("mask", "error", "words"),
    [
        ([True], ValueError, ["mask", "(2,)", "(1,)"]),
        ([], ValueError, ["mask", "(2,)", "(0,)"]),
        (np.ones((2, 1), bool), ValueError, ["mask", "(2,)", "(2, 1)"]),
        (True, ValueError, ["mask", "(2,)", "()"]),
        ([[True], []], ValueError, ["mask", "booleans"]),
        ([1, 0], TypeError, ["mask", "booleans", "int64"]),
        (torch.ones(2), TypeError, ["mask", "booleans", "float32"]),
        ([False, True], ValueError, ["dst[1]", -1]),
    ],
)
def test_bad_masks(mask, error, words):
    with raises(error, *words):
        ef.Graph.from_edges([0, 0], [7, -1], 2, mask=mask)
    with raises(error, *words):
        ef.Graph.from_edge_index(np.array([[0, 0], [7, -1]]), 2, mask=mask)
