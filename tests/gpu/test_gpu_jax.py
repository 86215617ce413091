"""JAX's compiler and transforms."""

import functools

import numpy as np
import pytest
from gpu_support import edges
from gpu_support.attention import KINDS, Attention
from gpu_support.kernel import Kernel
from gpu_support.steps import STEPS, step
from gpu_support.values import assert_close, assert_equal

import edgefold as ef
import graphs
from checking import raises

pytestmark = pytest.mark.frameworks("jax")


@pytest.fixture
def jax(fw):
    """Imported late, since the other frameworks' runs must not need it."""
    import jax

    return jax


def launcher(problem):
    return lambda graph, arrays: problem.launch(
        arrays, functools.partial(problem.call, graph)
    )


@pytest.mark.parametrize("name", STEPS)
def test_jit_with_the_graph_passed_or_closed_over(fw, jax, name):
    problem = step(fw, name)
    passed, closed = jax.jit(launcher(problem)), jax.jit(problem.launch)
    for seed in range(3):  # A later run may replay what XLA recorded of the first.
        problem.draw(seed)
        problem.compare_arrays(passed(problem.edges.graph, problem.arrays()))
        problem.compare_arrays(closed(problem.arrays()))


def test_new_edges_of_the_same_count_are_not_traced_again(fw, jax):
    traces = []

    @jax.jit
    def passed(graph, arrays):
        traces.append("passed")
        return launcher(problem)(graph, arrays)

    @jax.jit
    def built(src, dst, arrays):
        traces.append("built")
        return launcher(problem)(ef.Graph.from_edges(src, dst, (9, 4)), arrays)

    rng = np.random.default_rng(0)
    for seed in range(12):
        # The rows that get a block, or are split, change with the edges.
        degrees = rng.permutation([[2100, 130, 0, 4], [1000, 1000, 117, 117]][seed % 2])
        graph = graphs.with_degrees(degrees, num_src=9, seed=seed)
        problem = Kernel(fw, graph, "max mul src edge")
        problem.compare_arrays(passed(problem.edges.graph, problem.arrays()))
        ends = fw.arrays([graph.src, graph.dst])
        problem.compare_arrays(built(*ends, problem.arrays()))
    assert traces == ["passed", "built"]


def test_a_graph_comes_out_of_jit_on_the_device(fw, jax):
    problem = step(fw, "max")
    src, dst = problem.edges.src, problem.edges.dst

    @jax.jit
    def build(src, dst):
        graph = ef.Graph.from_edges(dst, src, (7, 150)).reverse()
        return graph, graph.sort_edges()[1], graph.in_degrees(like=src)

    graph, perm, degrees = build(*fw.arrays([src, dst]))
    assert graph.device == fw.device
    assert_equal(fw.to_numpy(perm), np.lexsort([src, dst]))
    assert_equal(fw.to_numpy(degrees), np.bincount(dst, minlength=7))
    problem.compare_arrays(launcher(problem)(graph, problem.arrays()))


def test_bad_traced_ids_raise_when_the_program_runs(fw, jax):
    @jax.jit
    def degrees(ids):
        return ef.Graph.from_edges(ids, ids, 2).in_degrees(like=ids)

    with raises((jax.errors.JaxRuntimeError, ValueError), "src", 5):
        fw.to_numpy(degrees(fw.from_numpy(np.array([0, 5]))))
    assert_equal(fw.to_numpy(degrees(fw.from_numpy(np.array([1, 1])))), [0, 2])


def test_traced_maps(fw, jax):
    maps, out_map = [np.arange(9) % 4, np.arange(17) % 5], np.arange(7) % 4 - 1
    rows = {"maps": maps, "out_map": out_map, "out_size": 3}
    problem = Kernel(fw, graphs.small(), "mean mul src edge", **rows)

    @jax.jit
    def launch(arrays, maps):
        return problem.launch(arrays, functools.partial(problem, maps=maps))

    problem.compare_arrays(launch(problem.arrays(), fw.arrays(problem.maps)))


