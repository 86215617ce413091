"""The kernels composed from dense PyTorch ops, which supply every derivative."""

import numpy as np
import torch

import reference


def evaluate(reducer, op, wiring, operands):
    reads = [torch.from_numpy(rows) for rows in wiring.reads]
    sent = reference.messages(op, reads, operands)
    if reducer == "prod":
        return _product(sent, wiring)
    if reducer in ("max", "min"):
        return _padded(sent, 0.0).gather(0, _winners(sent, reducer, wiring))
    out = sent.new_zeros((wiring.out_size, *sent.shape[1:]))
    out = out.index_add(0, torch.from_numpy(wiring.writes), sent)
    if reducer == "mean":
        out = out / torch.from_numpy(np.maximum(wiring.degrees(out.ndim), 1))
    return out


def _padded(rows, value):
    return torch.cat([rows, rows.new_full((1, *rows.shape[1:]), value)])


def _slots(wiring):
    """Each row's messages down a column, padded to a power of 2 with one past the end."""
    count = 1 << int(wiring.degrees().max(initial=0)).bit_length()
    slots = np.full((count, wiring.out_size), len(wiring.writes))
    for row in np.unique(wiring.writes):
        incoming = np.flatnonzero(wiring.writes == row)
        slots[: len(incoming), row] = incoming
    return torch.from_numpy(slots)


def _winners(sent, reducer, wiring):
    """The first best message of each output element; one past the end if none."""
    scores = sent.detach() if reducer == "max" else -sent.detach()
    slots = _slots(wiring)
    best = _padded(scores, -np.inf)[slots].argmax(0)
    rows = torch.arange(wiring.out_size).reshape((-1,) + (1,) * (sent.ndim - 1))
    return slots[best, rows]


def _product(sent, wiring):
    """A tree of multiplications, so that no derivative divides by a message."""
    factors = _padded(sent, 1.0)[_slots(wiring)]
    while len(factors) > 1:
        factors = factors[0::2] * factors[1::2]
    return factors[0]
