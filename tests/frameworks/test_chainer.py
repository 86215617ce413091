"""The Chainer plugin. Run it with ./dev test-frameworks chainer."""

import chainer
import chainer.functions as F
import numpy as np
import pytest
from chainer import Variable

import edgefold as ef
import full_call
import processes
import two_layers
from edgefold.testing import Conformance

GRAPH = ef.Graph.from_edges([0, 1, 1], [1, 1, 0], 2)
PRELUDE = """
import sys, chainer, numpy as np, edgefold as ef
graph = ef.Graph.from_edges(range(64), range(64), 64)
def layer():
    x, w = chainer.Variable(np.ones((64, 16))), chainer.Variable(np.ones(64))
    return x, ef.binary_reduce("max", "mul", graph, "src", "edge", x, w)
"""


class TestChainer(Conformance):
    second_order = True

    def from_numpy(self, values):
        return Variable(values, requires_grad=False)

    def to_numpy(self, array):
        return array.array

    def address(self, array):
        return array.array.ctypes.data

    def gradients(self, function, inputs, head):
        inputs = [x if x.requires_grad else Variable(x.array) for x in inputs]
        result = function(*inputs)
        return chainer.grad([result], inputs, [head], enable_double_backprop=True)

    def test_the_whole_call_interface(self):
        full_call.check(self)

    def test_integers_that_claim_to_need_a_gradient(self):
        count, x = Variable(np.array([2])), Variable(np.array([1.0]))
        call = full_call.Split(x)
        F.sum(call.backend.apply(call, [count, x])[1]).backward()
        assert (count.grad, x.grad.tolist()) == (None, [2])


@pytest.mark.parametrize("reducer", two_layers.REDUCERS)
def test_two_layers(reducer):
    parameters = [chainer.Parameter(p) for p in two_layers.PARAMETERS]
    target = two_layers.TARGET
    loss = two_layers.loss(reducer, parameters, target, F.matmul, F.relu, F.mean)
    loss.backward()
    two_layers.check(reducer, loss.array, [p.grad for p in parameters])


def test_backward_takes_the_head_gradient_and_accumulates():
    x = Variable(np.array([3.0, 5.0]))
    y = ef.copy_reduce("sum", GRAPH, "src", x)
    for total in ([1, 101], [2, 202]):
        y.grad = np.array([100.0, 1.0])
        with chainer.using_config("debug", True):
            y.backward()
        assert x.grad.tolist() == total


def test_no_backprop_mode_records_nothing_and_allows_out():
    x, out = Variable(np.array([3.0, 5.0])), Variable(np.zeros(2))
    with chainer.no_backprop_mode():
        assert ef.copy_reduce("sum", GRAPH, "src", x).creator is None
        ef.copy_reduce("sum", GRAPH, "src", x, out=out)
    assert out.array.tolist() == [5, 8]


def test_a_result_is_writable():
    y = ef.copy_reduce("sum", GRAPH, "src", Variable(np.array([3.0, 5.0])))
    y.array += 1
    assert y.array.tolist() == [6, 9]


@pytest.mark.parametrize("values", [np.broadcast_to(0.0, 2), np.zeros(2, ">f8")])
def test_an_out_that_cannot_be_written(values):
    x = Variable(np.ones(2))
    with chainer.no_backprop_mode(), pytest.raises(ValueError, match="out must be"):
        ef.copy_reduce("sum", GRAPH, "src", x, out=Variable(values))


def test_an_uninitialised_parameter():
    with pytest.raises(ValueError, match="data .* uninitialised"):
        ef.copy_reduce("sum", GRAPH, "src", chainer.Parameter())


def test_a_gpu_array():
    x = Variable(np.ones(2))
    x._data[0] = type("ndarray", (), {"__module__": "cupy"})()  # A stand-in.
    with pytest.raises(ValueError, match="data must be on the cpu.*cupy"):
        ef.copy_reduce("sum", GRAPH, "src", x)
    with pytest.raises(ValueError, match="like must be on the cpu"):
        GRAPH.edges(like=x)


def test_flat_memory_over_10000_calls():
    step = """
import gc
gc.disable()
def step(i):
    x, y = layer()
    if i % 2:
        chainer.functions.sum(y).backward()
"""
    # One array lost on each call would be 80 MB.
    assert processes.growth(PRELUDE + step) < 2e6


def test_exit_with_views_alive():
    source = """
x, y = layer()
(slope,) = chainer.grad([chainer.functions.sum(y * y)], [x], enable_double_backprop=True)
views = ef.asarray(x), ef.asarray(y), y.array[1:], graph.edges(like=x)
del y
print(views[2].sum(), "cupy" in sys.modules)
"""
    assert processes.run(PRELUDE + source) == "1008.0 False\n"
