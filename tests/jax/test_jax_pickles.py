"""A tree in which a graph's leaf has been replaced, as in an optimiser's state."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import edgefold as ef
from checking import raises

GRAPH = ef.Graph.from_edges([0, 1, 2, 2], [2, 2, 0, 1], 3)
REPLACEMENTS = {
    "None": lambda x: None,
    "zeros": jnp.zeros_like,
    "NumPy zeros": np.zeros_like,
    "floats": lambda x: x * 0.5,
    "float0": lambda x: np.zeros(x.shape, jax.dtypes.float0),
    "boolean": lambda x: False,
    "label": lambda x: "frozen",
    "scalar": lambda x: jnp.zeros(()),
    "ShapeDtypeStruct": lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype),
    "PartitionSpec": lambda x: jax.sharding.PartitionSpec(),
    "subtree": lambda x: {"mean": 0.0, "count": ()},
    "stacked": lambda x: jnp.stack([x, x]),
}


def assert_same_tree(actual, expected):
    leaves, structure = jax.tree.flatten(actual)
    assert structure == jax.tree.structure(expected)
    for leaf, wanted in zip(leaves, jax.tree.leaves(expected), strict=True):
        assert type(leaf) is type(wanted)
        if isinstance(leaf, jax.Array | np.ndarray):
            assert (leaf.shape, leaf.dtype) == (wanted.shape, wanted.dtype)
            assert leaf.tobytes() == wanted.tobytes()
        else:
            assert leaf == wanted


@pytest.mark.parametrize("name", REPLACEMENTS)
def test_round_trip(name):
    model = {"graphs": [GRAPH, GRAPH.reverse()], "w": jnp.ones(2)}
    state = jax.tree.map(REPLACEMENTS[name], model)
    loaded = pickle.loads(pickle.dumps(state))
    for other in (loaded, pickle.loads(pickle.dumps(loaded)), copy.deepcopy(state)):
        assert_same_tree(other, state)
    assert loaded["graphs"][0].num_edges == 4


def test_a_gradient_and_stacked_graphs_are_of_use_afterwards():
    x = jnp.array([1.0, 2.0, 4.0])
    gradient = jax.grad(lambda g: ef.ops.copy_u_sum(g, x).sum(), allow_int=True)(GRAPH)
    assert_same_tree(pickle.loads(pickle.dumps(gradient)), gradient)
    other = ef.Graph.from_edges([0, 0, 0, 1], [0, 0, 1, 2], 3)
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), GRAPH, other)
    sums = jax.vmap(ef.ops.copy_u_sum, (0, None))(
        pickle.loads(pickle.dumps(stacked)), x
    )
    assert sums.tolist() == [[4, 4, 3], [2, 1, 2]]


@pytest.mark.parametrize("change", [np.array, jnp.array, jax.jit(lambda x: x + 0)])
def test_a_copy_of_the_leaf_is_still_the_graph(change):
    assert pickle.dumps(jax.tree.map(change, GRAPH)) == pickle.dumps(GRAPH)


def test_a_deep_copy_outlives_a_donation():
    step = jax.jit(lambda graph: graph, donate_argnums=0)
    state = step(GRAPH)
    saved = copy.deepcopy(state)
    step(state)
    assert saved.in_degrees().tolist() == [1, 1, 2]


def test_a_traced_graph_is_refused():
    with raises(TypeError, "traced"):
        jax.jit(pickle.dumps)(GRAPH)


@pytest.mark.parametrize(
    "sizes", [None, (3, 3, 4), (3, 3, -4, 0, 0, 0), (3, 3, 4.0, 0, 0, 0), "sizes!"]
)
def test_damaged_sizes_are_refused(sizes):
    state = jax.tree.map(lambda x: None, GRAPH).__getstate__() | {"sizes": sizes}
    with raises(pickle.UnpicklingError, "damaged"):
        object.__new__(ef.Graph).__setstate__(state)
