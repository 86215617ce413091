"""The names by which programs call ops: collecting, rewriting and running them."""

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from edgefold import _core
from edgefold._calls.kernel_call import KernelCall
from edgefold._plugins.torch.backend import backend


class Calls(TorchDispatchMode):
    """Records the arguments of each call of the operator."""

    def __init__(self):
        super().__init__()
        self.by_name = {}

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function is torch.ops.edgefold.call.default:
            self.by_name[args[0]] = args[1:]
        if function is torch.ops.aten.alias.default and not torch.is_tensor(args[0]):
            return torch.tensor(args[0])  # PyTorch 2.3 does this to a number in jvp.
        return function(*args, **kwargs or {})


def op_of(name):
    return name.split(" ", 2)[2].rpartition(" #")[0]


def foreign(op, version=1):
    """A sound name from another release, which this process therefore has to parse."""
    text, checksum = f"edgefold/{version} other {op}", 0xCBF29CE484222325
    for byte in text.encode():
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return f"{text} #{checksum:x}"


def run(name, sizes, inputs, *outputs):
    return torch.ops.edgefold.call(name, sizes, [x.detach() for x in inputs], *outputs)


def exercise(function, graph):
    """Runs a Function, and its derivatives, on arrays that fit it."""

    def draw(spec):
        rows = [] if spec.axis is None else [graph._sizes[spec.axis]]
        shape = [3, *spec.features] if spec.table >= 0 else [*rows, *spec.features]
        values = torch.from_numpy(np.arange(np.prod(shape, dtype=int)) % 3)
        array = values.reshape(shape).to(getattr(torch, spec.dtype))
        return array.requires_grad_(array.is_floating_point())

    inputs = [*map(draw, function.inputs)]
    results = backend.apply(KernelCall(backend, function, graph), inputs)
    if results := [y for y in results if y.requires_grad]:
        torch.autograd.backward(results, [*map(torch.ones_like, results)])


parse = _core.Function.named
