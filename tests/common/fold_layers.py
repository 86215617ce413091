"""Layers of well-known networks as folds, for the tests of transforms and partitions.

Between them they reach each kind of plan: one pass, several passes, products on the
nodes, on the edges and by type, the attention kernels, tuples, maps and dropout.
"""

from fold_problems import TABLE, layer


@layer(("dst", (3,)), ("src", (3,)), ("src", (3,)))
def gated(lib, g, k, q, v):
    return lib.fold("sum", g, (lib.dst(k) + lib.src(q)).sigmoid() * lib.src(v))


@layer(("src", (2,)), ("edge", (2,)))
def pna(lib, g, x, e):
    return lib.fold(("mean", "max", "std"), g, lib.src(x) + lib.edge(e))


@layer(
    ("src", (2, 2)),
    ("dst", (2, 2)),
    ("edge", (1,)),
    ("shared", (1, 4)),
    ("shared", (2, 2)),
)
def gatv2_with_edges(lib, g, a, b, e, w, att):
    hidden = lib.src(a) + lib.dst(b) + (lib.edge(e) @ w).reshape(2, 2)
    weight = (hidden.leaky_relu(0.2) * att).sum(-1, keepdims=True).edge_softmax()
    return lib.fold(("sum", "none"), g, (weight * lib.src(a), weight))


@layer(("dst", (2, 2)), ("src", (2, 2)), ("src", (2, 2)))
def transformer(lib, g, q, k, v):
    score = (lib.dst(q) * lib.src(k)).sum(-1, keepdims=True) * 0.5
    return lib.fold("sum", g, score.edge_softmax() * lib.src(v))


@layer(("src", (2,)), (TABLE, (2, 3)), maps=("edge",))
def relational(lib, g, x, matrices, types):
    return lib.fold("mean", g, lib.src(x) @ lib.edge(matrices, map=types))


@layer(("src", (2,)), ("dst", (2,)), ("shared", (4, 3), 0.5), ("shared", (3, 2), 0.5))
def edge_conv(lib, g, x, y, w1, w2):
    hidden = lib.concat([lib.dst(y), lib.src(x) - lib.dst(y)]) @ w1
    return lib.fold("max", g, hidden.gelu() @ w2)


@layer(("src", (2,)), ("edge", ()))
def guarded_product(lib, g, x, w):
    m = lib.src(x) * lib.edge(w)
    return lib.fold("prod", g, lib.where(m > 0, m.tanh(), m.cos())[::-1])


@layer(("src", (3,)), ("edge", (1,)))
def dropped(lib, g, x, w):
    return lib.fold("sum", g, (lib.src(x) * lib.edge(w)).sin().dropout(0.4, seed=5))


@layer((TABLE, (2,)), (TABLE, (2,)), maps=("src", "dst"))
def embedded(lib, g, x, y, src_map, dst_map):
    return lib.fold("var", g, (lib.src(x, src_map) * lib.dst(y, map=dst_map)).silu())


LAYERS = {
    x.name: x
    for x in (
        *(gated, pna, gatv2_with_edges, transformer, relational),
        *(edge_conv, guarded_product, dropped, embedded),
    )
}
