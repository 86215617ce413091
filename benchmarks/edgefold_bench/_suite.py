"""What the standard suite times. A cell is one graph, op, shape and pass."""

from typing import NamedTuple

GRAPHS = ("pubmed", "github", "squirrel", "powerlaw-sparse", "powerlaw-dense")
QUICK_GRAPH = "powerlaw-small"
MOLECULES = "molecules"  # batches of small graphs, which only `pyg` trains on
# These ops take a shape, such as 4x32. The others take a width.
OPS_WITH_HEADS = ("u_mul_e_sum_heads", "edge_softmax")
OPS = (
    *("copy_u_sum", "copy_u_mean", "copy_u_max", "u_mul_e_sum", "u_dot_v", "u_add_v"),
    *OPS_WITH_HEADS,
)
# One op for each of the library's main loops, where the whole suite would take too long.
MAIN_OPS = ("copy_u_sum", "copy_u_max", "u_mul_e_sum", "u_dot_v")
MAIN_WIDTHS = (16, 128)
ATTENTIONS = ("dot", "gat", "gatv2")
NEGATIVE_SLOPE = 0.2
WIDTHS = (16, 47, 128, 256)
FORWARD = "forward"
FORWARD_BACKWARD = "forward+backward"
PASSES = (FORWARD, FORWARD_BACKWARD)
BYTES_OF_TYPE = {"float32": 4, "float64": 8, "bfloat16": 2, "float16": 2}


class Shape(NamedTuple):
    heads: int
    width: int  # of each head

    def __str__(self) -> str:
        return f"{self.heads}x{self.width}"


SHAPES = (Shape(8, 8), Shape(4, 32))
