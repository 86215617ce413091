"""Trains a small force field, in the style of SchNet, on the forces in Morse clusters.

The model predicts an energy, and its forces are minus the gradient of that energy. So
the gradient of a loss on the forces is a second derivative of `ef.fold`.

python examples/force_field.py
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import edgefold as ef

SITES = torch.cartesian_prod(torch.arange(3.0), torch.arange(2.0), torch.arange(2.0))
ATOMS = len(SITES)  # in each cluster
SPACING = 1.2
JITTER = 0.1
# The Morse potential of each pair of species.
DEPTH = torch.tensor([[1.0, 1.5], [1.5, 0.5]])
BOND_LENGTH = torch.tensor([[1.0, 1.1], [1.1, 1.3]])
STIFFNESS = 1.5

WIDTH = 16
BASIS = 16
LAYERS = 2
BATCH = 8  # clusters
STEPS = 300


@dataclass(frozen=True)
class Clusters:
    """A batch of clusters, as one graph with an edge between any two atoms of each."""

    graph: ef.Graph
    species: Tensor  # (atoms,)
    positions: Tensor  # (atoms, 3)


def random_clusters(count: int) -> Clusters:
    src, dst = (~torch.eye(ATOMS, dtype=torch.bool)).nonzero().T
    first = ATOMS * torch.arange(count)[:, None]
    atoms = count * ATOMS
    return Clusters(
        ef.Graph.from_edges((first + src).flatten(), (first + dst).flatten(), atoms),
        torch.randint(len(DEPTH), (atoms,)),
        SPACING * SITES.repeat(count, 1) + JITTER * torch.randn(atoms, 3),
    )


def morse_energy(clusters: Clusters, positions: Tensor) -> Tensor:
    """The true energy, in plain PyTorch."""
    src, dst = clusters.graph.edges(like=positions)
    pair = clusters.species[src], clusters.species[dst]
    distance = (positions[src] - positions[dst]).norm(dim=1)
    decay = torch.exp(-STIFFNESS * (distance - BOND_LENGTH[pair]))
    energies: Tensor = DEPTH[pair] * (1 - decay) ** 2
    return energies.sum() / 2  # Each pair has two edges.


class Interaction(nn.Module):
    """Each atom sums its neighbours' features, filtered by a function of distance."""

    def __init__(self) -> None:
        super().__init__()
        self.filter = nn.Parameter(torch.randn(BASIS, WIDTH) / BASIS)
        self.before = nn.Linear(WIDTH, WIDTH)
        self.after = nn.Linear(WIDTH, WIDTH)

    def forward(self, graph: ef.Graph, basis: ef.Message, x: Tensor) -> Tensor:
        message = ef.src(self.before(x)) * (basis @ self.filter)
        update: Tensor = self.after(F.silu(x + ef.fold("sum", graph, message)))
        return x + update


class ForceField(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.linspace(0.5, 3.5, BASIS))
        self.embedding = nn.Embedding(len(DEPTH), WIDTH)
        self.layers = nn.ModuleList(Interaction() for _ in range(LAYERS))
        self.readout = nn.Linear(WIDTH, 1, bias=False)

    def forward(self, clusters: Clusters, positions: Tensor) -> Tensor:
        # These Messages are only formulas. Each layer's fold evaluates them, so no
        # distance, basis function or filter is stored for the edges.
        distance = ((ef.src(positions) - ef.dst(positions)) ** 2).sum().sqrt()
        basis = (-8 * (distance - self.centres) ** 2).exp()
        x = self.embedding(clusters.species)
        for layer in self.layers:
            x = layer(clusters.graph, basis, x)
        energies: Tensor = self.readout(x)
        return energies.sum()


def forces(
    energy: Callable[[Clusters, Tensor], Tensor],
    clusters: Clusters,
    differentiable: bool = False,
) -> Tensor:
    positions = clusters.positions.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(
        energy(clusters, positions), positions, create_graph=differentiable
    )
    return -gradient


def main() -> None:
    torch.manual_seed(0)
    model = ForceField()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    print(f"Training on the forces in clusters of {ATOMS} atoms", flush=True)
    for step in range(1, STEPS + 1):
        clusters = random_clusters(BATCH)
        predicted = forces(model, clusters, differentiable=True)
        loss = F.mse_loss(predicted, forces(morse_energy, clusters))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        if step == 1 or step % 50 == 0:
            print(f"  step {step:3}/{STEPS}  loss {loss.item():.4f}", flush=True)

    clusters = random_clusters(100)
    true = forces(morse_energy, clusters)
    error = (forces(model, clusters) - true).norm() / true.norm()
    print(f"Relative error of the forces in new clusters: {error:.1%}")


if __name__ == "__main__":
    main()
