"""Trains a graph network in JAX and exports it. Another process then serves it.

python examples/serve_jax.py train model.bin
python examples/serve_jax.py serve model.bin

JAX needs the package flatbuffers to store a program.
"""

import argparse
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, export

import edgefold as ef

CLASSES = 4
FEATURES = 8
HIDDEN = 16
STEPS = 100
LEARNING_RATE = 0.5

Weights = list[
    tuple[Array, Array]
]  # For each layer: a node's own, and its neighbours'.


def make_task(nodes: int, seed: int) -> tuple[Any, Any, Any]:
    """Returns the edges, the features and the labels of a graph of communities.

    The features are so noisy that a node needs its neighbours' to tell its class.
    """
    rng = np.random.default_rng(seed)
    labels = np.arange(nodes) % CLASSES
    src, dst = rng.integers(nodes, size=(2, 30 * nodes))
    kept = (labels[src] == labels[dst]) | (rng.random(len(src)) < 0.1)
    x = np.eye(CLASSES, FEATURES)[labels] + rng.normal(size=(nodes, FEATURES))
    return np.array([src[kept], dst[kept]], np.int32), x.astype(np.float32), labels


def train(path: Path) -> None:
    def network(weights: Weights, edge_index: Array, x: Array) -> Array:
        # The graph is built inside, so that the exported program takes any size.
        graph = ef.Graph.from_edge_index(edge_index, num_nodes=x.shape[0])
        for layer, (own, neighbours) in enumerate(weights):
            x = jax.nn.relu(x) if layer > 0 else x
            x = x @ own + ef.ops.copy_u_mean(graph, x @ neighbours)
        return x

    def loss(weights: Weights, edge_index: Array, x: Array, labels: Array) -> Array:
        scores = jax.nn.log_softmax(network(weights, edge_index, x))
        return -jnp.take_along_axis(scores, labels[:, None], axis=1).mean()

    @jax.jit
    def step(weights: Weights, *task: Array) -> Any:
        gradients = jax.grad(loss)(weights, *task)
        return jax.tree.map(lambda w, g: w - LEARNING_RATE * g, weights, gradients)

    rng = np.random.default_rng(0)
    weights = [
        tuple(jnp.array(rng.normal(0, 0.3, (2, *shape))))
        for shape in [(FEATURES, HIDDEN), (HIDDEN, CLASSES)]
    ]
    task = make_task(nodes=1000, seed=0)
    for _ in range(STEPS):
        weights = step(weights, *task)

    # The weights become constants of the program, and the sizes stay symbols.
    predict = jax.jit(lambda edge_index, x: network(weights, edge_index, x))
    nodes, edges = export.symbolic_shape("nodes, edges")
    program = export.export(predict, disabled_checks=ef.jax_export_checks())(
        jax.ShapeDtypeStruct((2, edges), jnp.int32),
        jax.ShapeDtypeStruct((nodes, FEATURES), jnp.float32),
    )
    path.write_bytes(program.serialize())
    print(f"trained on 1,000 nodes, and wrote {path}")


def serve(path: Path) -> None:
    """It uses nothing of the network's code. Importing edgefold is enough."""
    program = export.deserialize(bytearray(path.read_bytes()))
    edge_index, x, labels = make_task(nodes=2500, seed=1)
    predicted = program.call(edge_index, x).argmax(axis=1)
    print(f"accuracy {(predicted == labels).mean():.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["train", "serve"])
    parser.add_argument("path", type=Path, help="the file of the exported program")
    arguments = parser.parse_args()
    {"train": train, "serve": serve}[arguments.command](arguments.path)
