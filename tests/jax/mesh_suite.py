"""Arrays on several devices. test_jax_devices.py runs this with four of them."""

import contextlib
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import edgefold as ef
from user_functions import Spread

SRC, DST = np.array([0, 1, 2, 2, 3, 0]), np.array([2, 2, 0, 1, 0, 2])
MASK = np.array([True, True, False, True, True, True])
TYPES, LENGTHS = np.array([1, 0, 0, 1, 1, 0]), np.array([1, 0, 2, 1])
ROWS = np.array([3, 3, 0, 1])
X = np.arange(1, 9, dtype=np.float32).reshape(4, 2)
GRAPH = ef.Graph.from_edges(SRC, DST, 4)
assert_close = functools.partial(np.testing.assert_allclose, rtol=1e-5)


def total(values, dst=DST):
    return jax.ops.segment_sum(values, dst, 4)


def built(x, src, dst, mask):
    return ef.ops.copy_u_sum(ef.Graph.from_edges(src, dst, 4, mask=mask), x)


def derived(x, edge_index):
    graph = ef.Graph.from_edge_index(edge_index, 4).add_self_loops().sort_edges()[0]
    return ef.ops.copy_u_sum(graph, x) * graph.in_degrees(like=edge_index)[:, None]


# Each op, its arrays of integers, and the same function of x in plain JAX.
CASES = {
    "features": (lambda x: ef.ops.copy_u_sum(GRAPH, x), [], lambda x: total(x[SRC])),
    "ends and mask": (
        built,
        [SRC, DST, MASK],
        lambda x: total(x[SRC[MASK]], DST[MASK]),
    ),
    "edge_index": (
        derived,
        [np.stack([SRC, DST])],
        lambda x: (total(x[SRC]) + x) * (np.bincount(DST, minlength=4)[:, None] + 1),
    ),
    "lengths": (
        lambda x, lengths: ef.ops.segment_reduce(lengths, x),
        [LENGTHS],
        lambda x: total(x, np.repeat(range(4), LENGTHS)),
    ),
    "a Function": (Spread(GRAPH), [], lambda x: total(x[SRC])),
    "in_map": (
        lambda x, rows: ef.copy_reduce("sum", GRAPH, "src", x, in_map=rows),
        [ROWS],
        lambda x: total(x[ROWS[SRC]]),
    ),
    "a fold's map": (
        lambda x, types: ef.fold("sum", GRAPH, ef.src(x) * ef.edge(x, map=types)),
        [TYPES],
        lambda x: total(x[SRC] * x[TYPES]),
    ),
}


@pytest.fixture(params=["auto", "explicit", "explicit, not set"])
def mesh(request):
    """It leaves out the default device, so that a result cannot be there by chance."""
    kind = AxisType.Auto if request.param == "auto" else AxisType.Explicit
    mesh = jax.sharding.Mesh(jax.devices()[2:], ("i",), axis_types=(kind,))
    is_set = request.param == "explicit"
    with jax.set_mesh(mesh) if is_set else contextlib.nullcontext():
        yield mesh


@pytest.fixture(params=[(), ("i",)], ids=["replicated", "sharded"])
def spec(request):
    return request.param


def put(mesh, values, *spec):
    return jax.device_put(values, NamedSharding(mesh, P(*spec)))


def on_one_device(function, *arguments):
    with jax.set_mesh(jax.sharding.Mesh(jax.devices()[:1], ("one",))):
        return jax.tree.map(np.asarray, function(*arguments))


def with_gradient(function, x, *rest):
    out, pullback = jax.vjp(lambda x: function(x, *rest), x)
    return out, *pullback(out)


def check(mesh, results, expected):
    for result, values in zip(results, expected, strict=True):
        assert result.devices() == set(mesh.devices.flat)
        assert_close(result, values)


@pytest.mark.parametrize("name", CASES)
def test_operands_on_a_mesh(mesh, name, spec):
    op, integers, reference = CASES[name]
    expected = on_one_device(with_gradient, reference, X)
    arguments = [put(mesh, x, *spec) for x in (X, *integers)]
    run = functools.partial(with_gradient, op)
    both = jax.jit(lambda x, *passed: (run(x, *passed), run(x, *arguments[1:])))
    for results in (run(*arguments), *both(*arguments)):
        check(mesh, results, expected)
        assert jax.typeof(results[1]) == jax.typeof(arguments[0])


def test_a_seed_on_a_mesh(mesh):
    def attend(x, seed):
        return ef.gat_attention(GRAPH, x, x, x[..., None], dropout=0.5, seed=seed)

    expected = on_one_device(with_gradient, attend, X, 7)
    run, arguments = functools.partial(with_gradient, attend), (X, np.int32(7))
    for function in (run, jax.jit(run)):
        check(mesh, function(*(put(mesh, x) for x in arguments)), expected)


@pytest.mark.parametrize(
    "op",
    [functools.partial(ef.ops.copy_u_sum, GRAPH), Spread(GRAPH)],
    ids=["op", "Function"],
)
def test_vmap_of_features(mesh, spec, op):
    xs = np.stack([X, X**2])
    expected = on_one_device(with_gradient, jax.vmap(lambda x: total(x[SRC]) + x), xs)
    mapped = jax.vmap(lambda x: op(x) + x)
    inside = jax.vmap(functools.partial(with_gradient, lambda x: op(x) + x))
    run, xs = functools.partial(with_gradient, mapped), put(mesh, xs, *spec)
    for function in (run, jax.jit(run), inside, jax.jit(inside)):
        check(mesh, results := function(xs), expected)
        assert [*map(jax.typeof, results)] == [jax.typeof(xs)] * 2


