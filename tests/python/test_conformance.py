"""The conformance suite, and the model that all frameworks share, on the usual plugins."""

import numpy as np
import pytest
import torch

import edgefold as ef
import support
import two_layers
from edgefold.testing import Conformance
from plain_suites import ArraySuite, NumpySuite


class TestNumpy(NumpySuite):
    dtypes = support.DTYPES


class TestArray(ArraySuite):
    dtypes = support.DTYPES


class TestTorch(Conformance):
    dtypes = support.DTYPES
    second_order = True

    def from_numpy(self, values):
        if values.dtype.name == "bfloat16":
            return support.to_torch(values)
        return torch.from_numpy(values)

    def to_numpy(self, array):
        return support.to_numpy(array)

    def address(self, array):
        return array.data_ptr()

    def gradients(self, function, inputs, head):
        inputs = [x if x.requires_grad else x.detach().requires_grad_() for x in inputs]
        return torch.autograd.grad(
            function(*inputs), inputs, head, create_graph=True, allow_unused=True
        )


@pytest.mark.parametrize("reducer", two_layers.REDUCERS)
def test_two_layers_in_numpy(reducer):
    x, w, first, second = two_layers.PARAMETERS
    graph = two_layers.GRAPH
    summed, pull_first = ef.vjp(
        ef.binary_reduce, "sum", "mul", graph, "src", "edge", x @ first, w
    )
    hidden = np.maximum(summed, 0)
    out, pull_second = ef.vjp(ef.copy_reduce, reducer, graph, "src", hidden @ second)
    error = out - two_layers.TARGET

    (upper,) = pull_second(2 * error / error.size)
    lower, dw = pull_first(upper @ second.T * (summed > 0))
    gradients = [lower @ first.T, dw, x.T @ lower, hidden.T @ upper]
    two_layers.check(reducer, (error**2).mean(), gradients)


@pytest.mark.parametrize("reducer", two_layers.REDUCERS)
def test_two_layers_in_torch(reducer):
    parameters = [torch.tensor(p, requires_grad=True) for p in two_layers.PARAMETERS]
    target = torch.tensor(two_layers.TARGET)
    loss = two_layers.loss(
        reducer, parameters, target, torch.matmul, torch.relu, torch.mean
    )
    loss.backward()
    two_layers.check(reducer, loss.item(), [p.grad.numpy() for p in parameters])
