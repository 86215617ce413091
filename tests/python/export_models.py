"""Small models that between them reach every kind of op that a program can store."""

import torch

import edgefold as ef


def inputs(nodes=7, edges=19, seed=0):
    """edge_index, x and e. The last node has no incoming edge."""
    generator = torch.Generator().manual_seed(seed)
    edge_index = torch.randint(max(nodes - 1, 1), (2, edges), generator=generator)
    x, e = (
        torch.rand(rows, 2, 3, generator=generator, dtype=torch.float64) + 0.5
        for rows in (nodes, edges)
    )
    return edge_index, x, e


def reductions(g, x, e, w):
    by_reducer = [
        ef.binary_reduce(reducer, op, g, "src", "edge", x, e)
        for reducer, op in [("sum", "mul"), ("max", "add"), ("prod", "div")]
    ]
    return *by_reducer, ef.ops.u_dot_v(g, x, x * w), ef.ops.copy_u_mean(g.reverse(), x)


def attentions(g, x, e, w):
    return (
        ef.gat_attention(g, x[..., 0], x[..., 1], x, dropout=0.25, seed=5),
        ef.gatv2_attention(g, x, x * 2, w, bias=e[..., 0]),
        ef.dot_attention(g, x, x.sin(), x),
        ef.ops.edge_softmax(g, e),
    )


def folds(g, x, e, w):
    kinds = (e[:, 0, 0] > 1).long()
    score = (ef.src(x) + ef.dst(x) * ef.edge(e)).tanh() * w
    weight = score.sum(-1, keepdims=True).edge_softmax()
    typed = ef.src(x) @ ef.edge(w[..., None] * w[0], map=kinds)
    return (
        *ef.fold(("sum", "none"), g, (weight * ef.src(x), weight)),
        *ef.fold(("min", "std"), g, ef.concat([typed, ef.edge(e)[:, ::2]])),
    )


def maps_and_segments(g, x, e, w):
    src, dst = g.edges(like=x)
    kinds = (src + dst) % 2
    return (
        ef.binary_reduce("max", "mul", g, "src", "edge", x, w[:, None], rhs_map=kinds),
        ef.binary_reduce(
            "sum", "mul", g, "src", "edge", x, e, lhs_map=g.in_degrees(like=x) % 2
        ),
        ef.copy_reduce("sum", g, "src", x, 2, out_map=g.out_degrees(like=x) % 2),
        ef.ops.gather_mm(e[:, 0], w[..., None] * w[0], idx_b=kinds),
        ef.ops.segment_mm(e[:, 0], x.mT, g.in_degrees(like=x)),
        ef.ops.segment_reduce(g.in_degrees(like=x), e, "mean"),
    )


def derived_graphs(g, x, e, w):
    ordered, perm = g.sort_edges()
    masked = ef.Graph.from_edges(*g.edges(like=x), x.shape[0], mask=e[:, 0, 0] > 1)
    return (
        ef.ops.u_mul_e_sum(ordered, x, e[perm]),
        ef.ops.copy_u_min(g.add_self_loops(), x * w),
        ef.ops.u_add_v(masked, x, x),
    )


BODIES = [reductions, attentions, folds, maps_and_segments, derived_graphs]


class Model(torch.nn.Module):
    """Its graph is the attribute, or else the first argument: a Graph, or its ids."""

    def __init__(self, *bodies, graph=None):
        super().__init__()
        self.bodies, self.graph = bodies or BODIES, graph
        values = torch.linspace(-1.1, 1.4, 6, dtype=torch.float64)
        self.w = torch.nn.Parameter(values.reshape(2, 3))

    def forward(self, g, x, e):
        if self.graph is not None:
            g = self.graph
        elif isinstance(g, torch.Tensor):
            g = ef.Graph.from_edge_index(g, x.shape[0])
        return [y for body in self.bodies for y in body(g, x, e, self.w)]


def with_gradients(module, g, x, e):
    """The results, and then the gradients of x, e and the parameter."""
    x, e = x.clone().requires_grad_(), e.clone().requires_grad_()
    results = module(g, x, e)
    loss = sum(y.sin().sum() for y in results)
    gradients = torch.autograd.grad(loss, [x, e, *module.parameters()])
    return [y.detach() for y in (*results, *gradients)]
