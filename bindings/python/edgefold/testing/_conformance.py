"""The tests themselves."""

import gc
import itertools
import mmap
from pathlib import Path
from typing import Any

import numpy as np

from .. import Function, Graph, asarray, copy_reduce, dot_attention, ops
from .._base.registry import backend_of
from . import _reference
from ._harness import Harness, address_of, assert_same, raises
from ._reference import DST, REDUCERS, ROWS, SRC, Kernel, features


class _SquareTimes(Function):
    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        x, y = inputs
        return x * x * y

    def backward(self, inputs: Any, output: Any, grad: Any) -> Any:
        x, y = inputs
        return (x + x) * y * grad, output / y * grad


class _ScaledGradient(Function):
    """Passes x through. No autograd would find this `backward` on its own."""

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return inputs[1]

    def backward(self, inputs: Any, output: Any, grad: Any) -> Any:
        return None, inputs[0] * grad


class Conformance(Harness):
    """Subclass it under a name that starts with Test, and run that with pytest.

    Define `from_numpy`, `to_numpy`, `address` and, with an autograd, `gradients`. Set
    `device`, `dtypes`, `index_dtype`, `second_order` and `mutable` where the defaults
    are wrong.
    """

    def test_reducers(self) -> None:
        for reducer in REDUCERS:
            self._check_kernel(self._kernel(reducer, "copy", "src"))
            self._check_kernel(self._kernel(reducer, "mul", "src", "edge"))

    def test_ops(self) -> None:
        for op in ("add", "sub", "div", "dot"):
            self._check_kernel(self._kernel("sum", op, "dst", "src"))
            self._check_kernel(self._kernel("max", op, "edge", "dst"))

    def test_broadcasting(self) -> None:
        kernel = self._kernel("mean", "mul", "src", "edge")
        values = [features((ROWS["src"], 2, 1)), features((ROWS["edge"], 1, 3))]
        self._check(kernel, values, kernel.reference)
        values = [features((ROWS["src"], 2)), features((ROWS["edge"],))]
        self._check(kernel, values, lambda x, w: kernel.reference(x, w[:, None]))

    def test_types_and_promotion(self) -> None:
        kernel = self._kernel("max", "mul", "src", "edge")
        for pair in itertools.product(self.dtypes, repeat=2):
            self._check(kernel, kernel.operands(*pair), kernel.reference)

    def test_an_input_that_needs_no_gradient(self) -> None:
        kernel = self._kernel("max", "mul", "src", "edge")
        x, w = kernel.operands()
        fixed_x, fixed_w = self._arrays([x, w])
        self._check(lambda w: kernel(fixed_x, w), [w], lambda w: kernel.reference(x, w))
        self._check(lambda x: kernel(x, fixed_w), [x], lambda x: kernel.reference(x, w))

    def test_an_input_that_is_used_twice(self) -> None:
        inner, outer = (
            self._kernel("none", "mul", "src", "src"),
            self._kernel("max", "add", "src", "edge"),
        )
        self._check(
            lambda x: outer(x, inner(x, x)),
            inner.operands()[:1],
            lambda x: outer.reference(x, inner.reference(x, x)),
        )

    def test_arrays_are_exported_without_a_copy(self) -> None:
        for dtype in self.dtypes:
            array = self.from_numpy(features((5, 16), dtype))
            view = asarray(array)
            assert_same(view.device, self.device, f"device of {dtype}")
            assert_same(address_of(view), self.address(array), f"address of {dtype}")

    def test_results_are_adopted_without_a_copy(self) -> None:
        for dtype in self.dtypes:
            values = features((ROWS["src"], 16), dtype)
            like = self.from_numpy(values)
            result = self._kernel("sum", "copy", "src")(asarray(values).to(self.device))
            address = address_of(result)
            adopted = backend_of(like, "like").adopt(result, like)
            assert_same(self.address(adopted), address, f"address of {dtype}")

    def test_strided_arrays(self) -> None:
        kernel = self._kernel("sum", "mul", "src", "edge")
        x, w = kernel.operands(width=6)
        values = [np.asfortranarray(x[:, :3]), w[:, ::2]]
        head = np.lib.stride_tricks.as_strided(features((1,)), (ROWS["dst"], 3), (0, 0))
        self._check(kernel, values, kernel.reference, head)

    def test_no_features(self) -> None:
        for reducer in REDUCERS:
            kernel = self._kernel(reducer, "mul", "src", "edge")
            self._check(kernel, kernel.operands(width=0), kernel.reference)

    def test_no_edges(self) -> None:
        for sources, destinations in [(2, 3), (0, 3), (2, 0)]:
            graph = Graph.from_edges([], [], (sources, destinations)).to(self.device)
            self._check(
                lambda x, graph=graph: copy_reduce("max", graph, "src", x),
                [features((sources, 2))],
                lambda x, rows=destinations: np.zeros((rows, 2), x.dtype),
            )

    def test_indices(self) -> None:
        like = self.from_numpy(features((1,)))
        for dtype in ("int32", self.index_dtype):
            src, dst = self._arrays([np.array(ids, dtype) for ids in (SRC, DST)])
            graph = Graph.from_edges(src, dst, (ROWS["src"], ROWS["dst"]))
            assert_same(graph.device, self.device, "the graph's device")
            arrays = [*graph.edges(like), graph.in_degrees(like)]
            for array, ids in zip(arrays, [SRC, DST, [3, 2, 0, 2]], strict=True):
                values = self.to_numpy(array)
                assert_same(type(array), type(like), "indices")
                assert_same(values.dtype.name, self.index_dtype, "indices")
                assert_same(values.tolist(), ids, "indices")

    def test_maps(self) -> None:
        kernel = self._kernel("sum", "mul", "src", "edge")
        kinds = np.array([0, 1, 1, 0, 1, 0, 0], "int32")
        rhs_map, out_map = self._arrays([kinds, np.array([1, -1, 0, 1], "int32")])

        def reference(x: Any, w: Any) -> Any:
            rows = kernel.reference(x, w[kinds])
            return np.stack([rows[2], rows[0] + rows[3]])

        self._check(
            lambda x, w: kernel(x, w, out_size=2, rhs_map=rhs_map, out_map=out_map),
            [features((ROWS["src"], 3)), features((2, 3))],
            reference,
        )

    def test_out(self) -> None:
        kernel = self._kernel("max", "copy", "src")
        (values,) = kernel.operands()
        x, out = self._arrays([values, features((ROWS["dst"], 3))])
        if not self.mutable:
            with raises(ValueError, "out"):
                kernel(x, out=out)
            return
        address = self.address(out)
        assert_same(kernel(x, out=out) is out, True, "out is returned")
        assert_same(self.address(out), address, "address of out")
        self._assert_close(out, kernel.reference(values), "float32", "out")

    def test_a_refused_out_is_untouched(self) -> None:
        kernel, before = self._kernel("sum", "copy", "dst"), features((ROWS["dst"], 3))
        x, out, head = self._arrays([before + 1, before.copy(), before + 2])
        with raises(ValueError, "out"):
            kernel(out, out=out)
        with raises(ValueError, "out"):
            kernel(self.from_numpy(features((ROWS["dst"], 2))), out=out)
        with raises(ValueError, "out"):
            self.gradients(lambda x: kernel(x, out=out), [x], head)
        self._assert_close(out, before, "float32", "out")

    def test_errors(self) -> None:
        kernel = self._kernel("sum", "copy", "src")
        short, head = self._arrays([features((2, 3)), features((ROWS["dst"], 3))])
        with raises(ValueError, "data", "5", "2"):
            kernel(short)
        with raises(ValueError, "data", "5", "2"):
            self.gradients(kernel, [short], head)
        with raises(TypeError, "data", "int32"):
            kernel(self.from_numpy(np.ones((ROWS["src"], 3), "int32")))
        with raises(TypeError, "in_map", "float32"):
            kernel(short, in_map=self.from_numpy(np.ones(ROWS["src"], "float32")))

    def test_mixed_frameworks(self) -> None:
        kernel = self._kernel("sum", "mul", "src", "edge")
        x, w = kernel.operands()
        x = self.from_numpy(x)
        with raises(TypeError, "lhs", "rhs", backend_of(x, "x").name):
            kernel(x, asarray(w) if isinstance(x, np.ndarray) else w)

    def test_function(self) -> None:
        kernel, function = self._kernel("max", "copy", "src"), _SquareTimes()
        values = [features((ROWS["src"], 3)), features((ROWS["dst"], 3))]
        self._check(
            lambda x, y: function(kernel(x), y),
            values,
            lambda x, y: kernel.reference(x) ** 2 * y,
        )

    def test_function_has_its_own_backward(self) -> None:
        scale, x, head = (features((4, 3), seed=seed) for seed in range(3))
        inputs = self._arrays([scale, x])
        none, gradient = self.gradients(
            _ScaledGradient(), inputs, self.from_numpy(head)
        )
        self._assert_close(gradient, scale * head, "float32", "gradient")
        if none is not None:
            self._assert_close(none, np.zeros((4, 3)), "float32", "gradient of None")

    def test_softmax_and_segments(self) -> None:
        graph, logits = _reference.graph(self.device), features((ROWS["edge"], 2))
        lengths = self.from_numpy(np.array([4, 0, 3], "int32"))
        self._check(
            lambda x: ops.segment_reduce(lengths, ops.edge_softmax(graph, x)),
            [logits],
            lambda x: np.stack(
                [y.sum(0) for y in np.split(_reference.softmax(x), [4, 4])]
            ),
        )

    def test_attention(self) -> None:
        shapes = [(ROWS[target], 2, 3) for target in ("dst", "src", "src")]
        values = [features(shape, seed=i) for i, shape in enumerate(shapes)]
        graph = _reference.graph(self.device)

        def attend(*inputs: Any, **options: Any) -> Any:
            return dot_attention(graph, *inputs, **options)

        self._check(attend, values, _reference.dot_attention)
        self._check_second_order(attend, values, _reference.dot_attention)
        dropped = attend(*self._arrays(values), dropout=0.5, seed=2**40)
        expected = dot_attention(
            _reference.graph("cpu"), *values, dropout=0.5, seed=2**40
        )
        self._assert_close(dropped, expected, "float32", "dropout")

    def test_second_order(self) -> None:
        kernels = [self._kernel(reducer, "mul", "src", "edge") for reducer in REDUCERS]
        for kernel in kernels:
            self._check_second_order(kernel, kernel.operands(), kernel.reference)
        values = [features((2, 3), seed=seed) for seed in range(2)]
        self._check_second_order(_SquareTimes(), values, lambda x, y: x * x * y)

    def test_flat_memory(self) -> None:
        graph = Graph.from_edges(range(256), range(256), 256).to(self.device)
        values = features((256, 256))

        def step() -> None:
            x, head = self._arrays([values.copy(), values.copy()])
            self.to_numpy(copy_reduce("max", graph, "src", x))
            gradients = self.gradients(
                lambda x: copy_reduce("max", graph, "src", x), [x], head
            )
            self.to_numpy(gradients[0])

        def resident_after(steps: int) -> int:
            for _ in range(steps):
                step()
            return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

        was_enabled = gc.isenabled()
        gc.disable()  # An array that only the cycle collector frees counts as a leak.
        try:
            start = resident_after(30)
            lost = (resident_after(300) - start) / 300 / values.nbytes
        finally:
            if was_enabled:
                gc.enable()
        assert_same(lost < 0.5, True, f"{lost:.2f} arrays lost in each step is flat")

    def _check_kernel(self, kernel: Kernel) -> None:
        self._check(kernel, kernel.operands(), kernel.reference)

    def _check_second_order(self, function: Any, values: Any, reference: Any) -> None:
        def slope(*inputs: Any) -> Any:
            """The first input's gradient of half the result's square."""
            return self.gradients(function, inputs, function(*inputs))[0]

        def second() -> Any:
            gradients = self.gradients(
                slope, self._arrays(values), self.from_numpy(head)
            )
            self.to_numpy(gradients[0])  # An asynchronous framework raises only now.
            return gradients

        head = features(values[0].shape, seed=9)
        if not self.second_order:
            with raises(Exception):
                second()
            return
        expected = _reference.hessian_products(
            lambda *x: (reference(*x) ** 2).sum() / 2, values, head
        )
        for gradient, product in zip(second(), expected, strict=True):
            self._assert_close(
                gradient, product, "float32", f"second order of {function}"
            )
