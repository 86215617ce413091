"""An op's operands: the random arrays that every contender, and the reference, is given."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from . import _frameworks
from ._contest import Call, Form
from ._graphs import EdgeList
from ._suite import BYTES_OF_TYPE

Floats = NDArray[np.floating[Any]]

_DISTINCT_ROWS = 1 << 16
_BLOCK_ELEMENTS = 1 << 18


class Spec(NamedTuple):
    """One array of values in [-1, 1]."""

    name: str
    target: str  # what its rows are: "src", "dst", "edge" or "head"
    tail: tuple[int, ...]  # its shape after axis 0


def _signature(op: str, features: tuple[int, ...]) -> tuple[Spec, ...]:
    """Returns the specs of the operands, and then that of the result's gradient."""
    heads = features[:1]
    u, v = Spec("u", "src", features), Spec("v", "dst", features)
    at_dst = Spec("upstream", "dst", features)
    per_head = Spec("e", "edge", (*heads, 1))
    values = Spec("v", "src", features)
    return {
        "u_mul_e_sum": (u, Spec("e", "edge", ()), at_dst),
        "u_mul_e_sum_heads": (u, per_head, at_dst),
        "u_dot_v": (u, v, Spec("upstream", "edge", (1,))),
        "u_add_v": (u, v, Spec("upstream", "edge", features)),
        "edge_softmax": (per_head, per_head._replace(name="upstream")),
        "dot": (v._replace(name="q"), u._replace(name="k"), values, at_dst),
        "gat": (
            Spec("src_score", "src", heads),
            Spec("dst_score", "dst", heads),
            values,
            at_dst,
        ),
        "gatv2": (
            u._replace(name="src"),
            v._replace(name="dst"),
            Spec("weight", "head", features[1:]),
            at_dst,
        ),
    }.get(op, (u, at_dst))


class Inputs:
    """The arrays for one graph, shape and type, each made on first use."""

    def __init__(
        self,
        edges: EdgeList,
        features: tuple[int, ...],
        dtype: str = "float32",
        device: str = "cpu",
    ) -> None:
        self.edges, self.features = edges, features
        self.dtype, self.device = dtype, device
        self._arrays: dict[tuple[Spec, str | None], Any] = {}

    def shape(self, spec: Spec) -> tuple[int, ...]:
        rows = {"edge": self.edges.num_edges, "head": self.features[0]}
        return (rows.get(spec.target, self.edges.num_nodes), *spec.tail)

    def nbytes(self, spec: Spec) -> int:
        return math.prod(self.shape(spec)) * BYTES_OF_TYPE[self.dtype]

    def values(self, spec: Spec) -> Floats:
        """Returns float32 or float64 values that the inputs' type holds exactly."""
        if (spec, None) not in self._arrays:
            self._arrays[spec, None] = _random(spec, self.shape(spec), self.dtype)
        values: Floats = self._arrays[spec, None]
        return values

    def array(self, spec: Spec, framework: str) -> Any:
        if (spec, framework) not in self._arrays:
            convert = _frameworks.load(framework).convert
            array = convert(self.values(spec), self.dtype, self.device)
            self._arrays[spec, framework] = array
        return self._arrays[spec, framework]

    def forget_edge_data(self) -> None:
        """Frees the edge data, which can take gigabytes and is seldom shared by ops."""
        kept = {key: x for key, x in self._arrays.items() if key[0].target != "edge"}
        self._arrays = kept


@dataclass(frozen=True)
class Problem:
    """One op on some inputs. Its call returns the result, and then any gradients."""

    op: str
    inputs: Inputs
    backward: bool

    @property
    def operands(self) -> tuple[Spec, ...]:
        return _signature(self.op, self.inputs.features)[:-1]

    @property
    def upstream(self) -> Spec:
        return _signature(self.op, self.inputs.features)[-1]

    @property
    def outputs(self) -> dict[str, Spec]:
        gradients = {f"grad_{x.name}": x for x in self.operands if self.backward}
        return {"result": self.upstream, **gradients}

    @property
    def output_bytes(self) -> int:
        return sum(map(self.inputs.nbytes, self.outputs.values()))

    @property
    def input_bytes(self) -> int:
        specs = (*self.operands, *[self.upstream] * self.backward)
        return sum(map(self.inputs.nbytes, specs))

    @property
    def message_bytes(self) -> int:
        return self.inputs.nbytes(Spec("", "edge", self.inputs.features))

    def arrays(self, framework: str) -> tuple[tuple[Any, ...], Any]:
        """The operands, and the upstream gradient or None."""
        operands = tuple(self.inputs.array(x, framework) for x in self.operands)
        if not self.backward:
            return operands, None
        return operands, self.inputs.array(self.upstream, framework)

    def call(self, framework: str, function: Callable[..., Any], graph: Any) -> Call:
        """`function` takes `graph`, and then the operands."""
        make_call = _frameworks.load(framework).make_call
        return make_call(function, graph, *self.arrays(framework))

    def form(
        self,
        framework: str,
        function: Callable[..., Any],
        graph: Any,
        messages: float = 0,
        kernel: str | None = None,
    ) -> Form:
        """`messages` is the number of edge-sized arrays that the form holds at once."""
        needed = self.output_bytes + int(messages * self.message_bytes)
        return Form(lambda: self.call(framework, function, graph), needed, kernel)


def _random(spec: Spec, shape: tuple[int, ...], dtype: str) -> Floats:
    """Each row is a window on one short random array, as drawing gigabytes is slow."""
    rng = np.random.default_rng(zlib.crc32(repr(spec).encode()))
    rows, width = shape[0], math.prod(shape[1:])
    if spec.name == "u":
        # No column repeats a value, so `max` has one gradient under any rule for ties.
        # An even count leaves out 0, which would tie with a peer's initial value.
        pool = rng.permutation(np.linspace(-1, 1, (rows + width + 1) // 2 * 2))
        starts = rng.permutation(rows)
    else:
        pool = rng.uniform(-1, 1, _DISTINCT_ROWS + width)
        starts = rng.integers(_DISTINCT_ROWS, size=rows)
    windows = sliding_window_view(_rounded(pool, dtype), width)
    out = _frameworks.aligned_empty((rows, width), windows.dtype)
    step = max(1, _BLOCK_ELEMENTS // width)
    for row in range(0, rows, step):
        out[row : row + step] = windows[starts[row : row + step]]
    return out.reshape(shape)


def _rounded(values: Floats, dtype: str) -> Floats:
    if dtype == "bfloat16":  # the upper half of a float32
        return (values.astype("f4").view("u4") & np.uint32(0xFFFF0000)).view("f4")
    return values if dtype == "float64" else values.astype(dtype).astype("f4")
