"""The kernels as their definition reads: every message formed, in double."""

import dataclasses

import numpy as np

OPS = {
    "copy": lambda a: a,
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "dot": lambda a, b: (a * b).sum(-1)[..., None],
}
_FOLDS = {
    "none": (np.add, 0.0),
    "sum": (np.add, 0.0),
    "mean": (np.add, 0.0),
    "max": (np.maximum, -np.inf),
    "min": (np.minimum, np.inf),
    "prod": (np.multiply, 1.0),
}


@dataclasses.dataclass
class Wiring:
    """The rows that each live edge reads and writes.

    Edges are listed by (source id, edge id), so the first of a tie is its winner.
    """

    reads: list
    writes: np.ndarray
    out_size: int

    def degrees(self, ndim=1):
        counts = np.bincount(self.writes, minlength=self.out_size)
        return counts.reshape((-1,) + (1,) * (ndim - 1))


def wire(edges, reducer, targets, maps, out_map=None, out_size=None):
    out_target = "edge" if reducer == "none" else "dst"
    writes = _mapped(edges.ids(out_target), out_map)
    order = np.argsort(edges.src, kind="stable")
    order = order[writes[order] >= 0]
    reads = [_mapped(edges.ids(t), m)[order] for t, m in zip(targets, maps)]
    if out_size is None:
        out_size = edges.count(out_target)
    return Wiring(reads, writes[order], out_size)


def _mapped(ids, rows):
    return ids if rows is None else np.asarray(rows, dtype=np.int64)[ids]


def messages(op, reads, operands):
    """One message per edge, from NumPy arrays or from tensors."""
    ndim = max(x.ndim for x in operands)
    gathered = [x[rows] for x, rows in zip(operands, reads)]
    return OPS[op](*(x[(...,) + (None,) * (ndim - x.ndim)] for x in gathered))


def evaluate(reducer, op, wiring, operands):
    fold, identity = _FOLDS[reducer]
    with np.errstate(all="ignore"):
        sent = messages(op, wiring.reads, [x.astype(np.float64) for x in operands])
        out = np.full((wiring.out_size, *sent.shape[1:]), identity)
        fold.at(out, wiring.writes, sent)
    degrees = wiring.degrees(out.ndim)
    if reducer == "mean":
        out /= np.maximum(degrees, 1)
    return np.where(degrees > 0, out, float(reducer == "prod"))
