"""Makes this process a good neighbour to the other ranks. It does not start MPI."""

import contextlib
import os
import sys
from typing import Any

from .. import _core, _plugins
from . import _workers


def prepare() -> None:
    _core.set_mpi_prefixes([sys.prefix, sys.base_prefix])
    _workers.claim_rank()
    _divide_cores()
    _abort_on_uncaught_exceptions()


def _divide_cores() -> None:
    """Ranks on one machine divide its cores, unless the user has chosen a count."""
    if not os.environ.get("OMP_NUM_THREADS") and (count := _core.cpus_of_rank()):
        _plugins.limit_threads(count)


def _abort_on_uncaught_exceptions() -> None:
    """Otherwise this rank would wait for the others at exit, while they wait for it."""
    report = sys.excepthook

    def report_and_abort(*exception: Any) -> None:
        try:
            report(*exception)
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(AttributeError, OSError, ValueError):
                    stream.flush()
        finally:
            _workers.detect_worker()
            _core.abort_mpi_job(1)

    sys.excepthook = report_and_abort
