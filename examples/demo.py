"""Trains a GCN and times its aggregation against PyTorch's; then speeds up a PyG model."""

import importlib.util

import torch
from gcn import train_and_test
from training import Dataset

import edgefold as ef
from edgefold_bench._contest import Effort
from edgefold_bench._graphs import EdgeList
from edgefold_bench._kernels.reference import solve
from edgefold_bench._measure import GraphBenchmark
from edgefold_bench._peers import find
from edgefold_bench._suite import FORWARD, PASSES

NODES = 20_000
COMMUNITIES = 8
MEAN_DEGREE = 20
SHARE_WITHIN_COMMUNITY = 0.6  # the other edges join nodes at random
FEATURES = 32
FEATURE_NOISE = 5.0  # against a signal of 1
HIDDEN = 64
EPOCHS = 40


def planted_communities() -> tuple[Dataset, float]:
    """A graph whose nodes' features say little about their community, until pooled.

    Also returns the accuracy of the best guess from a node's own features alone.
    """
    torch.manual_seed(0)
    members = torch.randperm(NODES).view(COMMUNITIES, -1)
    labels = members.flatten().argsort() // members.shape[1]

    count = NODES * MEAN_DEGREE // 2
    u = torch.randint(NODES, (count,))
    within = members[labels[u], torch.randint(members.shape[1], (count,))]
    anywhere = torch.randint(NODES, (count,))
    v = torch.where(torch.rand(count) < SHARE_WITHIN_COMMUNITY, within, anywhere)
    edges = EdgeList.undirected(u[u != v].numpy(), v[u != v].numpy(), NODES)

    centres = torch.randn(COMMUNITIES, FEATURES)
    features = centres[labels] + FEATURE_NOISE * torch.randn(NODES, FEATURES)
    train, validation, test = torch.arange(NODES).tensor_split(
        [NODES // 10, NODES // 5]
    )
    src, dst = torch.from_numpy(edges.src), torch.from_numpy(edges.dst)

    # Under this noise, no rule beats choosing the nearest of the true centres.
    nearest = torch.cdist(features[test], centres).argmin(dim=1)
    without_graph = (nearest == labels[test]).float().mean().item()
    return Dataset(src, dst, features, labels, train, validation, test), without_graph


def show_progress(epoch: int, loss: float, accuracy: float) -> None:
    if epoch == 1 or epoch % 10 == 0:
        print(
            f"  epoch {epoch:2}/{EPOCHS}  loss {loss:.3f}  "
            f"validation accuracy {accuracy:.1%}",
            flush=True,
        )


def compare_with_pytorch(data: Dataset) -> None:
    """Runs two cells of `edgefold-bench` on this graph."""
    print(
        f"\nTiming one aggregation, not a whole epoch: the weighted sum of {HIDDEN} float32\n"
        "features over this graph, against the fastest form of PyTorch's sparse CSR.\n"
        "Backward gives the gradients of the features and of the weights. Times are\n"
        "medians of interleaved calls, each first checked against a float64 reference.",
        flush=True,
    )
    edges = EdgeList.from_pairs(data.src.numpy(), data.dst.numpy(), NODES)
    peers, _ = find(["torch-csr"])
    benchmark = GraphBenchmark(edges, peers, solve, Effort(seconds_per_cell=1.0))
    for name in PASSES:
        problem = benchmark.problem(
            "u_mul_e_sum", (HIDDEN,), "float32", name != FORWARD
        )
        cell = benchmark.cell(problem)
        peer = cell["peers"]["torch-csr"]
        if peer["seconds"] is None:
            print(f"  {name}: PyTorch could not run: {peer['failed_forms']}")
            continue
        print(
            f"  {name:<16}  speed-up {cell['ratio']:.2f}x: "
            f"edgefold {cell['edgefold']['seconds'] * 1e3:.2f} ms, "
            f"PyTorch {peer['seconds'] * 1e3:.2f} ms ({peer['form']})",
            flush=True,
        )


def main() -> None:
    threads = ef.get_num_threads()
    torch.set_num_threads(threads)
    simd = ef.build_info()["simd"]
    print(f"edgefold {ef.__version__}, SIMD target: {simd}, threads: {threads}")

    data, without_graph = planted_communities()
    print(
        f"\nTraining a two-layer GCN to find {COMMUNITIES} communities planted among "
        f"{NODES:,} nodes and {len(data.src):,} edges",
        flush=True,
    )
    accuracy = train_and_test(
        data, seed=0, hidden=HIDDEN, epochs=EPOCHS, on_epoch=show_progress
    )
    print(
        f"Test accuracy: {accuracy:.1%} (without the graph, at best {without_graph:.1%})"
    )
    compare_with_pytorch(data)

    print()
    if importlib.util.find_spec("torch_geometric") is None:
        print('To see a PyG model with edgefold off and on, install "edgefold[pyg]".')
        return
    import pyg_unchanged

    pyg_unchanged.main()


if __name__ == "__main__":
    main()
