"""PyTorch's and PyG's other features, with which edgefold must fuse or step aside."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch_geometric
from comparing import (
    EDGES,
    NODES,
    WIDTH,
    assert_same,
    compare,
    enabled,
    features,
    is_fused,
    random_edges,
)
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.explain import AttentionExplainer, Explainer, GNNExplainer
from torch_geometric.loader import DataLoader
from torch_geometric.nn import (
    AGNNConv,
    GATConv,
    GCNConv,
    GINEConv,
    GraphConv,
    SAGEConv,
    global_max_pool,
    global_mean_pool,
    to_hetero,
)
from torch_geometric.utils import to_torch_coo_tensor, to_torch_csr_tensor

from edgefold import pyg


class Network(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.gcn, self.sage = GCNConv(WIDTH, WIDTH), SAGEConv(WIDTH, WIDTH)
        self.gat = GATConv(WIDTH, 5, heads=4, dropout=dropout)

    def forward(self, x, edge_index):
        x = self.gat(self.gcn(x, edge_index).tanh(), edge_index)
        return self.sage(x.tanh(), edge_index)


@pytest.fixture
def problem():
    return Network().double(), features(), random_edges()


def same_with_and_without(run, tolerance=None):
    torch.manual_seed(3)
    expected = run()
    torch.manual_seed(3)
    with enabled():
        assert_same(run(), expected, tolerance)


def gradients(out, model):
    return [out, *torch.autograd.grad(out.float().sin().sum(), [*model.parameters()])]


@pytest.mark.parametrize("kind", ["network", "gine"])
def test_autocast(kind):
    class Autocast(nn.Module):
        def __init__(self, model):
            super().__init__()
            self.model = model

        def forward(self, *args):
            with torch.autocast("cpu", torch.bfloat16):
                return self.model(*args)

    given = [features().float(), random_edges()]
    if kind == "gine":
        given.append(features(EDGES, 4).float())
    model = Network() if kind == "network" else GINEConv(nn.Identity(), edge_dim=None)
    if kind == "gine":
        model.lin = nn.Linear(4, WIDTH)
    # bfloat16 has 8 bits, and PyG rounds every message and partial sum to them.
    assert is_fused(compare(Autocast(model), *given, order=0, tolerance=0.1))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing_repeats_dropout(use_reentrant):
    def run(call):
        torch.manual_seed(3)
        model.zero_grad()
        call(x, random_edges()).sin().sum().backward()
        return [p.grad for p in model.parameters()]

    model, x = Network(dropout=0.3).double(), features().requires_grad_()
    with enabled():
        actual = run(
            lambda *args: checkpoint(model, *args, use_reentrant=use_reentrant)
        )
        assert_same(actual, run(model))


def test_torch_func(problem):
    model, x, edge_index = problem

    def loss(x):
        return model(x, edge_index).sin().sum()

    def run():
        batch = torch.stack([x, x * 2])
        return [
            torch.vmap(torch.func.grad(loss))(batch),
            *torch.func.jvp(loss, (x,), (x,)),
        ]

    same_with_and_without(run)


def test_forward_mode(problem):
    model, x, edge_index = problem

    def run():
        with torch.autograd.forward_ad.dual_level():
            out = model(torch.autograd.forward_ad.make_dual(x, x), edge_index)
            return [y.clone() for y in torch.autograd.forward_ad.unpack_dual(out)]

    same_with_and_without(run)


def test_a_vectorised_jacobian(problem):
    model, x, edge_index = problem

    def run():
        jacobian = torch.autograd.functional.jacobian
        return [jacobian(lambda x: model(x, edge_index).sum(0), x, vectorize=True)]

    same_with_and_without(run)


def test_compile_gets_no_more_graph_breaks(problem):
    model, x, edge_index = problem

    def backend(graph, examples):
        graphs.append(graph)
        return graph

    def run():
        torch._dynamo.reset()
        graphs.clear()
        out = torch.compile(model, backend=backend)(x, edge_index)
        return [*gradients(out, model), torch.tensor(len(graphs))]

    graphs = []
    same_with_and_without(run)


def test_compile_with_a_full_graph_before_and_after(problem):
    model, x, edge_index = problem

    def run():
        return gradients(compiled(x, edge_index), model.sage)

    compiled = torch.compile(model.sage, backend="eager", fullgraph=True)
    with enabled():
        first = run()
    same_with_and_without(run)
    assert_same(first, run())


def test_export_and_tracing():
    model, given = SAGEConv(WIDTH, 4).double(), (features(), random_edges())
    other = features(), random_edges()

    def run():
        exported = torch.export.export(model, given).module()
        return [exported(*other), torch.jit.trace(model, given)(*other)]

    same_with_and_without(run)


def test_torchscript(problem):
    model, x, edge_index = problem
    model.gat = AGNNConv().double()  # PyG 2.8 cannot script its GATConv.
    expected = gradients(model(x, edge_index), model)
    with enabled():
        scripted = torch.jit.script(model)
        assert_same(gradients(scripted(x, edge_index), model), expected)
        assert "PythonOp" not in str(scripted.inlined_graph)


def test_inference_mode_and_then_training(problem):
    model, x, edge_index = problem

    def run():
        with torch.inference_mode():
            first = model(x, edge_index), model(x, edge_index.flip(0))
        return [*first, *gradients(model(x, edge_index), model)]

    same_with_and_without(run)


def test_a_default_device(problem):
    with torch.device("cpu"):
        assert is_fused(compare(*problem))


def test_the_meta_device():
    with enabled(), torch.device("meta"):
        edge_index = torch.zeros(2, 9, dtype=torch.int64)
        assert SAGEConv(4, 6)(torch.ones(5, 4), edge_index).shape == (5, 6)


def test_distributed_data_parallel(problem, tmp_path):
    model, x, edge_index = problem

    def run():
        wrapped = nn.parallel.DistributedDataParallel(copy.deepcopy(model))
        for _ in range(2):
            wrapped(x, edge_index).sin().sum().backward()
        return [p.grad for p in wrapped.parameters()]

    store = f"file://{tmp_path}/store"
    torch.distributed.init_process_group("gloo", store, rank=0, world_size=1)
    try:
        same_with_and_without(run)
    finally:
        torch.distributed.destroy_process_group()


def test_data_loader_workers_run_layers_too(problem):
    model, x, _ = problem
    graphs = [Data(x=x * i, edge_index=random_edges()) for i in range(4)]

    class Smoothed(torch.utils.data.Dataset):
        def __len__(self):
            return len(graphs)

        def __getitem__(self, i):
            x = model(graphs[i].x, graphs[i].edge_index).detach()
            return Data(x=x, edge_index=graphs[i].edge_index)

    def run():
        model(x, graphs[0].edge_index)  # The kernels' threads exist before the fork.
        loader = DataLoader(
            Smoothed(), 2, num_workers=2, multiprocessing_context="fork", timeout=60
        )
        return [global_mean_pool(model(b.x, b.edge_index), b.batch) for b in loader]

    same_with_and_without(run)


def test_threads_share_a_model_while_another_switches(problem):
    model, x, _ = problem
    indices = [random_edges() for _ in range(3)]
    expected = [gradients(model(x, index), model) for index in indices]

    def work(step):
        if step % 7 == 0:
            pyg.disable()
        pyg.enable(min_edges=0)
        return gradients(model(x, indices[step % 3]), model)

    with ThreadPoolExecutor(4) as pool:
        for step, actual in enumerate(pool.map(work, range(60))):
            assert_same(actual, expected[step % 3])


@pytest.mark.parametrize(
    "algorithm", [lambda: GNNExplainer(epochs=3), AttentionExplainer]
)
def test_explainers(algorithm):
    model, x, edge_index = Network(), features().float(), random_edges()
    config = {"mode": "regression", "task_level": "node", "return_type": "raw"}

    def run():
        explainer = Explainer(
            model, algorithm(), "model", config, edge_mask_type="object"
        )
        return [explainer(x, edge_index, index=3).edge_mask]

    same_with_and_without(run)


def test_to_hetero():
    class Plain(nn.Module):
        def __init__(self):
            super().__init__()
            self.sage = SAGEConv((-1, -1), WIDTH)
            self.gat = GATConv((-1, -1), WIDTH, add_self_loops=False)

        def forward(self, x, edge_index):
            return self.gat(self.sage(x, edge_index).relu(), edge_index)

    x = {"a": features().float(), "b": features(9, 7).float()}
    edges = {
        ("a", "to", "b"): random_edges(NODES, 9),
        ("b", "to", "a"): random_edges(9),
    }
    with enabled():
        model = to_hetero(Plain(), (list(x), list(edges)))
        model(x, edges)  # This makes the lazy parameters.
    report = compare(model, x, edges)
    assert [row.layer for row in report][:2] == ["sage.a__to__b", "sage.b__to__a"]
    assert is_fused(report)


def sparse_tensor(edge_index, weights, size):
    if not torch_geometric.typing.WITH_TORCH_SPARSE:
        pytest.skip("torch_sparse is not installed")
    return torch_geometric.typing.SparseTensor.from_edge_index(
        edge_index, weights, size
    )


@pytest.mark.parametrize(
    "form", [to_torch_csr_tensor, to_torch_coo_tensor, sparse_tensor]
)
@pytest.mark.parametrize("kind", [GCNConv, SAGEConv, GraphConv, GATConv])
def test_a_sparse_matrix(form, kind, monkeypatch):
    edge_index = random_edges().unique(dim=1)
    matrix = form(
        edge_index, torch.rand(edge_index.size(1)).double() + 1, (NODES, NODES)
    )

    class OnMatrix(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = kind(WIDTH, WIDTH).double()

        def forward(self, x):
            return self.layer(x, matrix)

    model, x = OnMatrix(), features()
    assert is_fused(compare(model, x))
    monkeypatch.delattr(torch.sparse, "mm")  # So it is edgefold that multiplies.
    with enabled():
        assert model(x).shape == x.shape


@pytest.mark.parametrize(
    "form",
    [
        lambda x: EdgeIndex(x, sparse_size=(NODES, NODES)),
        lambda x: EdgeIndex(x, sparse_size=(NODES, NODES)).sort_by("col")[0],
        lambda x: x.t().contiguous().t(),
        lambda x: x.repeat_interleave(2, 1)[:, 1::2],
    ],
)
def test_other_forms_of_edge_index(problem, form):
    model, x, edge_index = problem
    assert is_fused(compare(model, x, form(edge_index), order=2))


def test_pooling():
    class Pooling(nn.Module):
        def forward(self, x, batch):
            return global_mean_pool(x, batch), global_max_pool(x, batch, 9)

    x, batch = features().requires_grad_(), torch.randint(7, (NODES,)).sort()[0]
    compare(Pooling(), x, batch, order=2)
    with enabled():
        assert all("Recorded" in y.grad_fn.name() for y in Pooling()(x, batch))


def test_a_model_is_saved_as_it_would_be_without_edgefold(problem):
    model, x, edge_index = problem
    model.pool, model.gcn.cached = global_mean_pool, True
    keys = [sorted(vars(module)) for module in model.modules()]
    with enabled():
        expected = model(x, edge_index)
        saved = pickle.dumps(model)
        torch.save(model.state_dict(), state := io.BytesIO())
    assert keys == [sorted(vars(module)) for module in model.modules()]
    assert b"edgefold" not in saved + state.getvalue()
    torch.testing.assert_close(pickle.loads(saved)(x, edge_index), expected)
