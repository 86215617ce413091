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
    """Ranks on one machine divide its cores. The kernels find their quota themselves."""
    alone = os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE", "1") == "1"
    if not (alone or "OMP_NUM_THREADS" in os.environ):
        _plugins.limit_threads(_core.cpu_quota())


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
