"""The combinations of op, reducer, targets and shapes that the sweep times."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, product
from typing import NamedTuple

import numpy as np

OPS = ("copy", "add", "sub", "mul", "div", "dot")
REDUCERS = ("sum", "mean", "max", "min", "prod", "none")
# Sub runs on the loops of add, and min on those of max.
DISTINCT_OPS = tuple(op for op in OPS if op != "sub")
DISTINCT_REDUCERS = tuple(reducer for reducer in REDUCERS if reducer != "min")
WIDTHS = (1, 2, 3, 4, 8, 16, 33, 64)

Features = tuple[int, ...]
_BROADCASTS: tuple[tuple[Features, Features], ...] = (
    ((4,), (1,)),
    ((16,), (1,)),
    ((64,), (1,)),
    ((1,), (16,)),
    ((4, 4), (4, 1)),
    ((16, 3), (16, 1)),
    ((16, 3), (1, 3)),
    ((4, 1), (1, 8)),
)


class Corner(NamedTuple):
    op: str
    reducer: str
    targets: str  # a letter of u, v and e for each operand
    features: tuple[Features, ...]

    @property
    def message(self) -> Features:
        """The message's shape, before a dot product sums its last axis."""
        return np.broadcast_shapes(*self.features)

    def labels(self) -> dict[str, str | int]:
        words = [self.targets[0], self.op, self.targets[-1]]
        words = words[1:] if self.op == "copy" else words
        shapes = ("x".join(map(str, shape)) or "1" for shape in self.features)
        return {
            "op": "_".join(words + [self.reducer] * (self.reducer != "none")),
            "width": math.prod(self.message),
            "operands": ",".join(shapes),
        }


def corners(
    ops: Sequence[str], reducers: Sequence[str], widths: Sequence[int], every: bool
) -> Iterator[Corner]:
    """Unless `every` is set, messages of over one element take the targets in turn."""
    # Scalars are 1-D arrays, for which PyTorch has its fastest loops.
    plain = [() if width == 1 else (width,) for width in widths]
    broadcasts = [
        pair
        for pair in _BROADCASTS
        if math.prod(np.broadcast_shapes(*pair)) <= max(widths)
    ]
    turns = cycle(range(6))
    for op, reducer in product(ops, reducers):
        shapes: list[tuple[Features, ...]] = [(x, x) for x in plain] + [*broadcasts]
        targets = ["ue", "uv", "ev"]
        if op == "copy":
            shapes, targets = (
                [(x,) for x in plain],
                ["u", "v" if reducer == "none" else "e"],
            )
        elif op == "dot":
            shapes = [(x, y) for x, y in shapes if x and x[-1] == y[-1]]
        for features in shapes:
            is_all = every or not any(features)
            for chosen in targets if is_all else [targets[next(turns) % len(targets)]]:
                yield Corner(op, reducer, chosen, features)
