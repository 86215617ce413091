"""A program as torch.export first stored it, in format version 1. It is never rewritten.

`write` made it, with PyTorch 2.10.
"""

from pathlib import Path

import pytest
import torch
from torch.export import Dim
from torch.testing import assert_close

import edgefold as ef

PATH = Path(__file__).with_name("program_format_1") / "torch.pt2"
OWN_EDGES = torch.tensor([[0, 1, 2, 2, 1], [2, 2, 0, 1, 1]])
WEIGHT = torch.tensor([[0.5, -1.0, 2.0], [1.5, 0.25, -0.75]], dtype=torch.float64)


class Model(torch.nn.Module):
    """It has a graph as an attribute, one as an argument, and one built inside."""

    def __init__(self):
        super().__init__()
        self.own = ef.Graph.from_edge_index(OWN_EDGES, 3)
        self.weight = torch.nn.Parameter(WEIGHT.clone())

    def forward(self, graph, x, e, three):
        src, dst = graph.edges(like=x)
        turned = ef.Graph.from_edges(dst, src, x.shape[0])
        gate = (ef.dst(x) + ef.edge(e)).sigmoid() * self.weight
        return (
            ef.ops.copy_u_max(self.own, three),
            ef.fold("mean", graph, gate * ef.src(x)),
            ef.gat_attention(turned, x[..., 0], x[..., 1], x),
            ef.ops.edge_softmax(graph, e),
            ef.binary_reduce(
                "sum",
                "mul",
                graph,
                "src",
                "edge",
                x,
                self.weight[:, None],
                rhs_map=src % 2,
            ),
            ef.ops.segment_reduce(graph.in_degrees(like=x), e, "sum"),
        )


def reference(src, dst, x, e, three, weight):
    def reduce(how, rows, ids, count):
        index = ids.view(-1, *[1] * (rows.ndim - 1)).expand_as(rows)
        out = rows.new_zeros(count, *rows.shape[1:])
        return out.scatter_reduce(0, index, rows, how, include_self=False)

    def softmax(scores, ids):
        return scores.exp() / reduce("sum", scores.exp(), ids, len(x))[ids]

    scores = torch.nn.functional.leaky_relu(x[dst, :, 0] + x[src, :, 1], 0.2)
    return (
        reduce("amax", three[OWN_EDGES[0]], OWN_EDGES[1], 3),
        reduce("mean", (x[dst] + e).sigmoid() * weight * x[src], dst, len(x)),
        reduce("sum", softmax(scores, src)[..., None] * x[dst], src, len(x)),
        softmax(e, dst),
        reduce("sum", x[src] * weight[src % 2, None], dst, len(x)),
        reduce("sum", e, dst.sort().values, len(x)),
    )


def example(nodes, edges):
    torch.manual_seed(0)
    src, dst = torch.randint(nodes, (2, edges))
    shapes = [(nodes, 2, 3), (edges, 2, 3), (3, 4)]
    return src, dst, [torch.randn(s, dtype=torch.float64) for s in shapes]


def write():
    src, dst, arrays = example(5, 9)
    n, e = Dim("n"), Dim("e")
    shapes = [[{0: Dim("words")}, {0: n}, {0: n}, {0: e}], {0: n}, {0: e}, None]
    given = (ef.Graph.from_edges(src, dst, 5), *arrays)
    program = torch.export.export(Model(), given, dynamic_shapes=shapes)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It has this machine's paths.
    torch.export.save(program, PATH)


@pytest.mark.parametrize(("nodes", "edges"), [(5, 9), (40, 300)])
def test_results_and_gradients(nodes, edges):
    module = torch.export.load(PATH).module()
    src, dst, arrays = example(nodes, edges)
    leaves = [x.requires_grad_() for x in arrays] + [module.weight]

    def with_gradients(results):
        loss = sum(y.sin().sum() for y in results)
        return *results, *torch.autograd.grad(loss, leaves)

    assert_close(module.weight, WEIGHT)
    found = module(ef.Graph.from_edges(src, dst, nodes), *arrays)
    assert_close(with_gradients(found), with_gradients(reference(src, dst, *leaves)))
