"""Partitions, and every op on them against the same op on the whole graph."""

import itertools
import pickle

import numpy as np
import pytest
import torch
from ranks import (
    LAST,
    RANK,
    SIZE,
    assert_close,
    chain_edges,
    raises_if_several,
    random_edges,
    random_graph,
)

import edgefold as ef
from edgefold import _core, mpi


def from_shares(src, dst, nodes):
    """The shares are uneven, and with three ranks one is empty."""
    cuts = {1: [], 2: [len(src) // 3], 3: [len(src) // 3] * 2}[SIZE]
    return mpi.partition_edges(*(np.split(x, cuts)[RANK] for x in (src, dst)), nodes)


EDGES = {
    "random": (*random_edges(), 23),
    "chain": (*chain_edges(), 36),
    "two nodes": (np.array([0, 1, 1]), np.array([1, 0, 1]), 2),
    "one node": (np.array([0]), np.array([0]), 1),
    "no edges": (np.empty(0, int), np.empty(0, int), 9),
    "no nodes": (np.empty(0, int), np.empty(0, int), 0),
    "star": (np.arange(40), np.zeros(40, int), 40),
}


@pytest.fixture(
    scope="module", params=itertools.product(EDGES, ["metis", "edges"]), ids=str
)
def graphs(request):
    name, method = request.param
    whole = ef.Graph.from_edges(*EDGES[name])
    part = mpi.partition(whole) if method == "metis" else from_shares(*EDGES[name])
    if name == "one node":
        assert mpi.allgather_object(part.num_dst).count(0) == SIZE - 1
    return whole, part


def test_every_node_and_edge_has_one_owner(graphs):
    whole, part = graphs
    for ids, count in (part.node_ids, whole.num_dst), (part.edge_ids, whole.num_edges):
        assert ids.dtype == np.int64 and (np.diff(ids) > 0).all()
        assert sorted(np.concatenate(mpi.allgather_object(ids))) == [*range(count)]
    assert (part.num_src, part.num_dst) == (len(part.node_ids),) * 2
    assert part.num_edges == len(part.edge_ids)
    assert_close(part.edges(), np.array(whole.edges())[:, part.edge_ids])
    assert np.isin(part.edges()[1], part.node_ids).all()
    assert_close(part.in_degrees(), whole.in_degrees()[part.node_ids])
    degrees = part.out_degrees(like=torch.ones(1))
    assert degrees.tolist() == whole.out_degrees()[part.node_ids].tolist()


def compare(graphs, op, operands, result="node"):
    """Checks the values and gradients. An operand is its kind and its features."""
    whole, part = graphs
    counts = {"node": (whole.num_dst,), "edge": (whole.num_edges,), "shared": ()}
    ids = {"node": part.node_ids, "edge": part.edge_ids, "shared": ...}
    torch.manual_seed(0)
    full = [torch.rand(counts[kind] + shape).double() + 0.5 for kind, shape in operands]
    own = [
        x[ids[kind]].clone().requires_grad_() for x, (kind, _) in zip(full, operands)
    ]
    expected = op(whole, *[x.requires_grad_() for x in full])
    actual = op(part, *own)
    assert_close(actual, expected[ids[result]])
    head = torch.randn_like(expected)
    expected.backward(head)
    actual.backward(head[ids[result]])
    for x, y, (kind, _) in zip(own, full, operands):
        gradient = mpi.allreduce(x.grad) if kind == "shared" else x.grad
        assert_close(gradient, y.grad[ids[kind]], 1e-10)


KINDS = {"src": "node", "dst": "node", "edge": "edge"}


@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "min", "prod", "none"])
def test_the_two_kernels(graphs, reducer):
    result = "edge" if reducer == "none" else "node"
    ops = itertools.cycle(["mul", "add", "dot", "div", "sub"])
    for lhs, rhs in itertools.product(KINDS, KINDS):

        def binary(g, x, y, targets=(lhs, rhs), op=next(ops)):  # noqa: B008
            return ef.binary_reduce(reducer, op, g, *targets, x, y)

        compare(graphs, binary, [(KINDS[lhs], (2, 3)), (KINDS[rhs], (1, 3))], result)
    for features in [(), (0,)]:
        operands = [("node", features)]
        compare(
            graphs, lambda g, x: ef.copy_reduce(reducer, g, "u", x), operands, result
        )


def test_attentions(graphs):
    heads, scores = ("node", (2, 3)), ("node", (2,))

    def biased(g, q, k, v, bias):
        return ef.dot_attention(g, q, k, v, bias=bias)

    compare(graphs, biased, [heads, heads, heads, ("edge", (2,))])
    compare(graphs, ef.gat_attention, [scores, scores, heads])
    compare(graphs, ef.gatv2_attention, [heads, heads, ("shared", (2, 3))])


