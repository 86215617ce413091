"""torch_scatter's functions as plain loops over Python numbers."""

import math

import numpy as np
import torch


def _exp(x):
    return math.inf if x > 700 else math.exp(x)


def _log(x):
    return -math.inf if x == 0 else math.log(x)


def _best(sign, members, bar):
    """The first entry that beats `bar` and all the others, with its position."""
    best = bar, None
    for position, x in members:
        if sign * x > sign * best[0]:
            best = x, position
    return best


def _reduce(name, members, start, dtype, entries):
    """One group's results. `start` is its element of `out`, or None."""
    kind, xs = name.split("_")[1], [x for _, x in members]
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    is_csr = name.endswith("csr")
    start = None if is_csr and entries else start
    total, count = sum(xs) + (start or 0), max(len(xs), 1)
    if kind in ("sum", "add"):
        return [total]
    if kind == "mul":
        return [math.prod(xs) * (int(entries > 0) if start is None else start)]
    if kind == "mean":
        if dtype.is_floating_point:
            return [total / count]
        return [total // count if name == "scatter_mean" else int(total / count)]
    if kind == "std":
        squares = sum((x - sum(xs) / count) ** 2 for x in xs) + (start or 0)
        return [math.sqrt(squares / (max(count - 1, 1) + 1e-6))]
    if kind == "logsumexp":
        peak = _best(1, members, -math.inf)[0]
        terms = [_exp(x - peak) for x in xs if not math.isnan(x - peak)]
        terms += [] if start is None else [_exp(start - peak)]
        result = _log(sum(terms) + 1e-12) + peak
        return [min(result, limits.max) if result > -math.inf else 0]
    sign, bar = (1, limits.min) if kind == "max" else (-1, limits.max)
    value, position = _best(sign, members, bar if start is None else start)
    if position is None:
        keeps_bar = start is not None or (is_csr and members)
        return [value if keeps_bar else 0, entries]
    return [value, position]


def _softmax(name, members, dtype):
    peak, position = _best(1, members, torch.finfo(dtype).min)
    shifted = [x - (0 if position is None else peak) for _, x in members]
    total = sum(map(_exp, shifted))
    if name == "scatter_log_softmax":
        return [x - _log(total + 1e-12) for x in shifted]
    return [_exp(x) / total if total else math.nan for x in shifted]


def _lanes(array, dim):
    """A list for each line of `array` along `dim`."""
    moved = np.moveaxis(array, dim, -1)
    return moved.reshape(math.prod(moved.shape[:-1]), moved.shape[-1]).tolist()


def reference(name, src, ids, dim=None, out=None, dim_size=None):
    """The list of the function's results. It leaves `out` as it is."""
    dim = ids.dim() - 1 if dim is None else dim % src.dim()
    others = [size for axis, size in enumerate(src.shape) if axis != dim]
    ids, needed = ids.numpy(), ids.numpy().max(initial=-1) + 1
    ids = ids.reshape((1,) * dim + ids.shape) if ids.ndim == 1 else ids
    ids = ids.reshape(ids.shape + (1,) * (src.dim() - ids.ndim))
    ids = np.broadcast_to(ids, (*others[:dim], ids.shape[dim], *others[dim:]))
    if name.startswith("gather") or "softmax" in name:
        size = ids.max() if name == "gather_csr" else ids.shape[dim]
    elif name.endswith("csr"):
        size = ids.shape[dim] - 1
    else:
        size = (dim_size or needed) if out is None else out.size(dim)

    def lanes(x):
        return _lanes((x.double() if x.is_floating_point() else x).numpy(), dim)

    found = []
    starts = [[None] * size] * math.prod(others) if out is None else lanes(out)
    for xs, index, start in zip(lanes(src), _lanes(ids, dim), starts, strict=True):
        if name.endswith("csr"):
            runs = range(len(index) - 1)
            index = [g for g in runs for _ in range(index[g], index[g + 1])]
        if name.startswith("gather"):
            found += [[xs[group]] for group in index]
            continue
        groups = {group: [] for group in [*range(size), *index]}
        for position, group in enumerate(index):
            groups[group].append((position, xs[position]))
        if "softmax" in name:
            results = {g: _softmax(name, x, src.dtype) for g, x in groups.items()}
            found += [[results[group].pop(0)] for group in index]
        else:
            found += [
                _reduce(name, groups[g], start[g], src.dtype, len(xs))
                for g in range(size)
            ]
    has_arg = name.split("_")[1] in ("min", "max")
    return [
        torch.tensor([x[i] for x in found], dtype=dtype)
        .view(*others, size)
        .movedim(-1, dim)
        for i, dtype in enumerate([src.dtype, torch.int64][: 1 + has_arg])
    ]
