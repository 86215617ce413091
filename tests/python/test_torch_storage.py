"""Tensors with no memory of their own give their values, or a TypeError."""

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_map_only

import edgefold as ef
from edgefold import scatter
from support import assert_equal, raises, run_python

GRAPH = ef.Graph.from_edges([0, 1, 2, 2], [2, 2, 0, 1], 3)
X = torch.tensor([[1.0, 2.0], [4.0, 8.0], [16.0, 32.0]])
IDS = torch.tensor([2, 0, 1])


class Wrapper(torch.Tensor):
    @staticmethod
    def __new__(cls, inner):
        wrapper = torch.Tensor._make_wrapper_subclass(
            cls, inner.shape, inner.stride(), inner.storage_offset(), dtype=inner.dtype
        )
        wrapper.inner = inner
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        plain = tree_map_only(cls, lambda x: x.inner, (args, kwargs or {}))
        return tree_map_only(torch.Tensor, cls, function(*plain[0], **plain[1]))


def at_offset(x):
    """With no storage, its address is not null but 64 elements past that."""
    return torch.cat([x.new_zeros(64), x.flatten()])[64:].view(x.shape)


def resized(x, size):
    x.untyped_storage().resize_(size(x.untyped_storage().nbytes()))
    return x


def spread(x):
    """Its elements are two apart, and the last one ends the storage."""
    padded = x.flatten().repeat_interleave(2)[1:].clone()
    return torch.cat([x.new_zeros(1), padded])[1::2].view(x.shape)


UNUSABLE = {
    "wrapper": (lambda x: Wrapper(x.clone()), "Wrapper"),
    "wrapper at an offset": (lambda x: Wrapper(at_offset(x)), "Wrapper"),
    "fake": (lambda x: FakeTensorMode().from_tensor(at_offset(x)), "FakeTensorMode"),
    "freed": (lambda x: resized(x.clone(), lambda _: 0), "freed"),
    "freed at an offset": (lambda x: resized(at_offset(x), lambda _: 0), "freed"),
    "freed and negated": (
        lambda x: resized(at_offset(x)._neg_view(), lambda _: 0),
        "freed",
    ),
    "a byte short": (lambda x: resized(at_offset(x), lambda n: n - 1), "bytes"),
    "strided and short": (lambda x: resized(spread(x), lambda n: n - 1), "bytes"),
}


def gradient_for(cotangent, op=lambda x: ef.ops.copy_u_sum(GRAPH, x)):
    x = X.clone().requires_grad_()
    return torch.autograd.grad(op(x), x, cotangent)[0]


def attention(seed):
    v = X[:, None]
    return ef.dot_attention(GRAPH, v, v, v, dropout=0.5, seed=seed)


def edges_of(graph):
    return np.stack(graph.edges())


# Each use is a value, and a function of it.
AS_IDS = {
    "ends": (IDS, lambda ids: edges_of(ef.Graph.from_edges(ids, ids, 3))),
    "list of rows": (
        IDS,
        lambda ids: edges_of(ef.Graph.from_edge_index([ids, ids], 3)),
    ),
    "indices": (
        IDS,
        lambda ids: edges_of(ef.Graph.from_csr([0, 1, 2, 3], ids, 3, rows="dst")),
    ),
    "in_map": (IDS, lambda ids: ef.copy_reduce("sum", GRAPH, "u", X, in_map=ids)),
    "map": (IDS, lambda ids: ef.fold("sum", GRAPH, ef.src(X, map=ids))),
    "map for NumPy": (IDS, lambda ids: ef.fold("sum", GRAPH, ef.src(X.numpy(), ids))),
    "lengths": (IDS, lambda ids: ef.ops.segment_reduce(ids, X)),
    "gather_mm": (IDS, lambda ids: ef.ops.gather_mm(X[:, :1], X[:, None], idx_b=ids)),
    "nodes": (IDS, lambda ids: ef.sample_neighbors(GRAPH, ids, [-1])[0].edge_ids),
    "asarray of ids": (IDS, lambda ids: np.array(ef.asarray(ids))),
    "scatter_sum": (IDS, lambda ids: scatter.scatter_sum(X, ids, 0)),
    "scatter_max": (IDS, lambda ids: scatter.scatter_max(X, ids, 0)[1]),
    "gather_coo": (IDS, lambda ids: scatter.gather_coo(X, ids)),
    "segment_csr": (torch.tensor([0, 1, 3]), lambda ptr: scatter.segment_csr(X, ptr)),
}
USES = AS_IDS | {
    "features": (X, lambda x: ef.ops.copy_u_sum(GRAPH, x)),
    "second operand": (X, lambda x: ef.ops.u_add_v(GRAPH, X, x)),
    "fold": (X, lambda x: ef.fold("max", GRAPH, ef.src(x) * 2)),
    "shared": (X[0], lambda w: ef.fold("sum", GRAPH, ef.src(X) * w)),
    "shared scalar": (X[0, 1].double(), lambda w: ef.fold("sum", GRAPH, ef.src(X) * w)),
    "asarray": (X, lambda x: np.array(ef.asarray(x))),
    "Array": (X, lambda x: np.array(ef.Array(x))),
    "gradient": (X, gradient_for),
    "seed": (torch.tensor(5), attention),
    "mask": (
        torch.tensor([True, False, True]),
        lambda mask: edges_of(ef.Graph.from_edges(IDS, IDS, 3, mask=mask)),
    ),
}


