"""The examples' steps on Cora, against one process, with dropout off."""

import copy
import dataclasses
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from ranks import RANK, SIZE, assert_close, assert_same_bits_everywhere

import edgefold as ef
from edgefold import mpi
from example_runs import DATA, EXAMPLES, needs_cora

sys.path.append(str(EXAMPLES))

import data_parallel_cora
import partitioned_cora
from gcn import normalized_graph
from planetoid import read_cora
from sage_cora import GraphSage
from training import Dataset

pytestmark = needs_cora


@pytest.fixture(scope="module")
def citations():
    """In float64, where any error stands out from rounding."""
    data = read_cora(Path(DATA) / "planetoid/Cora/raw")
    return dataclasses.replace(data, features=data.features.astype("float64"))


def assert_matches(model, loss, reference, logits, labels):
    expected = F.cross_entropy(logits, torch.from_numpy(labels))
    expected.backward()
    assert_close(loss, expected)
    for actual, wanted in zip(model.parameters(), reference.parameters(), strict=True):
        assert wanted.grad.abs().max() > 1e-9
        assert_close(actual.grad, wanted.grad, 1e-14)
        assert_same_bits_everywhere(actual.grad)


@pytest.mark.parametrize("name", ["gcn", "gat"])
def test_partitioned(citations, name):
    torch.manual_seed(RANK)
    task = partitioned_cora.Task(citations, name)
    reference = copy.deepcopy(task.model.double().eval())
    loss = task.compute_gradients()
    data = Dataset.from_numpy(citations)
    graph, weight = normalized_graph(data)
    logits = reference(graph, *[weight] * (name == "gcn"), data.features)
    train = citations.train
    assert_matches(task.model, loss, reference, logits[train], citations.labels[train])


def test_data_parallel_with_uneven_and_empty_batches(citations):
    torch.manual_seed(RANK)
    model = mpi.broadcast(GraphSage(citations.features.shape[1], 7).double().eval())
    reference = copy.deepcopy(model)
    joined = citations.train[:35]
    batch = np.split(joined, [9, 9][: SIZE - 1])[RANK]
    graph = ef.Graph.from_edges(citations.src, citations.dst, len(citations.labels))
    # With every neighbour, a node's loss does not depend on its batch.
    blocks = ef.sample_neighbors(graph, batch, [-1, -1])
    loss = data_parallel_cora.compute_gradients(model, citations, blocks)
    logits = reference([graph, graph], torch.from_numpy(citations.features))
    assert_matches(model, loss, reference, logits[joined], citations.labels[joined])


@pytest.mark.parametrize("example", [partitioned_cora, data_parallel_cora])
def test_the_example_learns(example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "--data", DATA])
    example.main()
    last_word = mpi.broadcast_object(capsys.readouterr().out).split()[-1]
    assert float(last_word.removesuffix("%")) > 75