@pytest.mark.parametrize("name", ["sum", "max", "softmax", "gatv2 attention"])
def test_vmap_and_scan(fw, jax, name):
    problem, samples = step(fw, name), []
    for seed in range(3):
        problem.draw(seed)
        samples.append([*problem.inputs, problem.upstream])
    stacked = fw.arrays(map(np.stack, zip(*samples)))
    for results in (
        jax.vmap(problem.launch)(stacked),
        jax.jit(jax.vmap(problem.launch))(stacked),
        jax.lax.map(problem.launch, stacked),
    ):
        for seed in range(3):
            problem.draw(seed)
            problem.compare([fw.to_numpy(x)[seed] for x in results])


@pytest.mark.parametrize("kind", ["max mul src edge", "prod div src edge", *KINDS])
def test_forward_mode(fw, jax, kind):
    if kind in KINDS:
        problem = Attention(fw, graphs.small(), kind, dtype="float64")
    else:
        problem = Kernel(fw, graphs.small(), kind, dtypes="float64")
    directions = [np.cos(7 * x) for x in problem.inputs]
    _, tangent = jax.jvp(problem, fw.arrays(problem.inputs), fw.arrays(directions))
    assert_close(fw.to_numpy(tangent), problem.slopes(directions)[0], 0, 1e-7, problem)


def test_the_hessian_of_a_squared_sum(fw, jax):
    graph = graphs.star(2).graph.to(fw.device)

    def loss(x):
        return ef.copy_reduce("sum", graph, "src", x)[0] ** 2

    xs = fw.from_numpy(np.float32([[1, 2], [3, 5]]))
    assert_equal(fw.to_numpy(jax.jit(jax.vmap(jax.grad(loss)))(xs)), [[6, 6], [16, 16]])
    hessians = jax.jit(jax.vmap(jax.hessian(loss)))(xs)
    assert_equal(fw.to_numpy(hessians), np.full((2, 2, 2), 2))


def test_a_traced_seed_in_a_checkpoint(fw, jax):
    problem = Attention(fw, edges.one_of_each(), "dot", dropout=0.5)

    @jax.jit
    def launch(arrays, seed):
        return problem.launch(arrays, jax.checkpoint(lambda *x: problem(*x, seed=seed)))

    for seed in (1, 2):
        problem.seed = seed
        problem.compare_arrays(launch(problem.arrays(), fw.from_numpy(np.array(seed))))


@pytest.mark.cuda("the CPU has no streams")
@pytest.mark.parametrize("is_compiled", [False, True])
def test_inputs_that_xla_has_yet_to_compute(fw, jax, is_compiled):
    @jax.jit
    def delayed(arrays, matrix):
        for _ in range(20):  # Some tens of milliseconds; the identity stays itself.
            matrix = matrix @ matrix
        return [x * matrix[0, 0].astype(x.dtype) for x in arrays]

    def launch(arrays, matrix):
        return problem.launch(delayed(arrays, matrix))

    problem, matrix = step(fw, "max"), fw.from_numpy(np.eye(4096))
    launch = jax.jit(launch) if is_compiled else launch
    for seed in range(3):  # The first run compiles, which hides any race.
        problem.draw(seed)
        problem.compare_arrays(launch(problem.arrays(), matrix))


def test_a_graph_survives_its_donation(fw, jax):
    graph = ef.Graph.from_edges([0, 1], [1, 1], 2).to(fw.device)
    x = fw.from_numpy(np.array([3, 5], np.float32))
    jax.jit(lambda g: g, donate_argnums=0)(graph)
    assert fw.to_numpy(ef.copy_reduce("sum", graph, "src", x)).tolist() == [0, 8]


def test_a_gradient_away_from_the_default_device(fw, jax):
    graph = ef.Graph.from_edges([0, 0], [1, 1], 2).to(fw.device)
    x = fw.from_numpy(np.array([3, 5], np.float32))
    with jax.default_device(jax.devices("cpu")[0]):
        gradient = jax.grad(lambda x: ef.copy_reduce("sum", graph, "src", x).sum())(x)
    assert np.asarray(gradient).tolist() == [2, 0]
