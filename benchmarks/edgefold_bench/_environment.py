"""The threads, hardware and software that a run's figures depend on."""

import os
import platform
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

import edgefold as ef


def use_threads(count: int | None) -> None:
    """Gives every contender the same number of threads; by default, edgefold's own."""
    import torch

    count = count or ef.get_num_threads()
    torch.set_num_threads(count)
    ef.set_num_threads(count)


def describe_environment() -> dict[str, Any]:
    import torch

    environment = describe_machine()
    environment["versions"]["torch"] = str(torch.__version__)
    environment["torch_has_mkl"] = bool(torch.backends.mkl.is_available())  # type: ignore[no-untyped-call, unused-ignore]
    return environment


def describe_machine() -> dict[str, Any]:
    """The part that needs no framework."""
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "hardware": {
            "cpu": _cpu_model(),
            "architecture": platform.machine(),
            "logical_cpus": os.cpu_count(),
            "system": platform.platform(),
        },
        "versions": {
            "edgefold": ef.__version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
        "simd": ef.build_info()["simd"],
        "threads": ef.get_num_threads(),
    }


def _cpu_model() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        for line in cpuinfo.read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
