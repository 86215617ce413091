"""One kernel call with its inputs, and its comparison with the references."""

import itertools
import math

import numpy as np
import torch

import edgefold as ef
import reference
import torch_reference
from support import (
    TARGETS,
    assert_close,
    random_features,
    to_numpy,
    to_torch,
)

# One of each kind of loop, as (reducer, op, targets).
KERNELS = (
    ("sum", "copy", ("src",)),
    ("mean", "copy", ("edge",)),
    ("max", "copy", ("src",)),
    ("min", "copy", ("edge",)),
    ("prod", "copy", ("edge",)),
    ("none", "copy", ("dst",)),
    ("sum", "mul", ("src", "edge")),
    ("sum", "sub", ("dst", "src")),
    ("mean", "div", ("edge", "src")),
    ("max", "mul", ("src", "edge")),
    ("min", "add", ("edge", "dst")),
    ("prod", "div", ("src", "edge")),
    ("none", "add", ("src", "dst")),
    ("none", "dot", ("src", "dst")),
    ("sum", "dot", ("src", "edge")),
    ("max", "dot", ("dst", "src")),
)


def kernel_name(kernel):
    reducer, op, targets = kernel
    return "-".join([reducer, op, *targets])


def target_choices(op):
    return list(itertools.product(TARGETS, repeat=1 if op == "copy" else 2))


class Problem:
    """A call of `binary_reduce`, or of `copy_reduce` where `op` is "copy".

    `shapes`, `dtypes` and `maps` have an entry per operand; `shapes` leaves out axis
    0. Tests may replace `operands` and `upstream`, the gradient of the output.
    """

    def __init__(
        self,
        edges,
        reducer,
        op,
        targets,
        shapes=((3,), (3,)),
        dtypes=("float64", "float64"),
        maps=(None, None),
        out_map=None,
        out_size=None,
    ):
        self.graph, self.reducer, self.op = edges.graph, reducer, op
        self.targets, self.maps = targets, maps[: len(targets)]
        self.out_map, self.out_size = out_map, out_size
        self.wiring = reference.wire(edges, reducer, targets, maps, out_map, out_size)

        rng = np.random.default_rng(0)
        self.operands = []
        for target, shape, dtype, rows in zip(targets, shapes, dtypes, maps):
            # A mapped operand ends in a row that nothing reads.
            count = edges.count(target) if rows is None else int(max(rows)) + 2
            self.operands.append(random_features(rng, (count, *shape), dtype))

        self.dtype = _promoted({x.dtype.name for x in self.operands})
        nothing = [rows[:0] for rows in self.wiring.reads]
        message = reference.messages(op, nothing, self.operands).shape[1:]
        self.shape = (self.wiring.out_size, *message)
        self.upstream = random_features(rng, self.shape, self.dtype)

        indices = [*self.wiring.reads, self.wiring.writes]
        degree = max(np.bincount(rows).max(initial=1) for rows in indices)
        self.terms = degree + max(math.prod(shape) for shape in shapes)

    def __repr__(self):
        operands = [(t, x.shape, x.dtype) for t, x in zip(self.targets, self.operands)]
        maps = [rows is not None for rows in (*self.maps, self.out_map)]
        return f"{self.reducer} of {self.op} of {operands}, maps {maps}"

    def _call(self, operands):
        rest = (self.graph, *self.targets, *operands, self.out_size, *self.maps)
        if self.op == "copy":
            return ef.copy_reduce, self.reducer, *rest, self.out_map
        return ef.binary_reduce, self.reducer, self.op, *rest, self.out_map

    def __call__(self, *operands, **keywords):
        function, *args = self._call(operands or self.operands)
        return function(*args, **keywords)

    def dense(self, *tensors):
        return torch_reference.evaluate(self.reducer, self.op, self.wiring, tensors)

    def tensors(self):
        return tuple(to_torch(x, requires_grad=True) for x in self.operands)

    def vjp(self):
        return ef.vjp(*self._call(self.operands))

    def results(self, framework="numpy"):
        """The output, then the gradient of each operand."""
        if framework == "numpy":
            out, pullback = self.vjp()
            return [out, *pullback(self.upstream)]
        tensors = self.tensors()
        out = self(*tensors)
        return [out, *torch.autograd.grad(out, tensors, to_torch(self.upstream))]

    def expected(self):
        return reference.evaluate(self.reducer, self.op, self.wiring, self.operands)

    def expected_gradients(self):
        tensors = [to_torch(x.astype(np.float64), True) for x in self.operands]
        upstream = to_torch(self.upstream.astype(np.float64))
        return torch.autograd.grad(self.dense(*tensors), tensors, upstream)

    def check_output(self, out):
        assert to_numpy(out).dtype.name == self.dtype, self
        assert_close(out, self.expected(), self.terms, self)

    def check_gradients(self, gradients):
        assert len(gradients) == len(self.operands), self
        wanted = self.expected_gradients()
        for i, (gradient, x) in enumerate(zip(gradients, self.operands)):
            note = f"gradient {i} of {self}"
            assert to_numpy(gradient).dtype.name == x.dtype.name, note
            assert_close(gradient, wanted[i], self.terms, note, roundings=4)

    def check(self, framework="numpy"):
        """Checks the output, with and without a gradient recorded, and the gradients."""
        native = {"numpy": np.ndarray, "torch": torch.Tensor}[framework]
        plain = self() if framework == "numpy" else self(*map(to_torch, self.operands))
        out, *gradients = self.results(framework)
        assert all(type(x) is native for x in (plain, out, *gradients)), self
        self.check_output(plain)
        assert to_numpy(out).tobytes() == to_numpy(plain).tobytes(), self
        assert (out.shape, out.dtype) == (plain.shape, plain.dtype), self
        self.check_gradients(gradients)

    def tamed(self):
        """Moves a long product's factors toward 1 and -1, to keep it in range."""
        if self.reducer == "prod":
            self.operands = [
                (np.sign(x) + (x - np.sign(x)) / 64).astype(x.dtype)
                for x in self.operands
            ]
        return self


def _promoted(names):
    if len(names) == 1:
        return names.pop()
    return "float64" if "float64" in names else "float32"
