"""Folds on partitions, against the reference on the whole graph."""

import itertools

import numpy as np
import pytest
import torch
from ranks import LAST, RANK, chain_edges, raises_if_several, random_edges

import edgefold as ef
from edgefold import mpi
from fold_generator import random_fold
from fold_layers import LAYERS
from fold_problems import as_tuple, edge_list, pull_back, to_tensor

EDGES = {
    "random": edge_list(*random_edges(), (23, 23)),
    "chain": edge_list(*chain_edges(), (36, 36)),
    "one node": edge_list([0], [0], (1, 1)),  # The other ranks have nothing.
    "no edges": edge_list([], [], (9, 9)),
}
# A dropout mask follows the ids of a partition's own edges, and nodes cannot have maps.
NAMES = [name for name in LAYERS if name not in ("dropped", "embedded")]


@pytest.fixture(scope="module", params=EDGES)
def graphs(request):
    edges = EDGES[request.param]
    return edges, mpi.partition(edges.plain)


@pytest.fixture(scope="module")
def part():
    return mpi.partition(EDGES["random"].plain)


def check(problem, part):
    """A rank has its own rows, and a whole copy of each shared array and table."""
    ids = {"src": part.node_ids, "dst": part.node_ids, "edge": part.edge_ids}
    expected, kinds = problem.expected, problem.kinds
    result_kinds = problem.reference.result_kinds

    def own(arrays, kinds):
        return [x[ids.get(kind, ...)] for x, kind in zip(arrays, kinds, strict=True)]

    def summed(gradients):
        pairs = zip(gradients, kinds, strict=True)
        return [x if kind in ids else mpi.allreduce(x.detach()) for x, kind in pairs]

    maps = [*map(torch.tensor, own(problem.maps, problem.layer.map_kinds))]
    inputs = [to_tensor(x).requires_grad_() for x in own(problem.arrays, kinds)]
    heads = [*map(to_tensor, own(problem.heads, result_kinds))]
    tangents = [*map(to_tensor, own(problem.tangents, kinds))]
    values = as_tuple(problem.layer.function(ef, part, *inputs, *maps))
    gradients = pull_back(values, inputs, heads)
    hessian = pull_back(gradients, inputs, tangents)
    found = {
        "values": values,
        "gradients": summed(gradients),
        "hessian": summed(hessian),
    }
    wanted = {
        name: own(expected[name], result_kinds if name == "values" else kinds)
        for name in found
    }
    problem.check(found, wanted)


@pytest.mark.parametrize("name", NAMES)
def test_layers(graphs, name):
    edges, part = graphs
    check(LAYERS[name].on(edges), part)


def test_random_folds(part):
    layers = (
        random_fold(seed, "bipartite", "float64").layer for seed in itertools.count()
    )
    allowed = (
        layer
        for layer in layers
        if set(layer.map_kinds) <= {"edge"} and "dropout" not in layer.name
    )
    for layer in itertools.islice(allowed, 20):
        check(layer.on(EDGES["random"]), part)


def test_numpy(part):
    problem = LAYERS["gated"].on(EDGES["random"])
    out, pullback = ef.vjp(
        lambda *xs: problem.layer.function(ef, part, *xs),
        *(x[part.node_ids] for x in problem.arrays),
    )
    found = {"values": [out], "gradients": pullback(problem.heads[0][part.node_ids])}
    wanted = {
        name: [x[part.node_ids] for x in problem.expected[name]] for name in found
    }
    problem.check(found, wanted)


def test_dropout_has_the_mask_of_attention_on_the_partition(part):
    a, v = (
        np.zeros((part.num_dst, 2)),
        np.cos(part.node_ids)[:, None, None] * [[1], [2]],
    )
    weights = (ef.src(a) + ef.dst(a)).edge_softmax().dropout(0.5, seed=3)
    np.testing.assert_allclose(
        ef.fold("sum", part, weights[:, None] * ef.src(v)),
        ef.gat_attention(part, a, a, v, dropout=0.5, seed=3),
        atol=1e-14,
    )


@pytest.mark.parametrize("read", [ef.src, ef.dst])
def test_maps_of_nodes_raise(part, read):
    with pytest.raises(ValueError, match="partition"):
        ef.fold("sum", part, read(np.ones(3), map=np.zeros(part.num_dst, int)).exp())


def test_a_map_of_edges_is_checked(part):
    matrices = ef.edge(np.ones((2, 2, 2)), map=np.full(part.num_edges, 5))
    with pytest.raises(ValueError, match="map"):
        ef.fold("sum", part, ef.src(np.ones((part.num_dst, 2))) @ matrices)


def test_a_fault_on_one_rank_raises_on_all(part):
    odd = int(RANK == LAST)
    x, w = np.ones((part.num_dst, 2)), np.ones(part.num_edges)
    for message in ef.src(x[odd:]) * ef.edge(w), ef.src(x) * ef.edge(w[odd:]):
        with pytest.raises(ValueError, match="rows"):
            ef.fold("sum", part, message.exp())
    m = ef.src(x) * ef.edge(w)
    for message in [m.sin(), m.cos()][odd], ef.src(x[:, odd:]) * ef.edge(w):
        with raises_if_several("same call"):
            ef.fold("sum", part, message)
