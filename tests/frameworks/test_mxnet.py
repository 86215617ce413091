"""The MXNet plugin. Run it with ./dev test-frameworks mxnet."""

import ctypes
import time

import mxnet as mx
import numpy as np
import pytest

import edgefold as ef
import full_call
import processes
import two_layers
from edgefold.testing import Conformance
from plain_suites import ArraySuite, NumpySuite

GRAPH = ef.Graph.from_edges([0, 1, 1], [1, 1, 0], 2)
PRELUDE = """
import mxnet as mx, numpy as np, edgefold as ef
graph = ef.Graph.from_edges(range(64), range(64), 64)
def layer():
    x, w = mx.nd.ones((64, 32)), mx.nd.ones(64)
    x.attach_grad()
    with mx.autograd.record():
        return x, ef.binary_reduce("max", "mul", graph, "src", "edge", x, w)
"""


class TestNd(Conformance):
    def from_numpy(self, values):
        return mx.nd.array(values, dtype=values.dtype)

    def to_numpy(self, array):
        return array.asnumpy()

    def address(self, array):
        pointer = ctypes.c_void_p()
        array.wait_to_read()
        mx.base.check_call(
            mx.base._LIB.MXNDArrayGetData(array.handle, ctypes.byref(pointer))
        )
        return pointer.value

    def gradients(self, function, inputs, head):
        if mx.autograd.is_recording():
            return mx.autograd.grad(
                function(*inputs), [*inputs], head, create_graph=True
            )
        for x in inputs:
            x.attach_grad()
        with mx.autograd.record():
            result = function(*inputs)
        result.backward(head)
        return [x.grad for x in inputs]

    def test_the_whole_call_interface(self):
        full_call.check(self)

    # Otherwise mx.nd takes an extent of 0 to mean an unknown one.
    def test_no_features(self):
        with mx.np_shape():
            super().test_no_features()

    def test_no_edges(self):
        with mx.np_shape():
            super().test_no_edges()


class TestNp(TestNd):
    @pytest.fixture(autouse=True)
    def _numpy_semantics(self):
        mx.npx.set_np()
        yield
        mx.npx.reset_np()

    def from_numpy(self, values):
        return mx.np.array(values, dtype=values.dtype)


class TestOldestNumpy(NumpySuite):
    """No other environment has the oldest NumPy that the package allows."""


class TestArrayOnOldestNumpy(ArraySuite):
    pass


