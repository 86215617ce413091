"""Calls of every name in `ef.ops`, and what each should give, by naive PyTorch."""

import dataclasses
import itertools
import operator
from collections.abc import Callable

import numpy as np
import torch

import graphs

ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}
REDUCERS = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}
TARGETS = {"u": "src", "v": "dst", "e": "edge"}

# Shapes after axis 0. 17 is the number of edges.
SINGLES = [(), (1,), (5,), (2, 3), (2, 1)]
PAIRS = [
    *[((), ()), ((), (1,)), ((17,), ()), ((), (2, 3))],
    *[((5,), (5,)), ((2, 3), (2, 1)), ((2, 1), (1, 3))],
    *[((3, 3), (3,)), ((3,), (2, 3)), ((4, 1), (3,)), ((2, 1, 3), (4, 1))],
]
DOT_PAIRS = [
    *[((), ()), ((), (1,)), ((3, 1), ())],
    *[((5,), (5,)), ((2, 3), (2, 3)), ((2, 1, 3), (1, 4, 3))],
    *[((3, 3), (3,)), ((3,), (2, 3)), ((2, 1, 3), (4, 3))],
]
SEGLEN = np.array([0, 3, 1, 0, 0, 11, 2, 0])
EIDS = np.array([16, 2, 4, 0, 9, 2, 11, 3])  # In no order, and one twice.


@dataclasses.dataclass
class Case:
    """`call(ops, structure, *operands)`, where `ops` is our module or DGL's.

    The structure is a graph, a graph and edge ids, segment lengths, or ids.
    """

    name: str
    call: Callable
    reference: Callable
    rows: tuple
    shapes: list
    structure: tuple

    def operands(self, shapes):
        rng = np.random.default_rng(0)
        full = [(n, *shape) for n, shape in zip(self.rows, shapes, strict=True)]
        return [rng.uniform(0.5, 1.5, s) * rng.choice([-1, 1], s) for s in full]

    def expected(self, operands):
        return evaluate(self.reference, operands)


def upstream(shape):
    return np.random.default_rng(1).normal(size=tuple(shape))


def evaluate(function, operands):
    """A function of tensors' result and then its gradients, as NumPy arrays."""
    tensors = [torch.tensor(x, requires_grad=True) for x in operands]
    out = function(*tensors)
    gradients = torch.autograd.grad(out, tensors, torch.tensor(upstream(out.shape)))
    return [x.detach().numpy() for x in (out, *gradients)]


def assert_same(actual, expected, note=""):
    for a, b in zip(actual, expected, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype), note
        np.testing.assert_allclose(a, b, rtol=1e-12, atol=1e-12, err_msg=str(note))


def _message(op, x, y):
    """Of one edge, so that PyTorch's broadcasting is DGL's."""
    if op == "dot":
        return (x * y).sum(-1, keepdim=True) if x.ndim or y.ndim else x * y
    return ARITHMETIC[op](x, y)


def _messages(edges, op, targets, operands):
    rows = [x[edges.ids(TARGETS[t])] for t, x in zip(targets, operands, strict=True)]
    if op == "copy":
        return rows[0]
    return torch.stack([_message(op, x, y) for x, y in zip(*rows, strict=True)])


def _reduce(reducer, rows, groups, count):
    parts = [rows[np.flatnonzero(groups == i)] for i in range(count)]
    return torch.stack([REDUCERS[reducer](x, 0) if len(x) else x.sum(0) for x in parts])


def _softmax(rows, groups):
    powers = rows.exp()
    return powers / torch.stack([powers[groups == i].sum(0) for i in groups])


def _message_case(edges, name, op, targets, reducer, call=None):
    def reference(*operands):
        sent = _messages(edges, op, targets, operands)
        return _reduce(reducer, sent, edges.dst, edges.num_dst) if reducer else sent

    def by_name(ops, structure, *operands):
        return getattr(ops, name)(*structure, *operands)

    shapes = {"copy": [(s,) for s in SINGLES], "dot": DOT_PAIRS}.get(op, PAIRS)
    rows = tuple(edges.count(TARGETS[t]) for t in targets)
    return Case(name, call or by_name, reference, rows, shapes, (edges.graph,))


def _placed(op, operands):
    return {"copy_lhs": (*operands, None), "copy_rhs": (None, *operands)}.get(
        op, operands
    )


def _gspmm_case(edges, op, reducer):
    def call(ops, structure, *operands):
        return ops.gspmm(*structure, op, reducer, *_placed(op, operands))

    targets = {"copy_lhs": "u", "copy_rhs": "e"}.get(op, "ue")
    name = f"gspmm-{op}-{reducer}"
    return _message_case(edges, name, op.partition("_")[0], targets, reducer, call)


