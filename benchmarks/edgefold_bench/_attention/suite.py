"""What the attention suite times. A cell is one graph, kind and shape."""

from typing import NamedTuple

KINDS = ("dot", "gat", "gatv2")
NEGATIVE_SLOPE = 0.2


class Shape(NamedTuple):
    heads: int
    width: int  # of each head

    def __str__(self) -> str:
        return f"{self.heads}x{self.width}"


SHAPES = (Shape(8, 8), Shape(4, 32))
