"""What holds for every graph, shape, layout, type, map and thread count."""

import contextlib
import pickle

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

import edgefold as ef
import strategies
from attention_problems import KINDS, Attention
from edgefold import _core
from support import DTYPES, assert_equal, assert_same_bits, epsilon

THREADS = st.integers(2, 9)
SIMD_TARGETS = st.sampled_from(_core.simd_targets())


@contextlib.contextmanager
def running_on(threads, simd_target=None):
    before = ef.get_num_threads()
    ef.set_num_threads(threads)
    _core.set_simd_target(simd_target)
    try:
        yield
    finally:
        ef.set_num_threads(before)
        _core.set_simd_target(None)


@given(strategies.problems(), THREADS, SIMD_TARGETS, st.data())
def test_kernels_match_the_reference(problem, threads, simd_target, data):
    problem.operands = [data.draw(strategies.laid_out(x)) for x in problem.operands]
    problem.upstream = data.draw(strategies.laid_out(problem.upstream))
    with running_on(threads, simd_target):
        problem.check()


@given(strategies.problems(dtypes=("float64",)), THREADS)
def test_the_gradient_is_the_transpose_of_the_tangent(problem, threads):
    generator = torch.Generator().manual_seed(0)
    primals = tuple(torch.from_numpy(x) for x in problem.operands)
    tangents = tuple(x.clone().normal_(generator=generator) for x in primals)
    with running_on(threads):
        _, pushed = torch.func.jvp(problem, primals, tangents)
        _, *pulled = problem.results()
    left = (pushed.numpy() * problem.upstream).ravel()
    right = np.concatenate([(t.numpy() * g).ravel() for t, g in zip(tangents, pulled)])
    scale = 1 + np.abs(left).sum() + np.abs(right).sum()
    assert abs(left.sum() - right.sum()) <= 1e-12 * scale


@given(
    strategies.problems(), THREADS, SIMD_TARGETS, st.sampled_from(["numpy", "torch"])
)
def test_kernels_repeat_their_bits(problem, threads, simd_target, framework):
    rng = np.random.default_rng(0)
    for x in (*problem.operands, problem.upstream):  # So that the order of sums shows.
        x[...] = x * rng.uniform(0.99, 1.01, x.shape)
    with running_on(1, simd_target):
        expected = problem.results()
    with running_on(threads, simd_target):
        assert_same_bits(problem.results(framework), expected, problem)


@given(
    strategies.edge_lists(),
    st.sampled_from(KINDS),
    st.tuples(st.integers(1, 5), strategies.WIDTHS, strategies.WIDTHS),
    st.sampled_from(DTYPES),
    st.sampled_from([0.0, 0.3]),
    THREADS,
    st.data(),
)
def test_attention(edges, kind, sizes, dtype, dropout, threads, data):
    problem = Attention(edges, kind, *sizes, dtype, dropout)
    problem.inputs = [data.draw(strategies.laid_out(x)) for x in problem.inputs]
    with running_on(1):
        results = problem.results()
    with running_on(threads):
        assert_same_bits(problem.results(), results, problem)
    # Rounded once; and a gradient sums, in float32 at least, terms that may cancel.
    terms = max(edges.graph.in_degrees().max(initial=0), *sizes, 100)
    accumulated = terms * min(epsilon(dtype), epsilon("float32"))
    problem.check(results, epsilon(dtype) / 2 + accumulated)


@given(strategies.edge_lists(), THREADS)
def test_a_graph_keeps_its_edges(edges, threads):
    ends, counts = (edges.src, edges.dst), (edges.num_src, edges.num_dst)
    order = np.lexsort(ends)
    degrees = np.bincount(edges.dst, minlength=edges.num_dst)
    with running_on(threads):
        for graph in (
            pickle.loads(pickle.dumps(edges.graph)),
            ef.Graph.from_edges(*ends[::-1], counts[::-1]).reverse(),
            ef.Graph.from_csr(
                np.cumsum([0, *degrees]),
                edges.src[order],
                counts,
                rows="dst",
                edge_ids=order,
            ),
        ):
            assert_equal(graph.edges(), ends)
            assert_equal(graph.in_degrees(), degrees)
            assert_equal(graph.sort_edges()[1], order)
