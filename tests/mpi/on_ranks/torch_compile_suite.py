"""The collectives and partitions under torch.compile, with no graph break."""

import numpy as np
import torch
import torch._dynamo
import torch._inductor.config
from ranks import LAST, RANK, SIZE, assert_close, chain_edges, random_graph, shares
from torch._subclasses.fake_tensor import FakeTensorMode

import edgefold as ef
from edgefold import mpi
from edgefold._base.registry import backend_of


def compiled(function, backend="aot_eager"):
    return torch.compile(function, backend=backend, fullgraph=True)


# Inductor would spend a minute on probing the CPU, for no kernel of its own.
@torch._inductor.config.patch({"cpp.vec_isa_ok": False, "fx_graph_cache": False})
def test_unused_results_and_a_partition_with_inductor():
    def loss(g, x):
        total = mpi.allreduce(x.detach()[:0].flatten()) if g is part else None
        y = ef.ops.copy_u_sum(g, ef.ops.copy_u_mean(g, x))
        return y, total if RANK == 0 else None

    whole = ef.Graph.from_edges(*chain_edges(), 36)
    part = mpi.partition(whole)
    x = torch.linspace(-1, 1, 72).reshape(36, 2).requires_grad_()
    own = x.detach()[part.node_ids].requires_grad_()
    expected, actual = loss(whole, x)[0], compiled(loss, "inductor")(part, own)[0]
    assert_close(actual, expected[part.node_ids], 1e-6)
    expected.square().sum().backward()
    actual.square().sum().backward()
    assert_close(own.grad, x.grad[part.node_ids], 1e-5)


def test_partitions_in_turn():
    @compiled
    def layer(g, x):
        return ef.gat_attention(g, x[..., 0], x[..., 1], x), g.out_degrees(like=x)

    for seed in range(2):
        whole = random_graph(20 + seed, seed=seed)
        part, x = mpi.partition(whole), torch.linspace(0, 1, 4 * whole.num_dst)
        x = x.reshape(-1, 2, 2)
        out, degrees = layer(part, x[part.node_ids])
        expected = ef.gat_attention(whole, x[..., 0], x[..., 1], x)
        assert_close(out, expected[part.node_ids], 1e-6)
        assert_close(degrees, whole.out_degrees()[part.node_ids])


def test_statistics_of_changing_shares():
    @compiled
    def statistics(x):
        return mpi.var(x, 0), mpi.total_size(x), mpi.allreduce(mpi.rank()), mpi.size()

    for rows in (2, 4, 5):
        xs = shares(lambda rank, rows=rows: (rows if rank else 3, 2))
        whole = np.concatenate(xs)
        expected = whole.var(0), whole.size, sum(range(SIZE)), SIZE
        for actual, wanted in zip(statistics(torch.tensor(xs[RANK])), expected):
            assert_close(actual, wanted)


def test_trees_in_place_sums_and_a_communicator():
    from mpi4py import MPI

    @compiled
    def step(x, comm):
        averaged = mpi.allreduce_gradients({"b": x, "a": [2 * x]}, comm=comm)
        copied = mpi.broadcast([x], mpi.size(comm=comm) - 1, comm=comm)
        mpi.sum_inplace(x, comm=comm)
        return averaged["a"][0], copied[0]

    xs = shares((3,))
    x = torch.tensor(xs[RANK])
    for actual, expected in zip(
        step(x, MPI.COMM_WORLD), (2 * sum(xs) / SIZE, xs[LAST])
    ):
        assert_close(actual, expected)
    assert_close(x, sum(xs))
    assert_close(step(torch.tensor(xs[RANK]), MPI.COMM_SELF)[1], xs[RANK])


def test_a_model_is_reduced_between_graphs():
    model = torch.nn.Linear(2, 1, bias=False)

    @torch.compile(backend="aot_eager")
    def step(x):
        model(x).sum().backward()
        mpi.allreduce_gradients(model, op="sum")

    step(torch.ones(2))
    assert_close(model.weight.grad, [[SIZE] * 2])


def test_a_traced_collective_stays_on_its_gpu():
    with FakeTensorMode():
        x = torch.empty(3, device="cuda:0")
        trace, layouts = backend_of(x, "x").trace_call, [((3,), "float32")]
        (out,) = trace("", (0,) * 6, [x, x], layouts, ordered=True)
        assert out.device == x.device


def test_a_fold_with_a_map_of_edges():
    def layer(g, x, matrices, types):
        hidden = (ef.src(x) - ef.dst(x)) @ ef.edge(matrices, map=types)
        return ef.fold("sum", g, hidden.edge_softmax() * ef.src(x).sin())

    whole = random_graph()
    part, types = mpi.partition(whole), torch.arange(whole.num_edges) % 3
    x = torch.arange(46.0).double().cos().reshape(23, 2).requires_grad_()
    matrices = torch.arange(12.0).double().sin().reshape(3, 2, 2).requires_grad_()
    own = x.detach()[part.node_ids].requires_grad_()
    expected = layer(whole, x, matrices, types)
    actual = compiled(layer)(part, own, matrices, types[part.edge_ids])
    assert_close(actual, expected[part.node_ids])
    dx, dw = torch.autograd.grad(expected.square().sum(), (x, matrices))
    own_dx, own_dw = torch.autograd.grad(actual.square().sum(), (own, matrices))
    assert_close(own_dx, dx[part.node_ids])
    assert_close(mpi.allreduce(own_dw), dw)