def test_dgls_names(graphs):
    node, edge = ("node", (3,)), ("edge", (3,))
    compare(graphs, ef.ops.u_mul_e_sum, [node, edge])
    compare(graphs, ef.ops.copy_u_mean, [node])
    compare(graphs, ef.ops.u_dot_v, [node, node], "edge")
    compare(graphs, ef.ops.edge_softmax, [edge], "edge")


@pytest.fixture(scope="module")
def pair():
    return random_graph(), mpi.partition(random_graph())


def test_against_a_dense_matrix_with_numpy(pair):
    whole, part = pair
    dense = np.zeros((23, 23))
    np.add.at(dense, random_edges(), 1)
    x, head = np.random.default_rng(0).normal(size=(2, 23, 4))
    own = np.asfortranarray(x[part.node_ids])
    out, pullback = ef.vjp(ef.copy_reduce, "sum", part, "src", own)
    assert_close(out, (dense.T @ x)[part.node_ids])
    assert_close(pullback(head[part.node_ids])[0], (dense @ head)[part.node_ids])
    assert ef.copy_reduce("mean", part, "src", own, out=out) is out
    assert_close(out, ef.copy_reduce("mean", whole, "src", x)[part.node_ids])


def test_half_types(pair):
    whole, part = pair
    x = torch.ones(part.num_dst, 2, dtype=torch.bfloat16, requires_grad=True)
    ef.ops.copy_u_sum(part, x).sum().backward()
    assert x.grad[:, 0].tolist() == whole.out_degrees()[part.node_ids].tolist()


def test_second_derivatives_forward_mode_and_vmap(pair):
    def layer(g, x):
        return ef.ops.u_dot_v(g, x, x.sin())

    def derivatives(g, x):
        def loss(x):
            return layer(g, x).square().sum()

        hessian_product = torch.func.jvp(torch.func.grad(loss), (x,), (x.cos(),))[1]
        return hessian_product + torch.vmap(lambda y: ef.ops.copy_u_max(g, y), 1, 1)(x)

    whole, part = pair
    x = torch.linspace(-1, 1, 46).double().reshape(23, 2)
    expected = derivatives(whole, x)[part.node_ids]
    assert_close(derivatives(part, x[part.node_ids]), expected, 1e-10)


def test_a_sum_overlaps_its_exchange_only_where_few_edges_are_cut(pair):
    copy = _core.ReduceFunction.aligned("sum", "copy", [("x", "u", (2,), "float32")])
    chain = mpi.partition(ef.Graph.from_edges(*chain_edges(), 36))
    assert chain._kind.native.overlapped_function(copy) is not None
    assert (pair[1]._kind.native.overlapped_function(copy) is None) == (SIZE > 1)


@pytest.mark.parametrize("features", [(), (2, 1), (2, 3)])
def test_sums_with_constant_weights(graphs, features):
    def layer(g, x):
        ids = torch.as_tensor(getattr(g, "edge_ids", np.arange(g.num_edges)))
        weights = ids.double().cos().reshape(-1, *[1] * len(features))
        weights = weights.expand(-1, *features)
        mapped = torch.vmap(lambda y: ef.ops.copy_u_sum(g, y), 2, 2)(x)
        return ef.binary_reduce("sum", "mul", g, "u", "e", x, weights) + mapped

    compare(graphs, layer, [("node", (2, 3))])


def communities(count, nodes=200, degree=8):
    """Their ids are shuffled, and 2% of the edges lead anywhere."""
    rng = np.random.default_rng(0)
    total = count * nodes
    dst = rng.integers(total, size=total * degree)
    src = dst // nodes * nodes + rng.integers(nodes, size=len(dst))
    src = np.where(rng.random(len(dst)) < 0.02, rng.integers(total, size=len(dst)), src)
    ids = rng.permutation(total)
    return ef.Graph.from_edges(ids[src], ids[dst], total)


def test_metis_finds_communities_and_balances():
    whole = communities(6)
    part = mpi.partition(whole)
    assert mpi.mean(~np.isin(part.edges()[0], part.node_ids)) < 0.03
    assert part.num_dst < 1.05 * whole.num_dst / SIZE
    assert part.num_edges < 1.05 * whole.num_edges / SIZE


def test_nodes_and_edges_are_both_balanced():
    rng = np.random.default_rng(0)
    dst = np.concatenate([rng.integers(200, size=8000), rng.integers(1000, size=2000)])
    src = (dst + rng.integers(20, size=len(dst))) % 1000
    part = mpi.partition(ef.Graph.from_edges(src, dst, 1000))
    assert part.num_dst < 1.1 * 1000 / SIZE and part.num_edges < 1.1 * 10000 / SIZE
    part = from_shares(src, dst, 1000)
    assert part.num_dst / 1000 + part.num_edges / 10000 < 2.05 / SIZE


