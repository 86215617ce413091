"""Rows so long that they are reduced in pieces."""

import numpy as np
import pytest

import graphs
from graphs import SPLIT
from problems import KERNELS, Problem, kernel_name, target_choices
from support import OPS, assert_equal

DEGREE = 3 * SPLIT + 7
# The first and last place of each piece.
PLACES = [0, SPLIT - 1, SPLIT, 2 * SPLIT - 1, 2 * SPLIT, 3 * SPLIT, DEGREE - 1]


@pytest.fixture(autouse=True)
def _several_threads(set_threads):
    set_threads(3)


def test_the_graphs_have_hubs_on_both_sides():
    for edges in (graphs.hubs(), graphs.large()):
        assert np.bincount(edges.src).max() > SPLIT
        assert np.bincount(edges.dst).max() > 2 * SPLIT


@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "min", "none"])
def test_whole_table(reducer):
    for op in OPS:
        for targets in target_choices(op):
            Problem(graphs.hubs(), reducer, op, targets, [(2,), (2,)]).check()


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_types_broadcasting_and_derived_graphs(kernel, dtype):
    hubs = graphs.hubs()
    narrow = (1, 3) if kernel[1] == "dot" else (2, 1)
    for edges, shapes in [
        (hubs, [(17,), (17,)]),
        (hubs.reversed(), [(2, 3), narrow]),
        (hubs.sorted(), [narrow, (2, 3)]),
    ]:
        Problem(edges, *kernel, shapes, [dtype] * 2).tamed().check()


def one_hub(reducer, values, parallel=False):
    """Reduces `values`, given in the order of the tie rule, on shuffled edges."""
    place = np.random.default_rng(5).permutation(DEGREE)
    src = place
    if parallel:
        place, src = np.arange(DEGREE), np.zeros(DEGREE)
    edges = graphs.Edges(src, np.ones(DEGREE), DEGREE, 3)
    problem = Problem(edges, reducer, "copy", ("edge",))
    problem.operands = [values[place].astype(np.float32)]
    problem.upstream = np.ones((3, values.shape[1]), np.float32)
    out, gradient = problem.results()
    assert_equal(problem(), out)
    return out[1], gradient[np.argsort(place)]


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize(("reducer", "best"), [("max", -1), ("min", 1)])
def test_ties_across_pieces(simd_target, reducer, best, parallel):
    # Column i ties at PLACES[i:]. The last two tie everywhere, one at infinity.
    values = np.full((DEGREE, len(PLACES) + 2), 2.0 * best)
    values[:, -1] = best * np.inf
    expected = np.zeros_like(values)
    expected[0, -2:] = 1
    for column, place in enumerate(PLACES):
        values[PLACES[column:], column] = best
        expected[place, column] = 1
    out, gradient = one_hub(reducer, values, parallel)
    assert_equal(out, [best] * len(PLACES) + [2 * best, best * np.inf])
    assert_equal(gradient, expected)


@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "min", "prod"])
def test_nan_in_any_piece(simd_target, reducer):
    values = np.ones((DEGREE, len(PLACES) + 1))
    values[PLACES, range(len(PLACES))] = np.nan
    out, _ = one_hub(reducer, values)
    assert_equal(out, [np.nan] * len(PLACES) + [DEGREE if reducer == "sum" else 1])


def test_zeros_of_a_product_in_different_pieces():
    values = np.ones((DEGREE, 2))
    values[0], values[-1] = 2, 3
    values[SPLIT], values[2 * SPLIT, 1] = 0, 0
    expected = np.zeros_like(values)
    expected[SPLIT, 0] = 6
    out, gradient = one_hub("prod", values)
    assert_equal(out, [0, 0])
    assert_equal(gradient, expected)
