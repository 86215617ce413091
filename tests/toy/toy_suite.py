"""What the plugin's author writes to test it. Needs the toy to be installed."""

import toygrad

from edgefold.testing import Conformance


class TestToy(Conformance):
    def from_numpy(self, values):
        return toygrad.Tensor(values)

    def to_numpy(self, array):
        return array.data

    def address(self, array):
        return array.data.ctypes.data

    def gradients(self, function, inputs, head):
        return toygrad.grad(function, inputs, head)
