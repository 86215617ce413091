"""A graph's leaf depends only on its edges, and shares the graph's memory safely."""

import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import edgefold as ef
import processes

SRC, DST = np.random.default_rng(0).integers(50, size=(2, 2001))
X = np.arange(50, dtype=np.float32)


def leaf_of(graph):
    (leaf,) = jax.tree.leaves(graph)
    return leaf


@pytest.mark.parametrize("mask", [None, SRC % 3 > 0], ids=["plain", "padded"])
def test_equal_graphs_have_equal_leaves(mask):
    def build(src, dst):
        return ef.Graph.from_edges(src, dst, 50, mask=mask)

    first = leaf_of(build(SRC, DST))
    for other in (build([*SRC], DST.astype(np.int32)), jax.jit(build)(SRC, DST)):
        assert np.array_equal(leaf_of(other), first)
    assert not np.array_equal(leaf_of(build(DST, SRC)), first)


def test_the_leaf_is_no_copy_and_keeps_its_memory_alive():
    graph = ef.Graph.from_edges(SRC, DST, 50)
    leaves, structure = jax.tree.flatten(graph)
    assert leaves[0].unsafe_buffer_pointer() == graph._image.ctypes.data
    del graph
    gc.collect()
    others = [ef.Graph.from_edges(DST, SRC, 50) for _ in range(8)]
    for graph, (src, dst) in [
        (structure.unflatten(leaves), (SRC, DST)),
        (others[0], (DST, SRC)),
    ]:
        sums = jax.jit(ef.ops.copy_u_sum)(graph, X)
        assert sums.tolist() == np.bincount(dst, src, 50).tolist()


def donating(function):
    return jax.jit(function, donate_argnums=0)


@pytest.mark.parametrize(
    "hand_on",
    [
        lambda leaf: leaf,
        donating(lambda leaf: leaf),
        jax.jit(lambda leaf: leaf),
        lambda leaf: jax.device_put(leaf, jax.devices()[0], donate=True),
        jax.dlpack.from_dlpack,
    ],
    ids=["directly", "donated", "returned", "moved", "through DLPack"],
)
def test_donation_cannot_overwrite_the_graph(hand_on):
    graph = ef.Graph.from_edges(SRC, DST, 50)
    before = np.array(graph._image)
    for change in (
        lambda leaf: leaf + 1,
        lambda leaf: leaf.at[200].add(1),
        lambda leaf: jax.lax.fori_loop(0, 300, lambda i, x: x.at[i].add(1), leaf),
    ):
        changed = donating(change)(hand_on(leaf_of(graph)))
        assert changed[200] == before[200] + 1
        assert np.array_equal(graph._image, before)
    sums = ef.ops.copy_u_sum(graph, jnp.array(X))
    assert sums.tolist() == np.bincount(DST, SRC, 50).tolist()


# Its graphs have equal sizes, and differ in one edge.
CACHED = """
import sys, jax, numpy as np, edgefold as ef
jax.config.update("jax_compilation_cache_dir", sys.argv[1])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
for last in sys.argv[2:]:
    graph = ef.Graph.from_edges([0] * 999 + [int(last)], [1] * 1000, 3)
    def closed_over(x):
        return ef.ops.copy_u_max(graph, x).sum()
    print(jax.jit(jax.grad(closed_over))(np.float32([1, 2, 3])).tolist())
"""


def test_the_persistent_cache_hits_and_is_never_stale(tmp_path):
    def run(*last_sources):
        printed = processes.python(CACHED, str(tmp_path), *last_sources).stdout
        return printed.splitlines(), {*tmp_path.glob("*closed_over*-cache")}

    expected = ["[0.0, 1.0, 0.0]", "[0.0, 0.0, 1.0]"]
    printed, entries = run("1", "2")
    # JAX 0.12 makes the constant an argument, so the graphs share an entry.
    assert printed == expected and len(entries) in (1, 2)
    assert run("2", "1") == (expected[::-1], entries)