@pytest.mark.parametrize(
    ("layer", "elements"),
    [
        (ef.ops.copy_u_sum, 4 * 8),
        (ef.ops.copy_u_max, 4 * 8),
        (lambda g, x: ef.gat_attention(g, x[..., 0], x[..., 1], x), 4 * 8 + 4),
        (lambda g, x: ef.gatv2_attention(g, x, x, torch.ones(4, 8)), 4 * 8),
        (lambda g, x: ef.dot_attention(g, x, x + 1, x), 2 * 4 * 8),
        (ef.ops.copy_v, 0),
    ],
)
def test_traffic_is_the_documented_formula(layer, elements):
    whole = communities(6)
    part = mpi.partition(whole)
    owner = np.empty(whole.num_dst, int)
    for rank, ids in enumerate(mpi.allgather_object(part.node_ids)):
        owner[ids] = rank
    halo_rows = len(
        {(u, owner[v]) for u, v in zip(*whole.edges()) if owner[u] != owner[v]}
    )
    x = torch.ones(part.num_dst, 4, 8, requires_grad=True)
    counter = part._kind.ranks
    start = counter.bytes_sent
    out = layer(part, x)
    middle = counter.bytes_sent
    out.sum().backward()
    sent = mpi.allreduce(np.diff([start, middle, counter.bytes_sent]))
    assert sent.tolist() == [halo_rows * elements * 4] * 2
    assert (halo_rows > 0) == (SIZE > 1)


def test_padding_is_left_out():
    src, dst = random_edges()
    mask = np.arange(len(src)) % 3 != 1
    whole = ef.Graph.from_edges(np.where(mask, src, -5), dst, 23, mask=mask)
    plain = ef.Graph.from_edges(src[mask], dst[mask], 23)
    part, plain_part = mpi.partition(whole), mpi.partition(plain)
    assert part.node_ids.tolist() == plain_part.node_ids.tolist()
    assert part.num_nodes == len(part.node_ids)
    assert part.edge_ids.tolist() == np.flatnonzero(mask)[plain_part.edge_ids].tolist()
    assert_close(part.out_degrees(), plain.out_degrees()[part.node_ids])
    x, w = np.arange(23.0), np.where(mask, np.arange(len(src)), np.nan)
    out = ef.ops.u_mul_e_sum(part, x[part.node_ids], w[part.edge_ids])
    assert_close(out, ef.ops.u_mul_e_sum(plain, x, w[mask])[part.node_ids])


def test_what_a_partition_cannot_do(pair):
    _, part = pair
    x, w = np.ones(part.num_dst), np.ones(part.num_edges)
    for call in (
        part.reverse,
        part.sort_edges,
        part.add_self_loops,
        lambda: pickle.dumps(part),
        lambda: mpi.partition(part),
        lambda: ef.sample_neighbors(part, [0], [1]),
        lambda: ef.ops.edge_softmax(part, w, norm_by="src"),
        lambda: ef.copy_reduce("sum", part, "src", x, in_map=np.arange(len(x))),
        lambda: mpi.partition(ef.Graph.from_edges([0], [0], (2, 3))),
        lambda: mpi.partition_edges([0], [0], (2, 3)),
    ):
        with pytest.raises(ValueError, match="partition"):
            call()


def test_a_fault_on_one_rank_raises_on_all(pair):
    _, part = pair
    other, odd = mpi.partition(random_graph()), int(RANK == LAST)
    x, w = np.ones((part.num_dst, 2)), np.ones((part.num_edges, 1))
    with pytest.raises(ValueError, match="rows"):
        ef.ops.u_mul_e_sum(part, x[odd:], w)
    with pytest.raises(ValueError, match="rows"):
        ef.ops.u_mul_e_sum(part, x, w[odd:])
    with pytest.raises(ValueError, match="src"):
        mpi.partition_edges([5 * odd], [0], 5)
    with pytest.raises(ValueError, match="equal lengths"):
        mpi.partition_edges([0] * odd, [], 5)
    for call in (
        lambda: ef.ops.copy_u_sum(part, x[:, odd:]),
        lambda: ef.ops.copy_u_sum([part, other][odd], x),
        lambda: ef.copy_reduce(["sum", "max"][odd], part, "src", x),
        lambda: mpi.partition(random_graph(seed=odd)),
        lambda: mpi.partition_edges([0], [0], 5 + odd),
    ):
        with raises_if_several("same call"):
            call()
