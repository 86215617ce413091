"""A graph as an argument of a jitted function, or built inside one."""

import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax import grad, jit, vmap

import edgefold as ef
import graphs
from problems import Problem
from support import assert_equal, raises, run_python

X = np.arange(1, 10, dtype=np.float32)
RUN_TIME_ERRORS = (jax.errors.JaxRuntimeError, ValueError)


def batch(seed):
    return graphs.with_degrees([5, 0, 4, 0, 4, 0, 4], num_src=9, seed=seed)


def step(graph, x):
    """The sums of `x` and the out-degrees, the second by way of a gradient."""
    out, pullback = jax.vjp(lambda x: ef.copy_reduce("sum", graph, "src", x), x)
    return out, *pullback(jnp.ones_like(out))


def check(results, edges):
    assert_equal(results[0], np.bincount(edges.dst, X[edges.src], 7))
    assert_equal(results[1], np.bincount(edges.src, minlength=9))


def test_new_edges_of_the_same_count_do_not_recompile():
    passed = jit(lambda graph, x: step(graph, x))
    built = jit(lambda src, dst, x: step(ef.Graph.from_edges(src, dst, (9, 7)), x))
    for edges in [*map(batch, range(40)), batch(0).sorted()]:
        check(passed(edges.graph, X), edges)
        check(built(edges.src, edges.dst, X), edges)
    assert (passed._cache_size(), built._cache_size()) == (1, 1)


def test_a_program_outlives_its_graph():
    edges = batch(1)
    compiled = jit(lambda x, graph=edges.graph: step(graph, x)).lower(X).compile()
    leaves, structure = jax.tree.flatten(edges.graph)
    edges.graph = None
    jax.clear_caches()
    gc.collect()
    check(compiled(X), edges)
    check(jit(step)(structure.unflatten(leaves), X), edges)


def test_a_graph_comes_back_out():
    edges = batch(2)
    graph = jit(lambda s, d: ef.Graph.from_edges(d, s, (7, 9)).reverse())(
        edges.src, edges.dst
    )
    for seed in range(20):  # Until the library has let go of it.
        jit(ef.Graph.from_edges, static_argnums=2)(batch(seed).src, edges.dst, 9)
    for copy in (graph, jax.device_get(graph), jax.device_put(edges.graph)):
        assert_equal(np.stack(copy.edges()), [edges.src, edges.dst])
        assert_equal(
            ef.copy_reduce("sum", copy, "src", X), step(edges.graph, jnp.array(X))[0]
        )
        check(jit(step)(copy, X), edges)


def test_stacked_graphs_under_vmap_and_scan():
    batches = [*map(batch, range(20))]
    stacked = jax.tree.map(
        lambda *xs: jnp.stack(xs), *(edges.graph for edges in batches)
    )
    ends = [np.stack([getattr(e, end) for e in batches]) for end in ("src", "dst")]
    x = jnp.array(X)
    for results in (
        vmap(step, (0, None))(stacked, x),
        jax.lax.scan(lambda _, graph: (None, step(graph, x)), None, stacked)[1],
        jit(vmap(lambda s, d: step(ef.Graph.from_edges(s, d, (9, 7)), x)))(*ends),
    ):
        for i, edges in enumerate(batches):
            check([y[i] for y in results], edges)


@pytest.mark.parametrize("rows", ["src", "dst"])
def test_from_csr_edges_degrees_and_sorting(rows):
    def facts(indptr, indices, edge_ids):
        graph = ef.Graph.from_csr(indptr, indices, 3, rows=rows, edge_ids=edge_ids)
        ordered, perm = graph.sort_edges()
        like = jnp.ones(())
        degrees = graph.in_degrees(like=like), graph.out_degrees(like=like)
        return (
            *graph.edges(like=like),
            *degrees,
            *ordered.edges(like=like),
            jnp.asarray(perm),
        )

    arguments = np.array([0, 3, 3, 4]), np.array([2, 0, 2, 1]), np.array([3, 1, 0, 2])
    for traced, eager in zip(jit(facts)(*arguments), facts(*arguments), strict=True):
        assert traced.dtype == eager.dtype == jnp.int32
        assert_equal(traced, eager)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("reducer", ["mean", "max", "prod", "none"])
@pytest.mark.parametrize("has_out_map", [False, True])
def test_traced_maps(reducer, has_out_map):
    rng = np.random.default_rng(0)
    maps = rng.integers(4, size=9), rng.integers(5, size=17)
    out_map = (
        rng.permutation(19)[:17] - 1
        if reducer == "none"
        else np.array([0, 2, -1, 1, 2, 0, 1])
    )
    rows = {"out_map": out_map, "out_size": 20} if has_out_map else {}
    problem = Problem(
        graphs.small(), reducer, "mul", ("src", "edge"), maps=maps, **rows
    )

    @jit
    def kernel(graph, x, w, maps, out_map):
        return ef.binary_reduce(
            reducer, "mul", graph, "u", "e", x, w, problem.out_size, *maps, out_map
        )

    out, pullback = jax.vjp(
        lambda x, w: kernel(problem.graph, x, w, maps, problem.out_map),
        *problem.operands,
    )
    problem.check_output(np.asarray(out))
    problem.check_gradients([*map(np.asarray, pullback(problem.upstream))])


