"""Trains Kipf and Welling's GCN on Cora in plain JAX. They report 81.5%.

python examples/gcn_cora_jax.py --data DIR
"""

from typing import NamedTuple

import cora
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from planetoid import Citations

import edgefold as ef

HIDDEN = 16
EPOCHS = 200
DROPOUT = 0.5
LEARNING_RATE = 0.01
WEIGHT_DECAY = 5e-4

Weights = list[Array]  # one matrix for each layer


class Inputs(NamedTuple):
    """A Graph is a pytree, so it is passed to a jitted function like any array."""

    citations: ef.Graph
    citation_weight: Array  # D^-1/2 (A + I) D^-1/2
    # The features are sparse, so they are a graph too: from words to papers.
    words: ef.Graph
    word_weight: Array


def make_inputs(data: Citations) -> Inputs:
    nodes = np.arange(len(data.labels))
    src, dst = np.concatenate([data.src, nodes]), np.concatenate([data.dst, nodes])
    scale = np.bincount(dst) ** -0.5
    paper, word = data.features.nonzero()
    return Inputs(
        ef.Graph.from_edges(src, dst, len(nodes)),
        jnp.asarray(scale[src] * scale[dst], jnp.float32),
        ef.Graph.from_edges(word, paper, (data.features.shape[1], len(nodes))),
        jnp.asarray(data.features[paper, word]),
    )


def weighted_sum(graph: ef.Graph, edge_weight: Array, x: Array) -> Array:
    out: Array = ef.binary_reduce("sum", "mul", graph, "src", "edge", x, edge_weight)
    return out


def gcn(weights: Weights, inputs: Inputs, key: Array | None = None) -> Array:
    """The logits of every node; with a key, under dropout."""

    def dropout(x: Array, layer: int) -> Array:
        if key is None:
            return x
        keep = jax.random.uniform(jax.random.fold_in(key, layer), x.shape) >= DROPOUT
        return x * keep / (1 - DROPOUT)

    x = weighted_sum(inputs.words, dropout(inputs.word_weight, 0), weights[0])
    x = jax.nn.relu(weighted_sum(inputs.citations, inputs.citation_weight, x))
    x = dropout(x, 1) @ weights[1]
    return weighted_sum(inputs.citations, inputs.citation_weight, x)


def cross_entropy(logits: Array, labels: Array, nodes: Array) -> Array:
    return -jax.nn.log_softmax(logits)[nodes, labels[nodes]].mean()


class Adam(NamedTuple):
    weights: Weights
    mean: Weights  # of the gradients
    square: Weights
    steps: int

    def update(self, grads: Weights) -> "Adam":
        steps = self.steps + 1
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, self.mean, grads)
        square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g**2, self.square, grads)
        rate = LEARNING_RATE * jnp.sqrt(1 - 0.999**steps) / (1 - 0.9**steps)
        weights = [
            w - rate * m / (jnp.sqrt(s) + 1e-8)
            for w, m, s in zip(self.weights, mean, square, strict=True)
        ]
        return Adam(weights, mean, square, steps)


@jax.jit
def train(state: Adam, inputs: Inputs, labels: Array, nodes: Array, key: Array) -> Adam:
    def loss(weights: Weights) -> Array:
        # As in the paper, only the first layer is regularised.
        penalty = WEIGHT_DECAY / 2 * jnp.sum(weights[0] ** 2)
        return cross_entropy(gcn(weights, inputs, key), labels, nodes) + penalty

    return state.update(jax.grad(loss)(state.weights))


@jax.jit
def evaluate(
    weights: Weights, inputs: Inputs, labels: Array, nodes: Array
) -> tuple[Array, Array]:
    """The loss and the accuracy."""
    logits = gcn(weights, inputs)
    is_right = logits[nodes].argmax(axis=1) == labels[nodes]
    return cross_entropy(logits, labels, nodes), is_right.mean()


def train_and_test(data: Citations, seed: int) -> float:
    """Returns the test accuracy of the epoch with the lowest validation loss."""
    inputs = make_inputs(data)
    first, second, *keys = jax.random.split(jax.random.key(seed), 2 + EPOCHS)
    glorot = jax.nn.initializers.glorot_uniform()
    weights = [
        glorot(first, (data.features.shape[1], HIDDEN)),
        glorot(second, (HIDDEN, int(data.labels.max()) + 1)),
    ]
    zeros = jax.tree.map(jnp.zeros_like, weights)
    state = Adam(weights, mean=zeros, square=zeros, steps=0)

    best_loss, best_weights = float("inf"), weights
    for key in keys:
        state = train(state, inputs, data.labels, data.train, key)
        loss, _ = evaluate(state.weights, inputs, data.labels, data.validation)
        if loss < best_loss:
            best_loss, best_weights = float(loss), state.weights
    _, accuracy = evaluate(best_weights, inputs, data.labels, data.test)
    return float(accuracy)


if __name__ == "__main__":
    cora.main(__doc__, train_and_test)
