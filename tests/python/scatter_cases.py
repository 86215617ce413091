"""Calls of torch_scatter's functions, for comparing two implementations of them."""

import itertools
from math import inf, nan

import torch

REDUCERS = ("sum", "add", "mean", "min", "max")
SCATTERS = [f"scatter_{name}" for name in (*REDUCERS, "mul")]
COMPOSITES = [f"scatter_{x}" for x in ("std", "logsumexp", "softmax", "log_softmax")]
COO = [f"segment_{name}_coo" for name in REDUCERS]
CSR = [f"segment_{name}_csr" for name in REDUCERS]
NAMES = [*SCATTERS, *COMPOSITES, *COO, *CSR, "gather_coo", "gather_csr"]
GROUPS = 5

# The shape of src, the shape of index, and dim.
_SCATTER_LAYOUTS = [
    ((9,), (9,), -1),
    ((9, 3), (9,), 0),
    ((9, 2, 3), (9,), -3),
    ((2, 9), (9,), -1),
    ((2, 9, 3), (9,), 1),
    ((9, 3), (9, 1), 0),
    ((9, 3), (9, 3), 0),
    ((2, 9, 3), (2, 9), 1),
    ((2, 9, 3), (1, 9), 1),
    ((0, 3), (0,), 0),
    ((9, 0), (9,), 0),
]
_SEGMENT_LAYOUTS = [
    ((9,), (9,), 0),
    ((9, 2, 3), (9,), 0),
    ((2, 9), (2, 9), 1),
    ((2, 9, 3), (2, 9), 1),
    ((2, 9, 3), (1, 9), 1),
    ((0, 3), (0,), 0),
]


def values(shape, dtype, special=False):
    """Small whole numbers other than 0, so that there are ties, and sums are exact."""
    pool = [-2, -1, 1, 2]
    if special:
        pool += [nan, inf, -inf, -inf, torch.finfo(dtype).min]
    return torch.tensor(pool, dtype=dtype)[torch.randint(len(pool), shape)]


def calls(name, dtype, special=False):
    """Yields `(src, ids, options)`. Group 2 is always empty."""
    is_scatter, is_gather = name.startswith("scatter"), name.startswith("gather")
    extras = [None]
    extras += ["dim_size"] * (not is_gather and not name.endswith("csr"))
    extras += ["out"] * ("softmax" not in name)
    layouts = _SCATTER_LAYOUTS if is_scatter else _SEGMENT_LAYOUTS
    for seed, (layout, extra) in enumerate(itertools.product(layouts, extras)):
        torch.manual_seed(seed)
        shape, index_shape, dim = layout
        grouped = [*shape]
        grouped[dim] = GROUPS
        if name == "gather_coo":
            index_shape = shape[: dim + 1]
        ids = torch.tensor([0, 1, 3, 4])[torch.randint(4, index_shape)]
        options = {"dim": dim} if is_scatter else {}
        if not is_scatter:
            ids = ids.sort().values
            ids[..., :1] = 0
        if name.endswith("csr"):
            ids = (ids[..., None] < torch.arange(GROUPS + 1)).sum(-2)
        if extra == "dim_size":
            options["dim_size"] = GROUPS + 1
        elif extra == "out":
            out = values(shape if is_gather else grouped, dtype)
            options["out"] = out.abs() if name == "scatter_std" else out
        src = values(grouped if is_gather else shape, dtype, special)
        if special and name.split("_")[1] in ("sum", "add"):
            # Whether a sum overflows on the way depends on its order, which is free.
            src[src == torch.finfo(dtype).min] /= 16
        yield src, ids, options


def evaluate(function, src, ids, options, gradient=False):
    """The results, then any gradient of `src`, and then what any `out` holds."""
    src, options = src.clone().requires_grad_(gradient), dict(options)
    if "out" in options:
        options["out"] = options["out"].clone()
    results = function(src, ids, **options)
    results = [*results] if isinstance(results, tuple) else [results]
    if gradient:
        value = results[0]
        upstream = (torch.arange(value.numel()) % 5 - 1.0).view(value.shape).to(value)
        results += torch.autograd.grad(value, src, upstream)
    return [*results, options["out"]] if "out" in options else results


def assert_same(actual, expected, note=""):
    torch.testing.assert_close(
        actual, expected, equal_nan=True, msg=lambda text: f"{text}\n{note}"
    )
