"""Runs a model with edgefold and without, and compares all that comes out."""

import contextlib
import copy

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from edgefold import pyg

NODES, EDGES, WIDTH = 23, 88, 20
TOLERANCES = {torch.float64: 1e-9, torch.float32: 2e-4}


@contextlib.contextmanager
def enabled(min_edges=0):
    pyg.enable(min_edges=min_edges)
    try:
        yield
    finally:
        pyg.disable()


def random_edges(sources=NODES, destinations=NODES, count=EDGES):
    """It has loops, repeated edges, and nodes that no edge enters or leaves."""
    src = torch.randint(sources - 2, (count,))
    dst = torch.randint(1, destinations - 1, (count,))
    src[:3], dst[:3] = torch.tensor([1, 2, 2]), torch.tensor([1, 3, 3])
    return torch.stack([src, dst])


def features(rows=NODES, *shape):
    return torch.randn(rows, *(shape or [WIDTH]), dtype=torch.float64)


def _fresh(x):
    is_dense = x.is_floating_point() and x.layout is torch.strided
    return x.detach().clone().requires_grad_() if is_dense else x


def _dense(x):
    return x if x.layout is torch.strided else x.to_dense()


def results(model, args, kwargs, order):
    """The outputs, the gradients up to `order`, and the buffers afterwards."""
    model = copy.deepcopy(model)
    args, kwargs = tree_map_only(torch.Tensor, _fresh, (args, kwargs))
    torch.manual_seed(1)
    outputs = [x for x in tree_leaves(model(*args, **kwargs)) if torch.is_tensor(x)]
    assert outputs
    found = outputs = [_dense(x) for x in outputs]
    inputs = [*tree_leaves((args, kwargs)), *model.parameters()]
    inputs = [x for x in inputs if torch.is_tensor(x) and x.requires_grad]
    for remaining in reversed(range(order)):
        generator = torch.Generator().manual_seed(2)
        loss = sum(
            (y * torch.randn(y.shape, generator=generator).to(y.dtype)).sin().sum()
            for y in outputs
            if y.is_floating_point()
        )
        if not (torch.is_tensor(loss) and loss.requires_grad):
            break
        gradients = torch.autograd.grad(
            loss, inputs, create_graph=remaining > 0, allow_unused=True
        )
        outputs = [
            torch.zeros_like(x) if g is None else g for g, x in zip(gradients, inputs)
        ]
        found = found + outputs
    return found + list(model.buffers())


def assert_same(actual, expected, tolerance=None):
    assert len(actual) == len(expected)
    # A gradient that should cancel to 0 has the rounding error of its terms.
    scale = max(
        float(x.detach().abs().nan_to_num(0, 0).max()) for x in expected if x.numel()
    )
    for ours, theirs in zip(actual, expected):
        assert type(ours) is type(theirs)
        relative = tolerance or TOLERANCES.get(theirs.dtype, 0)
        torch.testing.assert_close(
            ours, theirs, rtol=relative, atol=relative * scale / 10, equal_nan=True
        )


def compare(model, *args, order=1, tolerance=None, **kwargs):
    """Asserts that edgefold changes nothing, and returns the report on the model."""
    expected = results(model, args, kwargs, order)
    with enabled():
        # The second call finds the graph remembered.
        for _ in range(2):
            assert_same(results(model, args, kwargs, order), expected, tolerance)
    args, kwargs = tree_map_only(torch.Tensor, _fresh, (args, kwargs))
    return pyg.explain(copy.deepcopy(model), *args, **kwargs)


def is_fused(report):
    return len(report) > 0 and all(row.fused for row in report)
