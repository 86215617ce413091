"""A model that every framework must agree on, and its dense reference.

hidden = relu(weighted_sum(x @ first, w));  out = reducer(hidden @ second)
loss = mean((out - target) ** 2)
"""

import numpy as np

import edgefold as ef

NODES, EDGES = 12, 40
REDUCERS = ("max", "mean")

_rng = np.random.default_rng(0)
# The last node receives nothing.
SRC, DST = _rng.integers(NODES, size=EDGES), _rng.integers(NODES - 1, size=EDGES)
GRAPH = ef.Graph.from_edges(SRC, DST, NODES)
#: x, w, first, second.
PARAMETERS = [_rng.normal(size=s) for s in [(NODES, 5), (EDGES,), (5, 4), (4, 3)]]
TARGET = _rng.normal(size=(NODES, 3))


def loss(reducer, parameters, target, matmul, relu, mean):
    x, w, first, second = parameters
    summed = ef.binary_reduce("sum", "mul", GRAPH, "src", "edge", matmul(x, first), w)
    error = ef.copy_reduce(reducer, GRAPH, "src", matmul(relu(summed), second)) - target
    return mean(error * error)


def _dense_loss(reducer, x, w, first, second):
    sources, destinations = np.eye(NODES)[SRC], np.eye(NODES)[DST]
    summed = (destinations.T * w) @ sources @ x @ first
    rows = np.where(summed.real > 0, summed, 0) @ second
    counts = destinations.T @ sources
    if reducer == "mean":
        out = counts @ rows / np.maximum(counts.sum(1, keepdims=True), 1)
    else:
        winners = np.where(counts[:, :, None], rows.real, -np.inf).argmax(1)
        out = np.take_along_axis(rows, winners, 0) * counts.any(1, keepdims=True)
    return ((out - TARGET) ** 2).mean()


def check(reducer, value, gradients):
    """Compares float64 results with the dense model's, derived by the complex step."""
    expected = _dense_loss(reducer, *PARAMETERS)
    np.testing.assert_allclose(value, expected, rtol=1e-12)
    point = [p.astype(complex) for p in PARAMETERS]
    for parameter, gradient in zip(point, gradients, strict=True):
        slope = np.zeros(parameter.shape)
        for index in np.ndindex(slope.shape):
            parameter[index] += 1e-30j
            slope[index] = _dense_loss(reducer, *point).imag * 1e30
            parameter[index] -= 1e-30j
        assert slope.any()
        assert gradient.shape == slope.shape
        np.testing.assert_allclose(gradient, slope, rtol=1e-12, atol=1e-12)
