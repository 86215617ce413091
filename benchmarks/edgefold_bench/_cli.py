"""The entry point of `edgefold-bench`."""

import importlib.util
import json
import sys
from collections.abc import Sequence

from . import _suite
from ._attention import commands
from ._flags import load_graphs, make_parser
from ._reference import WrongResultError

_SECONDS_PER_CELL = 0.3
_QUICK_SECONDS_PER_CELL = 0.05


def main(argv: Sequence[str] | None = None) -> int:
    """Exits with 0 on success, 1 on a wrong result, and 2 if it cannot run as asked."""
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] in commands.BY_NAME:
        return commands.BY_NAME[argv[0]](argv[1:])
    parser = make_parser()
    flags = parser.parse_args(argv)
    if importlib.util.find_spec("torch") is None:
        parser.error("PyTorch, the peer, is not installed; try `pip install torch`")
    from ._runner import run  # imports PyTorch, which --help must not need

    graphs, skipped = load_graphs(parser, flags)
    selection = _suite.Selection(tuple(graphs), flags.ops, flags.widths, flags.passes)
    seconds_per_cell = _QUICK_SECONDS_PER_CELL if flags.quick else _SECONDS_PER_CELL
    try:
        results = run(selection, graphs, skipped, flags.threads, seconds_per_cell)
    except WrongResultError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    if flags.json:
        flags.json.write_text(json.dumps(results.to_json(), indent=2) + "\n")
    return 0
