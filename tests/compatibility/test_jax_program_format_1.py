"""A program of jax.export, as format version 1 first stored it. It is never rewritten."""

from pathlib import Path

import jax
import numpy as np
import pytest

import edgefold as ef

FILE = Path(__file__).with_name("program_format_1") / "jax.bin"
CLOSED_OVER = np.array([[0, 1, 2, 2, 3], [2, 2, 0, 1, 2]])


def write():
    """How the file was made, with JAX 0.10."""

    def model(a, x, w, passed, ends, mask):
        closed_over = ef.Graph.from_edge_index(CLOSED_OVER, 4)
        built = ef.Graph.from_edge_index(ends, x.shape[0], mask=mask)
        message = (ef.src(x) * ef.edge(w) - ef.dst(x)).tanh()
        return (
            ef.ops.copy_u_max(closed_over, a),
            ef.ops.copy_u_sum(passed.reverse(), a),
            ef.fold("mean", built, message),
            ef.gat_attention(built.add_self_loops(), x, -x, x[..., None])[..., 0],
        )

    jax.config.update("jax_traceback_in_locations_limit", 0)  # It stores no paths.
    n, e = jax.export.symbolic_shape("n, e")
    floats = [jax.ShapeDtypeStruct((rows, 2), np.float32) for rows in (4, n, e)]
    program = jax.export.export(jax.jit(model), disabled_checks=ef.jax_export_checks())(
        *floats,
        ef.Graph.from_edges([0, 0, 0], [0, 0, 0], 4),
        jax.ShapeDtypeStruct((2, e), np.int32),
        jax.ShapeDtypeStruct((e,), bool),
    )
    FILE.write_bytes(program.serialize(vjp_order=1))


def by_destination(reduce, values, dst, nodes):
    rows = [values[dst == node] for node in range(nodes)]
    return np.array([reduce(row, axis=0) if len(row) else np.zeros(2) for row in rows])


def reference(a, x, w, passed, ends, mask):
    (src, dst), nodes = ends[:, mask], len(x)
    messages = np.tanh(x[src] * w[mask] - x[dst])
    u, v = np.r_[src, :nodes], np.r_[dst, :nodes]
    scores = x[u] - x[v]
    weights = np.exp(np.where(scores > 0, scores, 0.2 * scores))
    return (
        by_destination(np.max, a[CLOSED_OVER[0]], CLOSED_OVER[1], 4),
        by_destination(np.sum, a[passed[1]], passed[0], 4),
        by_destination(np.mean, messages, dst, nodes),
        by_destination(np.sum, weights * x[u], v, nodes)
        / by_destination(np.sum, weights, v, nodes),
    )


def central_differences(loss, array, step=1e-6):
    units = step * np.eye(array.size).reshape(-1, *array.shape)
    slopes = [(loss(array + unit) - loss(array - unit)) / (2 * step) for unit in units]
    return np.reshape(slopes, array.shape)


@pytest.mark.parametrize(("nodes", "edges"), [(3, 8), (11, 25)])
def test_values_and_gradients(nodes, edges):
    rng = np.random.default_rng(nodes)
    floats = [rng.normal(size=(rows, 2)) for rows in (4, nodes, edges)]
    passed = np.array([[3, 0, 3], [1, 1, 2]])
    rest = rng.integers(nodes, size=(2, edges), dtype=np.int32), rng.random(edges) < 0.8
    program = jax.export.deserialize(bytearray(FILE.read_bytes()))
    graph = ef.Graph.from_edge_index(passed, 4)

    outputs, pullback = jax.vjp(
        lambda *arrays: program.call(*arrays, graph, *rest), *map(np.float32, floats)
    )
    for out, expected in zip(outputs, reference(*floats, passed, *rest), strict=True):
        np.testing.assert_allclose(out, expected, 1e-5, 1e-5)

    heads = tuple(rng.normal(size=out.shape).astype(np.float32) for out in outputs)
    for i, gradient in enumerate(pullback(heads)):

        def loss(array, i=i):
            results = reference(*floats[:i], array, *floats[i + 1 :], passed, *rest)
            return sum((y * head).sum() for y, head in zip(results, heads))

        expected = central_differences(loss, floats[i])
        np.testing.assert_allclose(gradient, expected, 1e-4, 1e-5)
