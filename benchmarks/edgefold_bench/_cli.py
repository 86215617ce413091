"""The entry point of `edgefold-bench`."""

import argparse
import inspect
import sys
from collections.abc import Callable, Sequence

from ._attention import commands as attention
from ._flags import Parser
from ._goals import command as goals
from ._kernels import commands as kernels
from ._messages import command as messages
from ._minibatch import command as minibatch
from ._mpi import command as mpi
from ._probe import ProbeError
from ._pyg import command as pyg
from ._reference import WrongResultError
from ._reports import commands as reports
from ._run import NothingRanError
from ._sampling import command as sampling
from ._scatter import command as scatter
from ._sweep import command as sweep
from ._training import command as training
from ._workloads import build, scaling, small_call

# A command adds its flags to the parser and then runs. Its docstring is its help.
_Command = Callable[[argparse.ArgumentParser, Sequence[str]], int | None]

_COMMANDS: dict[str, _Command] = {
    "attention": attention.speed,
    "attention-memory": attention.peak_memory,
    "messages": messages.messages,
    "scatter": scatter.scatter,
    "pyg": pyg.pyg,
    "training": training.training,
    "minibatch": minibatch.minibatch,
    "sampling": sampling.sampling,
    "sweep": sweep.sweep,
    "jax": kernels.jax,
    "small-call": small_call.small_call,
    "build": build.build,
    "scaling": scaling.scaling,
    "mpi": mpi.across_ranks,
    "goals": goals.goals,
    "report": reports.report,
    "compare": reports.compare,
}
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 on a wrong result or a regression; exits with 2 if it cannot run as asked."""
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return _INTERRUPTED


def _run(argv: Sequence[str]) -> int:
    name = argv[0] if argv and argv[0] in _COMMANDS else ""
    command = _COMMANDS.get(name, kernels.kernels)
    parser = Parser(
        prog=f"edgefold-bench {name}".strip(),
        description=inspect.getdoc(command),
        epilog=None
        if name
        else f"Other commands, each with its own --help: {', '.join(_COMMANDS)}.",
        allow_abbrev=False,  # a later flag must not change what a command means
    )
    try:
        return command(parser, argv[bool(name) :]) or 0
    except (WrongResultError, ProbeError, NothingRanError, OSError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1 if isinstance(error, WrongResultError | ProbeError) else 2
