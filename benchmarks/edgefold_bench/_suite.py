"""What the standard suite times. A cell is one graph, op, width and pass."""

from dataclasses import dataclass

GRAPHS = ("pubmed", "github", "squirrel", "powerlaw-sparse", "powerlaw-dense")
QUICK_GRAPH = "powerlaw-small"
OPS = ("copy_u_sum", "u_mul_e_sum", "copy_u_max", "u_dot_v")
WIDTHS = (16, 47, 128, 256)
FORWARD = "forward"
FORWARD_BACKWARD = "forward+backward"
PASSES = (FORWARD, FORWARD_BACKWARD)


@dataclass(frozen=True)
class Selection:
    """The cells to time: every combination of these."""

    graphs: tuple[str, ...]
    ops: tuple[str, ...]
    widths: tuple[int, ...]
    passes: tuple[str, ...]

    @property
    def cells_per_graph(self) -> int:
        return len(self.ops) * len(self.widths) * len(self.passes)
