"""`edgefold-bench scatter`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from itertools import product
from types import ModuleType

from .. import _flag_values, _flags
from .._run import running
from .._suite import PASSES

_ROWS, _QUICK_ROWS = (4_000, 32_000, 250_000, 2_000_000), (4_000, 32_000)
_OPS = ("scatter_sum", "scatter_max", "segment_sum_csr", "segment_max_csr")
_WIDTH = 64


def scatter(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Times edgefold.scatter's sums and maxima against torch_scatter's.

    Each call starts from the index, so building the graph counts.
    """
    parser.add_argument(
        "--rows",
        type=_flag_values.list_of(_flag_values.positive_integer),
        metavar="LIST",
        help=f"rows of data (default: {','.join(map(str, _ROWS))})",
    )
    _flags.add_count(parser, "--group-size", 16, "rows in a group, on average")
    _flags.add_list(parser, "--ops", _OPS)
    _flags.add_widths_flag(parser, (_WIDTH,))
    _flags.add_quick_flag(parser)
    _flags.add_timing_flags(parser)
    flags = parser.parse_args(argv)
    _flags.require(parser, "torch")
    from . import measure  # this imports PyTorch, which --help must not need

    peer, missing = _find_torch_scatter()
    sizes = flags.rows or (_QUICK_ROWS if flags.quick else _ROWS)
    tasks = [
        (op, order, direction)
        for order, op, direction in product(("sorted", "shuffled"), flags.ops, PASSES)
        if order == "sorted" or not op.endswith("csr")
    ]
    total = len(sizes) * len(flags.widths) * len(tasks)
    with running(
        "scatter", flags, total, missing_peers=missing, group_size=flags.group_size
    ) as run:
        for rows in sizes:
            name, edges = f"{rows}-rows", measure.random_groups(rows, flags.group_size)
            run.add_graph(name, edges.describe())
            for width in flags.widths:
                data = measure.Data(edges, width)
                for op, order, direction in tasks:
                    labels = {"graph": name, "op": op, "width": width}
                    run.add_cell(
                        labels | {"pass": direction, "edge_order": order},
                        partial(data.cell, op, order, direction, peer, run.effort),
                    )


def _find_torch_scatter() -> tuple[ModuleType | None, dict[str, str]]:
    try:
        import torch_scatter
    except (ImportError, OSError) as error:  # as when built for another PyTorch
        return None, {"torch_scatter": f"it cannot be loaded: {error}"}
    return torch_scatter, {}
