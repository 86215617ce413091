"""PyG's layers on the device, with edgefold on and off."""

import pytest

pytestmark = pytest.mark.frameworks("torch")
WIDTH, NODES, EDGES = 16, 200, 3000

LAYERS = {
    "GCNConv": lambda nn, mlp: nn.GCNConv(WIDTH, WIDTH),
    "SAGEConv": lambda nn, mlp: nn.SAGEConv(WIDTH, WIDTH),
    "GATConv": lambda nn, mlp: nn.GATConv(WIDTH, 4, heads=4),
    "GATv2Conv": lambda nn, mlp: nn.GATv2Conv(WIDTH, 4, heads=4, edge_dim=WIDTH),
    "GINEConv": lambda nn, mlp: nn.GINEConv(mlp([WIDTH, WIDTH])),
    "ResGatedGraphConv": lambda nn, mlp: nn.ResGatedGraphConv(WIDTH, WIDTH),
    "EdgeConv": lambda nn, mlp: nn.EdgeConv(mlp([2 * WIDTH, WIDTH, WIDTH]), "mean"),
    "RGCNConv": lambda nn, mlp: nn.RGCNConv(WIDTH, WIDTH, 3),
}


@pytest.fixture
def torch(fw):
    """Imported late, since the other frameworks' runs must not need it."""
    import torch

    torch.manual_seed(0)
    return torch


@pytest.fixture
def pyg(torch):
    from edgefold import pyg

    yield pyg
    pyg.disable()


def make(fw, name):
    from torch_geometric import nn

    return (
        LAYERS[name](nn, lambda sizes: nn.MLP(sizes, norm=None)).double().to(fw.device)
    )


def draw(fw, torch, name, nodes=NODES, edges=EDGES):
    arguments = [torch.randn(nodes, WIDTH).double(), torch.randint(nodes, (2, edges))]
    if name in ("GATv2Conv", "GINEConv"):
        arguments.append(torch.randn(edges, WIDTH).double())
    if name == "RGCNConv":
        arguments.append(torch.randint(3, (edges,)))
    return [x.to(fw.device) for x in arguments]


def results(torch, layer, x, *rest):
    x = x.detach().requires_grad_()
    out = layer(x, *rest)
    return out, *torch.autograd.grad(out.square().sum(), [x, *layer.parameters()])


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_fused_and_gives_pygs_results(fw, torch, pyg, name):
    layer, arguments = make(fw, name), draw(fw, torch, name)
    wanted = results(torch, layer, *arguments)
    pyg.enable(gpu=True, min_edges=0)
    torch.testing.assert_close(results(torch, layer, *arguments), wanted)
    assert [row.fused for row in pyg.explain(layer, *arguments)] == [True]


@pytest.mark.parametrize("name", ["SAGEConv", "GATConv", "GINEConv"])
def test_minibatches_of_changing_sizes(fw, torch, pyg, name):
    layer = make(fw, name)
    batches = [draw(fw, torch, name, 50 + 7 * i, 300 + 91 * i) for i in range(12)]
    wanted = [results(torch, layer, *batch) for batch in batches]
    pyg.enable(gpu=True, min_edges=0)
    # Each graph is freed while its kernels may still be running.
    found = [results(torch, layer, *[x.clone() for x in batch]) for batch in batches]
    torch.testing.assert_close(found, wanted)


@pytest.mark.cuda("it is about CUDA tensors")
def test_by_default_cuda_tensors_are_left_to_pyg(fw, torch, pyg):
    pyg.enable(min_edges=0)
    report = pyg.explain(make(fw, "GINEConv"), *draw(fw, torch, "GINEConv"))
    assert [row.fused for row in report] == [False]
