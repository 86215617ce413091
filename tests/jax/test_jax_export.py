"""Programs of jax.export, which run in other processes and at other sizes."""

import dataclasses
import json
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export

import edgefold as ef
import processes
from checking import raises
from user_functions import Spread

RUN_TIME_ERRORS = (jax.errors.JaxRuntimeError, ValueError)
GRAPH = ef.Graph.from_edges([0, 1, 2, 2], [2, 2, 0, 1], 3)
X = np.float32([1, 2, 4])


def exported(function, *arguments):
    checks = ef.jax_export_checks()
    return export.export(jax.jit(function), disabled_checks=checks)(*arguments)


def reloaded(function, *arguments):
    return export.deserialize(exported(function, *arguments).serialize())


def spec(shape, dtype=np.float32, scope=None):
    return jax.ShapeDtypeStruct(export.symbolic_shape(shape, scope=scope), dtype)


def problem(nodes, edges):
    """Features of the nodes and the edges, the ends, a mask, and segments' lengths."""
    rng = np.random.default_rng(nodes)
    x, w = (rng.normal(size=(rows, 2)).astype(np.float32) for rows in (nodes, edges))
    ends = rng.integers(nodes, size=(2, edges), dtype=np.int32)
    lengths = np.bincount(ends[1], minlength=nodes).astype(np.int32)
    return x, w, ends, rng.random(edges) < 0.8, lengths


def symbolic_problem():
    scope = export.SymbolicScope()
    shapes = ["n, 2", "e, 2", "2, e", "e", "n"]
    return [spec(s, x.dtype, scope) for s, x in zip(shapes, problem(1, 1))]


def every_op(x, w, ends, mask, lengths):
    nodes, (src, dst) = x.shape[0], ends
    g = ef.Graph.from_edge_index(ends, nodes, mask=mask)
    looped, (ordered, perm) = g.add_self_loops(), g.sort_edges()
    indptr = jnp.cumulative_sum(lengths, include_initial=True)
    by_csr = ef.Graph.from_csr(indptr, src, nodes, rows="dst")
    heads, noise = x[..., None], {"dropout": 0.3, "seed": ends[0, 0]}
    message = (ef.src(x) * ef.edge(w) - ef.dst(x, map=lengths % 2)).tanh()
    matrices = x[:, :, None] * x[:, None]
    return {
        "u_mul_e_sum": ef.ops.u_mul_e_sum(g, x, w),
        "u_dot_v": ef.ops.u_dot_v(g, x, x),
        "max": ef.ops.copy_u_max(g.reverse(), x),
        "loops": ef.ops.copy_u_mean(looped, x),
        "sorted": ef.ops.copy_e_min(ordered, w[perm]),
        "csr": ef.ops.copy_u_sum(by_csr, x),
        "degrees": x * (g.in_degrees(like=x) + looped.out_degrees(like=x))[:, None],
        "edges": x[ordered.edges(like=x)[0]],
        "maps": ef.binary_reduce(
            "prod", "add", g, "u", "e", x, x, 2 * nodes, None, src, lengths % 2
        ),
        "segments": ef.ops.segment_reduce(lengths, w, "max"),
        "segment_softmax": ef.ops.segment_softmax(lengths, w),
        "segment_mm": ef.ops.segment_mm(w, matrices, lengths),
        "edge_softmax": ef.ops.edge_softmax(g, w, norm_by="src"),
        "eids": ef.ops.edge_softmax(g, w, eids=perm),
        "dot": ef.dot_attention(g, heads, heads, heads, bias=w, **noise),
        "gat": ef.gat_attention(g, x, x, heads, dropout=0.5, seed=3),
        "gatv2": ef.gatv2_attention(g, heads, heads, heads[0], **noise),
        "fold": ef.fold(("std", "max", "none"), g, message),
        "dropout": ef.fold("sum", g, message.edge_softmax().dropout(0.5, src[0])),
        "Function": Spread(g)(x),
        "vmap": jax.vmap(lambda x: ef.ops.copy_u_max(g, x))(x.T),
        "vmap over nodes": jax.vmap(lambda row: ef.ops.copy_u_sum(g, x * row))(x),
        "vmap over ids": jax.vmap(
            lambda ids: ef.ops.copy_u_sum(ef.Graph.from_edges(ids, dst, nodes), x)
        )(ends),
        "grad": jax.grad(lambda x: (ef.ops.copy_u_max(g, x) ** 2).sum())(x),
    }


def with_gradients(function, x, w, *rest):
    outputs, pullback = jax.vjp(lambda x, w: function(x, w, *rest), x, w)
    return outputs, pullback(outputs)


def assert_trees_close(actual, expected):
    leaves, structure = jax.tree.flatten(actual)
    assert structure == jax.tree.structure(expected)
    for leaf, (path, wanted) in zip(leaves, jax.tree.leaves_with_path(expected)):
        np.testing.assert_allclose(leaf, wanted, 1e-4, 1e-5, err_msg=str(path))


