"""Wheels are built with the versions that ./dev tests."""

from pathlib import Path

import pytest
from hatchling.build import get_requires_for_build_wheel

ROOT = Path(__file__).parents[2]


def versions(name):
    lines = (ROOT / f"tools/env/{name}.lock").read_text().splitlines()
    pins = (line.split("=") for line in lines if not line.startswith("#"))
    return {package: version for package, _, version, _ in pins}


@pytest.mark.parametrize(
    "package",
    [
        "bazel",
        "dlpack",
        "eigen",
        "gxx",
        "libhwy",
        "metis",
        "openmpi",
        "pybind11-global",
    ],
)
def test_build_lock_agrees_with_dev_lock(package):
    assert versions("build")[package] == versions("dev")[package]


def test_pip_fetches_the_locked_rattler(monkeypatch):
    monkeypatch.chdir(ROOT)
    locked = f"py-rattler=={versions('dev')['py-rattler']}"
    assert get_requires_for_build_wheel() == [locked]
