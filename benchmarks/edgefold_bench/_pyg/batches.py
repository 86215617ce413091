"""What the models train on: a whole graph, or batches of molecule-sized graphs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .._graphs import EdgeList
from .._messages.layers import EDGE_FEATURES, RELATIONS

CLASSES = 16
MOLECULES_PER_BATCH = 128
_BATCHES = 8
_FEWEST_ATOMS, _MOST_ATOMS = 12, 38
_RINGS, _RING_SIZE = 3, 6  # With 25 atoms, 3 rings make 27 bonds, or 54 edges.
_BRANCHING = 0.25
_BOND_TYPES = 4


@dataclass(frozen=True)
class Batch:
    """The tensors of one training step."""

    x: Tensor
    graph: Tensor  # an edge_index, or a peer's sparse matrix
    edge_data: Tensor | None  # features, relations or weights, if the layer takes any
    molecule: Tensor | None  # of each node, or None if the nodes are what is classified
    labels: Tensor

    def clone(self) -> Self:
        tensors = vars(self).items()
        return replace(self, **{k: x.clone() for k, x in tensors if x is not None})


@dataclass(frozen=True)
class Dataset:
    """One whole graph, or several batches of molecules that the steps take in turn."""

    graphs: tuple[EdgeList, ...]
    molecules: tuple[Tensor, ...] = ()  # for each batch, the molecule of each node

    @property
    def num_relations(self) -> int:
        return _BOND_TYPES if self.molecules else RELATIONS

    def batches(self, width: int, edge_data: str | None) -> list[Batch]:
        """`edge_data` is "features", "relations" or None."""
        rng = torch.Generator().manual_seed(0)
        batches = []
        for number, edges in enumerate(self.graphs):
            molecule = self.molecules[number] if self.molecules else None
            examples = MOLECULES_PER_BATCH if self.molecules else edges.num_nodes
            x = torch.randn(edges.num_nodes, width, generator=rng)
            labels = torch.randint(CLASSES, (examples,), generator=rng)
            data, count = None, edges.num_edges
            if edge_data == "features":
                data = torch.randn(count, EDGE_FEATURES, generator=rng)
            elif edge_data == "relations":
                data = torch.randint(self.num_relations, (count,), generator=rng)
            edge_index = torch.from_numpy(np.stack([edges.src, edges.dst]))
            batches.append(Batch(x, edge_index, data, molecule, labels))
        return batches


def molecules() -> Dataset:
    rng = np.random.default_rng(0)
    graphs, molecule = zip(*(_collated(rng) for _ in range(_BATCHES)), strict=True)
    return Dataset(graphs, molecule)


def _collated(rng: np.random.Generator) -> tuple[EdgeList, Tensor]:
    """Each molecule is a chain with branches, and a few more bonds that close rings."""
    sizes = rng.integers(_FEWEST_ATOMS, _MOST_ATOMS + 1, MOLECULES_PER_BATCH)
    bonds = []
    for size, first in zip(sizes, sizes.cumsum() - sizes, strict=True):
        atoms = np.arange(1, size)
        parents = np.maximum(atoms - 1 - (rng.random(size - 1) < _BRANCHING), 0)
        rings = rng.choice(size - _RING_SIZE + 1, _RINGS, replace=False)
        bonds += [first + np.stack([atoms, parents])]
        bonds += [first + np.stack([rings, rings + _RING_SIZE - 1])]
    u, v = np.concatenate(bonds, axis=1)
    edges = EdgeList.undirected(u, v, int(sizes.sum()))
    # PyG's molecule datasets list their edges by source.
    by_source = EdgeList(edges.num_nodes, edges.dst, edges.src)
    return by_source, torch.repeat_interleave(torch.from_numpy(sizes))