# It has none of this file's code. It runs each program, and takes the gradients for the
# first two arguments if the program has them.
SERVER = """
import {}
import pickle, sys
import jax._src.xla_bridge
assert not jax._src.xla_bridge.backends_are_initialized()

def run(blob, x, w, *rest):
    program = jax.export.deserialize(blob)
    if not program.has_vjp():
        return program.call(x, w, *rest)
    outputs, pullback = jax.vjp(lambda x, w: program.call(x, w, *rest), x, w)
    return outputs, pullback(outputs)

with open(sys.argv[1], "rb") as file:
    results = [jax.device_get(run(*call)) for call in pickle.load(file)]
with open(sys.argv[1], "wb") as file:
    pickle.dump(results, file)
"""


def elsewhere(path, calls, imports):
    path.write_bytes(pickle.dumps(calls))
    processes.python(SERVER.format(imports), str(path), timeout=600)
    return pickle.loads(path.read_bytes())


def test_every_op_and_its_gradient_at_a_new_size_in_a_new_process(tmp_path):
    blob = exported(every_op, *symbolic_problem()).serialize(vjp_order=1)
    arguments = problem(7, 33)
    (results,) = elsewhere(tmp_path / "calls", [(blob, *arguments)], "edgefold, jax")
    expected = jax.jit(with_gradients, static_argnums=0)(every_op, *arguments)
    assert_trees_close(results, expected)


@dataclasses.dataclass
class Layer:
    graph: ef.Graph

    def __call__(self, x, w):
        return ef.ops.u_mul_e_sum(self.graph, x, w)


def test_graphs_go_in_and_come_out_in_a_new_process(tmp_path):
    w, other = (
        np.float32([1, 2, 3, 4]),
        ef.Graph.from_edges([0, 0, 1, 2], [0, 1, 1, 1], 3),
    )
    (block,) = ef.sample_neighbors(GRAPH, [2, 0, 1], [-1], seed=0)

    def blob(function, *rest, vjp_order=1):
        return exported(function, X, w, *rest).serialize(vjp_order)

    def passed(x, w, graph):
        return Layer(graph)(x, w)

    def sampled(x, w, block):
        return Layer(block.graph)(x[block.src_ids], w[block.edge_ids])

    def returned(x, w, graph):
        return graph.add_self_loops().reverse()

    calls = [
        (blob(Layer(GRAPH).__call__), X, w),
        (blob(passed, GRAPH), X, w, other),
        (blob(sampled, block, vjp_order=0), X, w, block),
        (blob(returned, GRAPH, vjp_order=0), X, w, other),
    ]
    closed_over, argument, of_block, graph = elsewhere(
        tmp_path / "calls", calls, "jax, edgefold"
    )
    assert_trees_close(
        closed_over,
        (
            np.float32([12, 16, 5]),
            (np.float32([5, 10, 100]), np.float32([5, 10, 48, 64])),
        ),
    )
    assert_trees_close(
        argument,
        (
            np.float32([1, 24, 0]),
            (np.float32([49, 72, 96]), np.float32([1, 24, 48, 96])),
        ),
    )
    assert of_block.tolist() == [5, 12, 16]
    assert [ids.tolist() for ids in graph.edges()] == [
        [0, 1, 1, 1, 0, 1, 2],
        [0, 0, 1, 2, 0, 1, 2],
    ]


def test_one_program_serves_many_sizes_and_two_derivatives():
    def loss(x, w, ends, *_):
        graph = ef.Graph.from_edges(*ends, x.shape[0])
        return (ef.ops.u_mul_e_sum(graph, x, w) ** 3).sum()

    def reference(x, w, ends, *_):
        return (jax.ops.segment_sum(x[ends[0]] * w, ends[1], len(x)) ** 3).sum()

    def second(function):
        return jax.jit(jax.grad(lambda *xs: (jax.grad(function)(*xs) ** 2).sum()))

    program = export.deserialize(exported(loss, *symbolic_problem()).serialize(2))
    for sizes in [(1, 1), (5, 8), (40, 9)]:
        arguments = problem(*sizes)
        assert_trees_close(
            second(program.call)(*arguments), second(reference)(*arguments)
        )


def test_constant_ids_beside_symbolic_sizes():
    def model(x):
        rows, matrices = x.shape[0], jnp.arange(8.0).reshape(2, 2, 2)
        bipartite = ef.Graph.from_edges([0, 2, 2], [1, 1, 0], (rows, 2))
        return (
            ef.ops.copy_u_sum(bipartite, x),
            ef.ops.segment_reduce([rows], x, "max"),
            ef.ops.segment_reduce([2, 3], x),
            ef.ops.gather_mm(x, matrices, idx_b=jnp.arange(rows) % 2),
            ef.copy_reduce("sum", GRAPH, "src", x, in_map=[4, 0, 1]),
            ef.copy_reduce("sum", GRAPH, "src", jnp.array(X), rows, out_map=[3, 3, 0]),
        )

    x = jnp.array(problem(5, 1)[0])
    assert_trees_close(reloaded(model, spec("n, 2")).call(x), model(x))


