"""Folds whose values are too wide, or too many, for one register in each lane of a GPU."""

from fold_problems import TABLE, layer


@layer(("dst", (300,)), ("src", (300,)), ("edge", (1,)))
def tiled(lib, g, k, q, w):
    return lib.fold("mean", g, (lib.dst(k) + lib.src(q)).tanh() * lib.edge(w))


@layer(("src", (131,)), ("edge", (131,)), ("shared", (131,)))
def odd_width(lib, g, x, e, scale):
    return lib.fold(("sum", "none"), g, (lib.src(x) * lib.edge(e)).sin() * scale)


@layer(("dst", (2, 256), 0.25), ("src", (2, 256), 0.25))
def long_heads(lib, g, q, k):
    score = (lib.dst(q) * lib.src(k).tanh()).sum(-1, keepdims=True).sigmoid()
    return lib.fold("sum", g, score * lib.src(k))


@layer(("dst", (5, 12)), ("src", (5, 12)))
def odd_heads(lib, g, q, k):
    return lib.fold("sum", g, (lib.dst(q) * lib.src(k)).softmax(-1).softmax(0))


@layer(("src", (40,)), ("dst", (40,)), ("shared", (40, 72), 0.15))
def large_matrix(lib, g, x, y, w):
    return lib.fold("sum", g, ((lib.src(x) * lib.dst(y)).tanh() @ w).tanh())


@layer(("src", (12,)), (TABLE, (12, 16), 0.3), maps=("edge",))
def typed_matrices(lib, g, x, matrices, types):
    return lib.fold("sum", g, (lib.src(x) @ lib.edge(matrices, map=types)).tanh())


@layer(("src", (132,)), ("dst", (132,)))
def many_sinks(lib, g, x, y):
    m = lib.src(x) * lib.dst(y)
    return lib.fold("sum", g, tuple((m * (1 + i / 16)).tanh() for i in range(14)))


@layer(("src", (136,)), ("dst", (136,)))
def wide_extremes(lib, g, x, y):
    return lib.fold(("max", "min"), g, lib.src(x) * lib.dst(y) + lib.src(x))


@layer(("src", (6, 20)), ("edge", (6, 4)))
def shuffled_features(lib, g, x, e):
    joined = lib.concat([lib.src(x).sin()[::-1, 3::2], lib.edge(e)])
    return lib.fold("sum", g, (joined * joined.mean(0, keepdims=True))[1:, ::-1])


@layer(("src", (40,)), ("dst", (40,)), ("edge", (3,)), ("shared", (83, 40), 0.1))
def joined_product(lib, g, x, y, e, w):
    joined = lib.concat([lib.dst(y), lib.src(x), lib.edge(e)])
    return lib.fold("sum", g, (joined @ w).tanh())


@layer(("src", (4, 210)), ("dst", (4, 210)), ("edge", (4, 3)))
def split_features(lib, g, x, y, e):
    joined = lib.concat([lib.src(x)[:, :102], lib.edge(e)])
    return lib.fold("sum", g, (joined * lib.dst(y)[:, 1::2]).sin())


LAYERS = {
    x.name: x
    for x in [
        *(tiled, odd_width, long_heads, odd_heads, large_matrix),
        *(typed_matrices, many_sinks, wide_extremes, shuffled_features),
        *(joined_product, split_features),
    ]
}
