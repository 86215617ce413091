"""`ef.ops` under torch.func and torch.compile."""

import functools

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

import edgefold as ef
from edgefold import ops
from op_cases import CASES, FEW, assert_same, evaluate, upstream
from support import raises


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch._dynamo.reset()


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, fullgraph=True, backend=backend, **options)


def with_ids(case, convert):
    return tuple(convert(x) if isinstance(x, np.ndarray) else x for x in case.structure)


@pytest.mark.parametrize("name", FEW)
def test_vmap_of_grad(name):
    """The ids are arguments, which the transform wraps."""
    case = CASES[name]
    operands = case.operands(case.shapes[-1])
    samples = [[scale * x for x in operands] for scale in (1.0, -2.0)]
    expected = [np.stack(x) for x in zip(*map(case.expected, samples))]
    weights = torch.tensor(upstream(expected[0].shape[1:]))

    def loss(tensors, structure):
        out = case.call(ops, structure, *tensors)
        return (out * weights).sum(), out

    mapped = torch.func.vmap(torch.func.grad(loss, has_aux=True), (0, None))
    stacked = [torch.tensor(np.stack(x)) for x in zip(*samples)]
    gradients, out = mapped(stacked, with_ids(case, torch.tensor))
    assert_same([x.numpy() for x in (out, *gradients)], expected)


def test_a_graph_and_a_map_made_inside_a_transform():
    def loss(x, src):
        graph = ef.Graph.from_edges(src, src * 0, 2)
        return ef.copy_reduce("sum", graph, "src", x, in_map=torch.tensor([1, 0]))[0]

    for transform in (torch.func.grad, torch.func.jacfwd):
        assert transform(loss)(torch.ones(2), torch.tensor([0, 0, 1])).tolist() == [
            1,
            2,
        ]


def test_vmap_refuses_to_map_over_lengths():
    with raises(NotImplementedError, "vmap", "lengths", "in_dims=None"):
        torch.vmap(ops.segment_reduce)(torch.tensor([[2], [2]]), torch.ones(2, 2))


@pytest.mark.parametrize(
    ("name", "convert"),
    [(name, torch.tensor) for name in FEW]
    + [
        (name, convert)
        for name in ("edge_softmax-dst-eids", "segment_reduce-mean")
        for convert in (np.array, np.ndarray.tolist)
    ],
)
def test_compile(name, convert):
    case = CASES[name]
    operands = case.operands(case.shapes[-1])
    function = functools.partial(compiled(case.call), ops, with_ids(case, convert))
    assert_same(evaluate(function, operands), case.expected(operands))


def test_a_list_of_lengths_that_changes():
    function = compiled(lambda seglen, x: ops.segment_reduce(seglen, x))
    for seglen in ([2, 5], [4, 3], [5, 2]):
        assert function(seglen, torch.ones(7)).tolist() == seglen


def test_new_segments_do_not_recompile():
    def pool(seglen, x):
        return ops.segment_reduce(seglen, ops.segment_softmax(seglen, x) * x)

    counter = CompileCounterWithBackend("aot_eager")
    function = compiled(pool, counter, dynamic=True)
    for i in range(5):
        seglen = torch.tensor([7 + i, 0, 2] + [1] * i)
        x = torch.linspace(-1, 1, int(seglen.sum()))
        assert_close(function(seglen, x), pool(seglen, x), rtol=0, atol=0)
    assert counter.frame_count == 1
    with raises(ValueError, "seglen", "add up", len(x)):
        function(seglen + 1, x)