def test_stacked_graphs_and_ids(mesh, spec):
    src, dst, xs = np.stack([SRC, DST]), np.stack([DST, SRC]), np.stack([X, X**2])
    reference = jax.vmap(lambda x, src, dst: total(x[src], dst) + x)
    expected = on_one_device(with_gradient, reference, xs, src, dst)
    graphs = [ef.Graph.from_edges(*ends, 4) for ends in zip(src, dst)]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *graphs)

    def passed(x, graph):
        return ef.ops.copy_u_sum(graph, x) + x

    def made(x, src, dst):
        return passed(x, ef.Graph.from_edges(src, dst, 4))

    for op, rest in [(passed, [stacked]), (made, [src, dst])]:
        arguments = put(mesh, [xs, *rest], *spec)
        run = functools.partial(with_gradient, jax.vmap(op))
        for function in (run, jax.jit(run)):
            check(mesh, function(*arguments), expected)


@pytest.mark.parametrize(
    ("op", "axis"),
    [(functools.partial(ef.ops.copy_u_sum, GRAPH), 1), (Spread(GRAPH), 0)],
)
def test_samples_on_two_axes_and_forward_mode(op, axis):
    mesh = jax.make_mesh((2, 2), ("i", "j"), axis_types=(AxisType.Explicit,) * 2)
    xs = np.arange(64, dtype=np.float32).reshape(2, 4, 4, 2)

    def run(op, xs):
        mapped = jax.vmap(jax.vmap(lambda x: op(x) ** 2 + x, axis, axis))
        return *jax.jvp(mapped, (xs,), (xs,)), *with_gradient(mapped, xs)

    expected = run(lambda x: total(x[SRC]), xs)
    with jax.set_mesh(mesh):
        check(mesh, run(op, put(mesh, xs, "i", *[None] * axis, "j")), expected)


def test_a_graph_on_a_mesh(mesh):
    graph, expected = put(mesh, GRAPH), on_one_device(total, X[SRC])
    check(mesh, [ef.ops.copy_u_sum(graph, jnp.array(X))], [expected])
    check(mesh, [jax.jit(ef.ops.copy_u_sum)(graph, X)], [expected])
    assert graph.edges()[0].tolist() == SRC.tolist()
    assert_close(ef.ops.copy_u_sum(graph, X), expected)


def test_ids_and_samples_follow_their_arrays(mesh):
    nodes = put(mesh, np.array([2, 0]), "i")
    (block,) = ef.sample_neighbors(GRAPH, nodes, [-1], seed=put(mesh, np.int32(0)))
    found = [*GRAPH.edges(like=nodes), GRAPH.in_degrees(like=nodes), block.dst_ids]
    check(mesh, found, [SRC, DST, [2, 1, 3, 0], [2, 0]])


def eager_results(x, nodes):
    (block,) = ef.sample_neighbors(GRAPH, nodes, [2], seed=0)
    return [
        *with_gradient(lambda x: ef.ops.copy_u_max(GRAPH, x), x),
        *ef.fold(("mean", "none"), GRAPH, ef.src(x, map=ROWS).tanh()),
        ef.ops.copy_u_sum(GRAPH, x.astype(jnp.bfloat16)),
        ef.ops.segment_reduce([1, 3], x),
        ef.gat_attention(GRAPH, x, x, x[..., None], dropout=0.5, seed=1),
        jax.vmap(lambda x: ef.ops.copy_u_sum(GRAPH, x))(x.T),
        *GRAPH.edges(like=x),
        GRAPH.out_degrees(like=x),
        *block[1:],
    ]


@pytest.mark.parametrize("has_x64", [False, True])
@pytest.mark.parametrize("number", [0, 1])
def test_results_are_committed_only_if_an_input_is(number, has_x64):
    device = jax.devices()[number]
    with jax.enable_x64(has_x64):
        with jax.default_device(device):
            free = eager_results(jnp.array(X), jnp.array([2]))
        committed = eager_results(*jax.device_put([X, np.array([2])], device))
    for results, wanted in [(free, False), (committed, True)]:
        assert [y.committed for y in results] == [wanted] * len(results)
        assert [y.devices() for y in results] == [{device}] * len(results)


def test_a_committed_graph_commits_the_result():
    device = jax.devices()[1]
    out = ef.ops.copy_u_sum(jax.device_put(GRAPH, device), jnp.array(X))
    assert out.committed and out.devices() == {device}


def test_shard_map():
    graph, mesh = (
        ef.Graph.from_edges([0], [0], 1),
        jax.sharding.Mesh(jax.devices()[:2], "i"),
    )

    def loss(x, w):
        return jax.lax.psum(ef.ops.u_mul_e_sum(graph, x, w).sum(), "i")

    def gradient(**options):
        f = jax.shard_map(
            loss, mesh=mesh, in_specs=(P("i"), P()), out_specs=P(), **options
        )
        return jax.jit(jax.grad(f, 1))(jnp.array([1.0, 10.0]), jnp.ones(1))

    assert gradient(check_vma=False).tolist() == [11]
    with pytest.raises(NotImplementedError, match="check_vma"):
        gradient()
