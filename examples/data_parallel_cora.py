"""Trains GraphSAGE on Cora, with each minibatch divided among the ranks.

mpirun -n 2 python examples/data_parallel_cora.py --data DIR
"""

from collections.abc import Sequence

import cora
import numpy as np
import torch
import torch.nn.functional as F
from planetoid import Citations
from sage_cora import BATCH_SIZE, EPOCHS, FANOUTS, GraphSage

import edgefold as ef
from edgefold import mpi


def compute_gradients(
    model: GraphSage, data: Citations, blocks: Sequence[ef.SampledBlock]
) -> float:
    """From this rank's sample, gives the joined batch's gradients and returns its loss."""
    batch, features = blocks[-1].dst_ids, data.features[blocks[0].src_ids]
    logits = model([x.graph for x in blocks], torch.from_numpy(features))
    losses = F.cross_entropy(
        logits, torch.from_numpy(data.labels[batch]), reduction="none"
    )
    model.zero_grad()
    torch.autograd.backward(losses.mean())
    # The batches may differ in size, and each sample should count the same.
    mpi.allreduce_gradients(model, weight=len(batch))
    return float(mpi.mean(losses.detach()))


def main() -> None:
    _, data = cora.parse_and_read(cora.argument_parser(__doc__))
    torch.manual_seed(mpi.seed(0))
    graph = ef.Graph.from_edges(data.src, data.dst, len(data.labels))
    model = mpi.broadcast(GraphSage(data.features.shape[1], int(data.labels.max()) + 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)

    shuffler = np.random.default_rng(0)  # The same on every rank.
    for _ in range(EPOCHS):
        shuffled = shuffler.permutation(data.train)
        for start in range(0, len(shuffled), BATCH_SIZE):
            batch = shuffled[start : start + BATCH_SIZE][mpi.rank() :: mpi.size()]
            blocks = ef.sample_neighbors(graph, batch, FANOUTS)
            loss = compute_gradients(model, data, blocks)
            optimizer.step()

    if mpi.rank() == 0:  # Every rank has the same model.
        with torch.no_grad():
            logits = model.eval()([graph, graph], torch.from_numpy(data.features))
        accuracy = (logits.argmax(dim=1).numpy() == data.labels)[data.test].mean()
        print(f"last loss {loss:.3f}")
        print(f"test accuracy on {mpi.size()} ranks: {accuracy:.1%}")


if __name__ == "__main__":
    main()