def test_features_cannot_be_symbolic():
    with raises(ValueError, "axis 0", "symbolic"):
        exported(ef.ops.copy_u_sum, GRAPH, spec("3, width"))


def test_a_graph_argument_must_have_the_exported_sizes():
    program = reloaded(lambda g, x: ef.ops.copy_u_sum(g, x), GRAPH.reverse(), X)
    assert program.call(GRAPH.reverse(), X).tolist() == [4, 4, 3]
    with raises(ValueError, "structure"):
        program.call(ef.Graph.from_edges([0], [0], 3).reverse(), X)


def test_a_graph_of_symbolic_sizes_stays_inside():
    def build(x, w, ends, *_):
        return ef.Graph.from_edge_index(ends, x.shape[0])

    program = exported(build, *symbolic_problem())
    with raises(ValueError, "symbolic", "build it inside"):
        program.serialize()
    with raises(ValueError, "symbolic", "build it inside"):
        program.call(*problem(3, 4))


def test_jax_wants_the_checks_disabled():
    with raises(ValueError, "custom calls", "edgefold"):
        export.export(jax.jit(ef.ops.copy_u_sum))(GRAPH, X)


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (b'{"version": 2, "sizes": [3, 3, 4, 0, 0, 0]}', "version 2; upgrade"),
        (b'{"version": 0, "sizes": [3, 3, 4, 0, 0, 0]}', "damaged"),
        (b'{"version": 1, "sizes": [3,-3, 4, 0, 0, 0]}', "damaged"),
        (b'{"version": 1, "sizes": [3, 3, 4, 0, 0   ]}', "damaged"),
        (b'{"version": 1, "sizes": [3, 3, 4, 0, 0,""]}', "damaged"),
        (b'{"version": 1, "sizes": [3, 3, 4, 0, 0, 0\xff}', "damaged"),
    ],
)
def test_a_damaged_structure_is_refused(new, words):
    blob = exported(ef.ops.copy_u_sum, GRAPH, X).serialize()
    old = json.dumps({"version": 1, "sizes": [3, 3, 4, 0, 0, 0]}).encode()
    assert old in blob and len(new) == len(old)
    with raises(ValueError, words):
        export.deserialize(blob.replace(old, new))


def in_degrees(*empty_shapes, **changes):
    """Makes the custom call by hand, as a stored program does."""
    name = ef._core.GraphOp.degrees(ef._core.Axis.DST).publish()
    attributes = {"version": 1, "name": name, "sizes": [3, 3, 4, 0, 0, 0]} | changes
    attributes = {
        key: value if isinstance(value, str) else np.int64(value)
        for key, value in attributes.items()
        if value is not None
    }
    call = jax.ffi.ffi_call("edgefold", jax.ShapeDtypeStruct((3,), np.int32))
    empty = [jnp.zeros(shape, bool) for shape in empty_shapes]
    return call(*jax.tree.leaves(GRAPH), *empty, **attributes).tolist()


def test_the_custom_calls_convention():
    assert in_degrees() == [1, 1, 2]
    assert in_degrees((0, 3), (0, 4), sizes=[3, -1, -1, 0, 0, 0]) == [1, 1, 2]


@pytest.mark.parametrize(
    ("empty_shapes", "changes", "words"),
    [
        ([], {"version": 2, "sizes": None, "more": 1}, "version 2; upgrade"),
        ([], {"version": None}, "no valid version"),
        ([], {"name": 1}, "no valid name"),
        ([], {"sizes": "3"}, "no valid sizes"),
        ([], {"sizes": [3, 3, 4]}, "has 3 sizes"),
        ([], {"sizes": [0] * 13}, "has 13 sizes"),
        ([], {"sizes": [3, 3, -4, 0, 0, 0]}, "size of -4"),
        ([], {"sizes": [3, 3, -1, 0, 0, 0]}, "size of -1"),
        ([(0, 3)] * 2, {"sizes": [-1] * 6}, "size of -1"),
        ([(1, 4)], {"sizes": [3, 3, -1, 0, 0, 0]}, "size of -1"),
        ([(0, 5)], {"sizes": [3, 3, -1, 0, 0, 0]}, "graph"),
        ([], {"sizes": [3, 2**63 - 1, 4, 0, 0, 0]}, "graph"),
        ([], {"sizes": [3, 3, 4, 0, 0, 1]}, "device"),
    ],
)
def test_a_damaged_call_is_refused(empty_shapes, changes, words):
    with raises(RUN_TIME_ERRORS, words):
        in_degrees(*empty_shapes, **changes)


OLD_JAX = """
import jax
jax.__version_info__ = (0, 8, 3)
import edgefold as ef
graph = ef.Graph.from_edges([0], [0], 1)
for use in (ef.jax_export_checks, lambda: ef.ops.copy_u_sum(graph, jax.numpy.ones(1))):
    try:
        use()
    except ImportError as error:
        print(error)
"""


def test_an_old_jax_is_refused_only_when_it_is_used():
    assert processes.run(OLD_JAX).count("needs JAX 0.9 or later") == 2