def as_out(out):
    return ef.copy_reduce("sum", GRAPH, "src", X, out=out)


@pytest.mark.parametrize("kind", UNUSABLE)
def test_a_tensor_without_memory_is_refused(kind):
    make, cause = UNUSABLE[kind]
    for name, (value, use) in (USES | {"out": (X, as_out)}).items():
        if "negated" in kind and name in ("mask", "out", "gradient"):
            continue  # PyTorch or the test for being writable refuses these first.
        use(value.clone())  # The second call of an op takes a shorter way.
        try:
            use(make(value))
        except TypeError as error:
            assert cause in str(error), name
        else:
            pytest.fail(name)


@pytest.mark.parametrize(
    "kind", [x for x, (_, why) in UNUSABLE.items() if why.islower()]
)
def test_scatter_refuses_freed_data(kind):
    make, cause = UNUSABLE[kind]
    for reduce in ("sum", "mean", "max", "mul"):
        with raises(TypeError, "src", cause):
            scatter.scatter(make(X), IDS, 0, reduce=reduce)
        with raises(TypeError, "out", cause):
            scatter.scatter(X, IDS, 0, make(X), reduce=reduce)


def test_scatter_leaves_wrapped_data_to_pytorch():
    result = scatter.scatter_sum(Wrapper(at_offset(X)), IDS, 0)
    assert_equal(result.inner, X[[1, 2, 0]])


class Subclass(torch.Tensor):
    pass


def functional(x):
    return torch._to_functional_tensor(at_offset(x))


@pytest.mark.parametrize(
    "make",
    [at_offset, spread, functional, lambda x: at_offset(x).as_subclass(Subclass)],
)
def test_a_tensor_whose_values_are_in_memory_is_read(make):
    for name, (value, use) in USES.items():
        assert_equal(use(make(value)), use(value), name)


def test_a_functional_tensor_shows_writes_to_its_views_and_is_read_only():
    x = functional(X)
    x[2].zero_()
    assert_equal(ef.ops.copy_u_sum(GRAPH, x), [[0, 0], [0, 0], [5, 10]])
    with raises(ValueError, "read-only"):
        as_out(x)


@pytest.mark.parametrize(
    "make",
    [
        lambda pyg, ids: pyg.Index(ids),
        lambda pyg, ids: pyg.Index(at_offset(ids)),
        lambda pyg, ids: pyg.EdgeIndex(torch.stack([ids * 0, ids]))[1],
    ],
)
def test_pygs_indices_are_ids(make):
    pyg = pytest.importorskip("torch_geometric")
    for name, (value, use) in AS_IDS.items():
        assert_equal(use(make(pyg, value)), use(value), name)


def test_empty_and_expanded_tensors_need_little_memory():
    none = ef.Graph.from_edges([], [], (0, 1))
    empty = resized(at_offset(X[:0]), lambda _: 0)
    assert_equal(ef.ops.copy_u_sum(none, empty), [[0, 0]])
    expanded = torch.ones(()).expand(3, 2)
    assert_equal(ef.ops.copy_u_sum(GRAPH, expanded), [[1, 1], [1, 1], [2, 2]])


def test_a_saved_tensor_that_is_freed_before_the_backward_pass():
    x, w = X.clone().requires_grad_(), at_offset(torch.ones(4, 2))
    loss = ef.ops.u_mul_e_sum(GRAPH, x, w).sum()
    resized(w, lambda _: 0)
    with raises(TypeError, "freed"):
        loss.backward()


DISTRIBUTED = """
import torch, torch.distributed as dist
from torch.distributed._functional_collectives import AsyncCollectiveTensor
if torch.__version__ >= "2.5":
    from torch.distributed.tensor import DeviceMesh, DTensor, Replicate
else:
    from torch.distributed._tensor import DeviceMesh, DTensor, Replicate
from torch.testing._internal.distributed.fake_pg import FakeStore
import edgefold as ef

dist.init_process_group("fake", rank=0, world_size=1, store=FakeStore())
graph, x = ef.Graph.from_edges([0, 1, 2, 2], [2, 2, 0, 1], 3), torch.arange(5.0)
sliced = DTensor.from_local(x, DeviceMesh("cpu", [0]), [Replicate()])[2:]
try:
    ef.ops.copy_u_sum(graph, sliced)
except TypeError as error:
    print(error)
print(ef.ops.copy_u_sum(graph, sliced.full_tensor()).tolist())
print(ef.ops.copy_u_sum(graph, AsyncCollectiveTensor(x[2:])).tolist())
"""


def test_distributed_tensors():
    error, *results = run_python(DISTRIBUTED).splitlines()
    assert "DTensor" in error and "full_tensor()" in error
    assert results == ["[4.0, 4.0, 5.0]"] * 2
