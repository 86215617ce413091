"""The threads, hardware and software that a run's figures depend on."""

import importlib.util
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

import edgefold as ef
from edgefold import _core

_PEER_PACKAGES = (
    *("torch", "jax", "scipy", "dgl", "torch_geometric"),
    *("pyg_lib", "torch_scatter", "torch_sparse"),  # PyG uses whichever are installed
)


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


@contextmanager
def settings(threads: int | None, simd: str | None, device: str) -> Iterator[None]:
    """Gives every contender the same number of threads; by default, edgefold's own."""
    if device != "cpu":  # CUDA events and cuSPARSE both work on the current GPU.
        sys.modules["torch"].cuda.set_device(device)
    before = ef.get_num_threads()
    _use_threads(threads or before)
    _core.set_simd_target(simd)
    try:
        yield
    finally:
        _core.set_simd_target(None)
        _use_threads(before)


def _use_threads(count: int) -> None:
    ef.set_num_threads(count)
    if torch := sys.modules.get("torch"):  # DGL and Eigen share its OpenMP runtime
        torch.set_num_threads(count)


def describe_environment(device: str = "cpu") -> dict[str, Any]:
    """Describes the machine, the device, and each peer that has been imported."""
    environment = describe_machine()
    environment["device"] = device
    for package in _PEER_PACKAGES:
        if version := getattr(sys.modules.get(package), "__version__", None):
            environment["versions"][package] = str(version)
    torch = sys.modules.get("torch")
    environment["torch_has_mkl"] = bool(torch and torch.backends.mkl.is_available())
    if torch and device != "cpu":
        gpu = torch.cuda.get_device_properties(device)
        environment["hardware"] |= {
            "gpu": gpu.name,
            "compute_capability": f"{gpu.major}.{gpu.minor}",
            "gpu_memory_bytes": gpu.total_memory,
        }
        environment["versions"]["cuda"] = torch.version.cuda
    return environment


def describe_machine() -> dict[str, Any]:
    """Describes the hardware and software, without importing any framework."""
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
