"""Folds on the device, against the reference in PyTorch on the CPU."""

import importlib

import numpy as np
import pytest
from gpu_support.folds import LAYERS, function_of, layer_on, random_fold, run
from gpu_support.framework import EAGER
from gpu_support.values import assert_same_bits, quick_among

import edgefold as ef
from checking import raises

quick = pytest.mark.quick


@pytest.mark.parametrize("seed", quick_among(range(40), *range(16)))
def test_random_folds(fw, seed):
    small = ["bipartite", "sorted", "padded", "trailing"]
    problem = random_fold(seed, small[seed % 4] if seed < 16 else None)
    problem.check(run(fw, problem))


@quick
@pytest.mark.parametrize("name", LAYERS)
def test_layers_on_a_hub(fw, name):
    problem = layer_on(name, "padded hub")
    problem.check(run(fw, problem, maps_on_device=False))


@pytest.mark.frameworks(*EAGER)
@pytest.mark.parametrize("name", LAYERS)
def test_same_bits_on_every_call(fw, name):
    problem = layer_on(name, "hub", "float32")
    first, second = run(fw, problem), run(fw, problem)
    for part in first:
        assert_same_bits(first[part], second[part], part)


@pytest.mark.frameworks("torch", "jax")
@pytest.mark.parametrize("name", LAYERS)
def test_second_derivatives(fw, name):
    problem = layer_on(name, "shuffled")
    function, heads = function_of(fw, problem), tuple(fw.arrays(problem.heads))
    hessian = fw.gradients(
        lambda *xs: tuple(fw.gradients(function, xs, heads)),
        fw.arrays(problem.arrays),
        tuple(fw.arrays(problem.tangents)),
    )
    problem.check({"hessian": [*map(fw.to_numpy, hessian)]})


@quick
@pytest.mark.parametrize("name", LAYERS)
def test_a_graph_without_edges(fw, name):
    edges = importlib.import_module("fold_problems").edge_list([], [], (4, 3))
    problem = layer_on(name, edges)
    problem.check(run(fw, problem))


@quick
def test_where_and_an_empty_softmax_pass_no_nan(fw):
    graph = ef.Graph.from_edges([0, 1, 2], [0, 0, 1], (3, 2)).to(fw.device)

    def function(x, scores):
        m = ef.src(x)
        weighted = ef.edge(scores).edge_softmax() * ef.where(m < 0, 0, m.sqrt())
        return ef.fold("sum", graph, weighted)

    *inputs, head = fw.arrays(
        map(np.float32, ([4, -1, np.nan], [0, 0, -np.inf], [1, 1]))
    )
    found = [fw.to_numpy(x).tolist() for x in fw.differentiate(function, inputs, head)]
    assert found == [[1, 0], [0.125, 0, 0], [0.5, -0.5, 0]]


@quick
@pytest.mark.cuda("it needs two devices")
def test_arrays_must_be_on_the_graphs_device(fw):
    graph, x = ef.Graph.from_edges([0], [0], 1), fw.from_numpy(np.ones(1))
    with raises(ValueError, "cpu", fw.device):
        ef.fold("sum", graph, ef.src(x).exp())