@mx.operator.register("slow_copy")
class SlowCopy(mx.operator.CustomOpProp):
    """Keeps the engine busy with an array for longer than any call of ours takes."""

    class Operator(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            time.sleep(0.2)
            self.assign(out_data[0], req[0], in_data[0])

    def create_operator(self, ctx, shapes, dtypes):
        return self.Operator()


def slow_copy(x):
    return mx.nd.Custom(x, op_type="slow_copy")


def leaf(values, grad_req="write"):
    x = mx.nd.array(values)
    x.attach_grad(grad_req)
    return x


@pytest.mark.parametrize("reducer", two_layers.REDUCERS)
def test_two_layers(reducer):
    parameters = [mx.nd.array(p, dtype="float64") for p in two_layers.PARAMETERS]
    target = mx.nd.array(two_layers.TARGET, dtype="float64")
    for parameter in parameters:
        parameter.attach_grad()
    with mx.autograd.record():
        loss = two_layers.loss(
            reducer, parameters, target, mx.nd.dot, mx.nd.relu, mx.nd.mean
        )
    loss.backward()
    two_layers.check(reducer, loss.asscalar(), [p.grad.asnumpy() for p in parameters])


def test_an_input_that_is_still_being_written():
    y = ef.copy_reduce("sum", GRAPH, "src", slow_copy(mx.nd.array([3, 5])))
    assert y.asnumpy().tolist() == [5, 8]


def test_an_out_that_is_still_being_read():
    out = mx.nd.array([1, 2])
    old = slow_copy(out)
    ef.copy_reduce("sum", GRAPH, "src", mx.nd.array([3, 5]), out=out)
    assert (old.asnumpy().tolist(), out.asnumpy().tolist()) == ([1, 2], [5, 8])


def test_an_out_that_is_still_being_written():
    out = slow_copy(mx.nd.array([1, 2]))
    ef.copy_reduce("sum", GRAPH, "src", mx.nd.array([3, 5]), out=out)
    assert out.asnumpy().tolist() == [5, 8]


def test_inputs_are_updated_while_backward_is_pending():
    x, w = leaf([3, 5]), mx.nd.array([1, 2, 4])
    with mx.autograd.record():
        y = ef.binary_reduce("sum", "mul", GRAPH, "src", "edge", x, w)
    y.backward(slow_copy(mx.nd.array([100, 1])))
    w[:] = 0
    x -= x.grad
    assert x.asnumpy().tolist() == [3 - 1, 5 - 402]


def test_gradients_are_added_if_asked_and_backward_can_be_repeated():
    x = leaf([3, 5], "add")
    with mx.autograd.record():
        y = ef.copy_reduce("sum", GRAPH, "src", x)
    for total in ([1, 101], [2, 202]):
        y.backward(mx.nd.array([100, 1]), retain_graph=True)
        assert x.grad.asnumpy().tolist() == total


def test_a_second_order_raises_even_beside_a_path_that_has_one():
    x = leaf([3, 5])
    with mx.autograd.record():
        y = ef.binary_reduce("sum", "mul", GRAPH, "src", "dst", x, x) + x.sin()
        (slope,) = mx.autograd.grad(y, [x], create_graph=True)
    with pytest.raises(mx.MXNetError, match="non-differentiable"):
        slope.backward()


def test_a_function_keeps_the_training_mode_and_passes_an_input_through():
    modes = []

    class Same(ef.Function):
        def forward(self, x):
            modes.append((mx.autograd.is_training(), mx.autograd.is_recording()))
            return x

        def backward(self, inputs, output, grad):
            return (grad,)

    x = leaf([3, 5])
    with mx.autograd.record():
        y = Same()(x) * x
    y.backward()
    assert (modes, x.grad.asnumpy().tolist()) == ([(True, False)], [6, 10])


def blocked(images):
    """The same values, in the layout that oneDNN's convolutions leave."""
    filters = mx.nd.eye(16).reshape(16, 16, 1, 1)
    return mx.nd.Convolution(
        images, filters, kernel=(1, 1), num_filter=16, no_bias=True
    )


def test_arrays_in_a_blocked_layout():
    class Blocked(ef.Function):
        def forward(self, x):
            return blocked(x)

        def backward(self, inputs, output, grad):
            return (blocked(grad),)

    values = np.arange(128.0).reshape(2, 16, 2, 2)
    degrees = np.reshape([1, 2], (2, 1, 1, 1))
    for _ in range(100):  # Freed memory is seldom reused at once.
        x = leaf(values)
        with mx.autograd.record():
            lhs, rhs = blocked(x), Blocked()(x)
            y = blocked(ef.binary_reduce("sum", "mul", GRAPH, "v", "v", lhs, rhs))
        y.backward(blocked(mx.nd.array(values)))
        np.testing.assert_array_equal(y.asnumpy(), degrees * values**2)
        np.testing.assert_array_equal(x.grad.asnumpy(), 2 * degrees * values**2)
    with pytest.raises(ValueError, match="out must be writable"):
        ef.copy_reduce("sum", GRAPH, "src", x, out=blocked(x))


def test_an_error_in_backward_is_raised_when_the_gradient_is_read(capfd):
    class Faulty(ef.Function):
        def forward(self, x):
            return x + 1

        def backward(self, inputs, output, grad):
            return grad

    x = leaf([3, 5])
    with mx.autograd.record():
        y = Faulty()(x)
    y.backward()
    with pytest.raises(mx.MXNetError):
        x.grad.asnumpy()
    assert "Faulty.backward must return a tuple" in capfd.readouterr().out


def test_a_recorded_result_is_not_copied(monkeypatch):
    addresses, adopt = [], mx.nd.from_dlpack

    def spy(capsule):
        addresses.append(TestNd().address(array := adopt(capsule)))
        return array

    monkeypatch.setattr(mx.nd, "from_dlpack", spy)
    with mx.autograd.record():
        y = ef.copy_reduce("sum", GRAPH, "src", leaf([[3, 4], [5, 6]]))
    assert addresses == [TestNd().address(y)]


def test_a_slice_is_read_and_written_in_place():
    x = mx.nd.arange(6)
    ef.copy_reduce("sum", GRAPH, "src", x[1:3], out=x[4:6])
    assert x.asnumpy().tolist() == [0, 1, 2, 3, 2, 3]


def test_a_sparse_array():
    with pytest.raises(TypeError, match="data must be a dense array, but is csr"):
        ef.copy_reduce("sum", GRAPH, "src", mx.nd.ones((2, 2)).tostype("csr"))


def test_a_gpu_array(monkeypatch):
    x = mx.nd.ones(2)
    monkeypatch.setattr(mx.nd.NDArray, "ctx", mx.gpu(1))  # A stand-in.
    with pytest.raises(
        ValueError, match=r"data must be on the cpu, but is on gpu\(1\)"
    ):
        ef.copy_reduce("sum", GRAPH, "src", x)


def test_flat_memory_over_10000_calls():
    step = """
def step(i):
    x, y = layer()
    if i % 2:
        y.backward()
    mx.nd.waitall()
"""
    # One array lost on each call would be 80 MB.
    assert processes.growth(PRELUDE + step) < 8e6


def test_exit_with_views_alive_and_work_pending():
    source = """
x, y = layer()
views = ef.asarray(x), ef.asarray(y), y[1:], graph.edges(like=x)
print(np.asarray(views[1]).sum())
recorded = layer()
with mx.autograd.record():
    for _ in range(100):
        y = ef.copy_reduce("sum", graph, "src", y)
y.backward(retain_graph=True)
"""
    assert processes.run(PRELUDE + source) == "2048.0\n"