def _gsddmm_case(edges, op, lhs, rhs):
    def call(ops, structure, *operands):
        return ops.gsddmm(*structure, op, *_placed(op, operands), lhs, rhs)

    targets = {"copy_lhs": lhs, "copy_rhs": rhs}.get(op, lhs + rhs)
    name = f"gsddmm-{op}-{lhs}{rhs}"
    return _message_case(edges, name, op.partition("_")[0], targets, None, call)


def _unary_case(name, call, reference, rows, *structure):
    return Case(name, call, reference, (rows,), [(s,) for s in SINGLES], structure)


def _edge_softmax_case(edges, norm_by, *eids):
    groups = edges.ids(norm_by)[eids]
    return _unary_case(
        f"edge_softmax-{norm_by}" + "-eids" * len(eids),
        lambda ops, given, x: ops.edge_softmax(
            given[0], x, *given[1:], norm_by=norm_by
        ),
        lambda x: _softmax(x, groups),
        len(groups),
        edges.graph,
        *eids,
    )


def _segment_case(reducer):
    groups = np.repeat(np.arange(len(SEGLEN)), SEGLEN)
    if reducer is None:
        return _unary_case(
            "segment_softmax",
            lambda ops, seglen, x: ops.segment_softmax(*seglen, x),
            lambda x: _softmax(x, groups),
            len(groups),
            SEGLEN,
        )
    return _unary_case(
        f"segment_reduce-{reducer}",
        lambda ops, seglen, x: ops.segment_reduce(*seglen, x, reducer),
        lambda x: _reduce(reducer, x, groups, len(SEGLEN)),
        len(groups),
        SEGLEN,
    )


def _product_case(name, call, matrix_of_row, ids):
    def reference(a, b):
        return torch.stack(
            [row @ b[i] for row, i in zip(a, matrix_of_row, strict=True)]
        )

    shapes = [((1,), (1, 1)), ((20,), (20, 33)), ((3,), (3, 2))]
    return Case(
        name, call, reference, (len(matrix_of_row), len(SEGLEN)), shapes, (ids,)
    )


def _cases(edges):
    for reducer in REDUCERS:
        for target in "ue":
            name = f"copy_{target}_{reducer}"
            yield _message_case(edges, name, "copy", target, reducer)
        for op in ARITHMETIC:
            yield _message_case(edges, f"u_{op}_e_{reducer}", op, "ue", reducer)
        for op in (*ARITHMETIC, "copy_lhs", "copy_rhs"):
            yield _gspmm_case(edges, op, reducer)
    for target in TARGETS:
        yield _message_case(edges, f"copy_{target}", "copy", target, None)
    for lhs, rhs in itertools.product(TARGETS, repeat=2):
        for op in (*ARITHMETIC, "dot") * (lhs != rhs):
            yield _message_case(edges, f"{lhs}_{op}_{rhs}", op, lhs + rhs, None)
        for op in (*ARITHMETIC, "dot", "copy_lhs", "copy_rhs"):
            yield _gsddmm_case(edges, op, lhs, rhs)
    for norm_by in ("src", "dst"):
        yield _edge_softmax_case(edges, norm_by)
        yield _edge_softmax_case(edges, norm_by, EIDS)
    yield from map(_segment_case, (*REDUCERS, None))
    groups = np.repeat(np.arange(len(SEGLEN)), SEGLEN)
    yield _product_case(
        "segment_mm",
        lambda ops, seglen, a, b: ops.segment_mm(a, b, *seglen),
        groups,
        SEGLEN,
    )
    picks = EIDS % len(SEGLEN)
    yield _product_case(
        "gather_mm",
        lambda ops, ids, a, b: ops.gather_mm(a, b, idx_b=ids[0]),
        picks,
        picks,
    )


def cases(edges):
    return {case.name: case for case in _cases(edges)}


# Bipartite, with parallel edges and with nodes that have none.
CASES = cases(graphs.small())
# One for each way in which ef.ops reaches a kernel, for the slower transforms.
FEW = [
    *("u_mul_e_sum", "copy_u_max", "u_dot_v", "copy_e"),
    *("gspmm-div-mean", "gsddmm-copy_rhs-uv"),
    *("edge_softmax-dst", "edge_softmax-src-eids"),
    *("segment_reduce-min", "segment_softmax", "segment_mm", "gather_mm"),
]
