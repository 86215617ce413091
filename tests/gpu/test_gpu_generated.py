"""Folds run as generated kernels, at every size of value, and wherever a call can run."""

import functools
import importlib

import numpy as np
import pytest
from gpu_support.folds import function_of, layer_on, run
from gpu_support.framework import WITH_STREAMS
from gpu_support.values import quick_among

import edgefold as ef
from edgefold import _core

counted = pytest.mark.cuda("it counts the passes that ran on a GPU")


def wide_layer(name, *arguments):
    return importlib.import_module("fold_wide_layers").LAYERS[name].on(*arguments)


def routes_of(function):
    """How many passes it ran as generated kernels, and how many by the interpreter."""
    counters = _core.generated_passes, _core.interpreted_passes
    before = [count() for count in counters]
    function()
    return [count() - earlier for count, earlier in zip(counters, before)]


WIDE = [
    *("tiled", "odd_width", "long_heads", "odd_heads", "large_matrix"),
    *("typed_matrices", "many_sinks", "wide_extremes", "shuffled_features"),
    *("joined_product", "split_features"),
]


@counted
@pytest.mark.quick
@pytest.mark.parametrize("name", WIDE)
def test_wide_values(fw, name):
    problem = wide_layer(name, "padded", "float32")
    generated, interpreted = routes_of(lambda: problem.check(run(fw, problem)))
    assert generated > 0 and interpreted == 0


@pytest.mark.parametrize(
    "name", quick_among(WIDE, "tiled", "many_sinks", "typed_matrices")
)
def test_wide_values_on_a_hub(fw, name):
    problem = wide_layer(name, "hub", "float32")
    problem.check(run(fw, problem))


@pytest.mark.frameworks("torch", "jax", "array")
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(
    "name", quick_among(["tiled", "odd_width", "long_heads"], "tiled")
)
def test_half_types(fw, name, dtype):
    problem = wide_layer(name, "bipartite", dtype)
    problem.check(run(fw, problem))


@counted
@pytest.mark.quick
def test_without_nvrtc_the_interpreter_is_right(fw, monkeypatch):
    monkeypatch.setenv("EDGEFOLD_NVRTC", "0")
    problem = layer_on("gatv2_with_edges", "padded hub")
    generated, interpreted = routes_of(lambda: problem.check(run(fw, problem)))
    assert generated == 0 and interpreted > 0


@counted
@pytest.mark.quick
def test_a_value_too_large_for_a_team_is_interpreted(fw):
    graph = ef.Graph.from_edges([0, 1], [1, 1], 2).to(fw.device)
    x = np.random.default_rng(0).normal(size=(2, 5000))

    def check():
        out = ef.fold(
            "sum",
            graph,
            (ef.src(fw.from_numpy(x)) * ef.dst(fw.from_numpy(x))).softmax(),
        )
        scores = np.exp(x * x[1])
        wanted = (scores / scores.sum(1, keepdims=True)).sum(0)
        np.testing.assert_allclose(fw.to_numpy(out), [0 * wanted, wanted], rtol=1e-12)

    assert routes_of(check)[1] > 0


@pytest.mark.cuda("the CPU has no streams")
@pytest.mark.frameworks(*WITH_STREAMS)
@pytest.mark.parametrize("name", ["gated", "pna", "gatv2_with_edges", "edge_conv"])
def test_capture_once_warm(fw, name):
    problem, later = (layer_on(name, "hub", "float32", seed) for seed in (0, 1))
    function = function_of(fw, problem)
    with fw.side_stream():
        arrays = fw.arrays(problem.arrays)
        function(*arrays)
        fw.synchronize()
        with fw.capture() as replay:
            values = function(*arrays)
        for target, source in zip(arrays, fw.arrays(later.arrays)):
            fw.assign(target, source)
        replay()
        later.check({"values": [*map(fw.to_numpy, values)]})


@pytest.mark.frameworks("torch", "jax")
@pytest.mark.parametrize("name", ["gated", "gatv2_with_edges", "relational"])
def test_compiled(fw, name):
    library = importlib.import_module(fw.name)
    compiler = (
        library.jit
        if fw.name == "jax"
        else functools.partial(library.compile, fullgraph=True, backend="aot_eager")
    )
    problem = layer_on(name, "shuffled", "float32")
    values = compiler(function_of(fw, problem))(*fw.arrays(problem.arrays))
    problem.check({"values": [*map(fw.to_numpy, values)]})