def test_bad_traced_ids_raise_at_run_time():
    edges = batch(0)
    built = jit(
        lambda src: step(ef.Graph.from_edges(src, edges.dst, (9, 7)), jnp.array(X))
    )
    mapped = jit(
        lambda x, ids: ef.copy_reduce("sum", edges.graph, "src", x, in_map=ids)
    )
    with raises(RUN_TIME_ERRORS, "src", 9):
        jax.block_until_ready(built(np.full(17, 9)))
    with raises(RUN_TIME_ERRORS, "in_map", -1):
        jax.block_until_ready(mapped(X, np.full(9, -1)))
    check(built(edges.src), edges)


def test_ids_are_not_narrowed_silently():
    with raises(ValueError, 2**32):
        jit(lambda src: ef.Graph.from_edges(src, np.array([2**32]), 1))(
            np.zeros(1, int)
        )


@pytest.mark.parametrize("word", [0, 4, 16, 18, 30, 32, 48, 82])
@pytest.mark.parametrize("value", [-1, 2**31 - 1])
def test_a_changed_image_is_refused(word, value):
    edges = batch(3)
    (image,), structure = jax.tree.flatten(edges.graph)
    changed = structure.unflatten([image.at[word].set(value)])
    with raises(RUN_TIME_ERRORS, "graph", "changed"):
        jax.block_until_ready(jit(step)(changed, X))


def test_a_traced_graph_needs_jax_arrays():
    with raises(TypeError, "traced", "like"):
        jit(lambda graph: graph.in_degrees())(batch(0).graph)
    with raises(TypeError, "traced"):
        jit(lambda graph: ef.copy_reduce("sum", graph, "src", X))(batch(0).graph)


def test_no_tracer_is_cached_and_donation_is_harmless():
    edges = batch(4)
    with jax.checking_leaks():
        check(jit(lambda x: step(edges.graph, x))(X), edges)
    for _ in range(2):
        check(
            jit(lambda g: (*step(g, jnp.array(X)), g), donate_argnums=0)(edges.graph),
            edges,
        )


def test_no_edges_and_no_nodes():
    for nodes in (0, 2):
        graph, x = ef.Graph.from_edges([], [], nodes), jnp.ones((nodes, 3))
        loss = jit(grad(lambda x, g: ef.copy_reduce("mean", g, "src", x).sum()))
        assert_equal(loss(x, graph), np.zeros((nodes, 3)))


@pytest.mark.parametrize("first", ["import jax", ""])
def test_jit_knows_a_graph_whichever_is_imported_first(first):
    source = f"""{first}
import edgefold as ef
graph = ef.Graph.from_edges([0, 1], [1, 1], 2)
import jax
x = jax.numpy.ones(2)
print(jax.jit(lambda g, x: ef.copy_reduce("sum", g, "src", x))(graph, x).tolist())
"""
    assert run_python(source) == "[0.0, 2.0]\n"


FLAT_MEMORY = """
import gc, os, jax, numpy as np, edgefold as ef

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")

def loss(x, graph):
    return ef.copy_reduce("max", graph, "src", x).sum()

passed = jax.jit(jax.grad(loss))
built = jax.jit(lambda x, ends: jax.grad(loss)(x, ef.Graph.from_edges(*ends, 100)))
ends, x = np.random.default_rng(0).integers(100, size=(2, 1000)), jax.numpy.ones((100, 32))
sizes = []
for calls in (500, 10_000):
    for _ in range(calls):
        graph = ef.Graph.from_edges(*ends, 100)
        results = passed(x, graph), built(x, ends), ef.copy_reduce("max", graph, "src", x)
        jax.block_until_ready(results)
    sizes.append(resident())
views = ef.asarray(results[2]), np.asarray(results[0]), passed(x, graph)
print(sizes[1] - sizes[0])
"""


def test_flat_memory_and_a_clean_exit():
    # Keeping any one graph or result from each call would add 90 MB or more.
    assert int(run_python(FLAT_MEMORY)) < 16 << 20


def test_eager_calls_compile_nothing_new(caplog):
    x = jnp.ones((2, 5, 1, 2))
    first = ef.Graph.from_edges([0], [1], 5)
    mapped, sample = vmap(lambda x: ef.dot_attention(first, x, x, x)), x[0]
    mapped(x)
    with jax.log_compiles():
        mapped(x)
        for count in (2, 300):
            graph = ef.Graph.from_edges([0] * count, [1] * count, 5)
            ef.copy_reduce("sum", graph, "src", sample), graph.edges(like=x)
        assert "Compiling" not in caplog.text
        jit(lambda x: x + 1)(x)
    assert "Compiling" in caplog.text


def test_a_graph_from_torch_compile():
    edges = batch(5)
    build = torch.compile(
        lambda s, d: ef.Graph.from_edges(s, d, (9, 7)), backend="eager"
    )
    graph = build(torch.tensor(edges.src), torch.tensor(edges.dst))
    check(jit(step)(graph, X), edges)
