import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def build():
    """Builds one of this folder's targets, and gives its file."""

    def build(name):
        subprocess.run(["bazel", "build", f"//tests/cuda:{name}"], cwd=ROOT, check=True)
        return ROOT / "bazel-bin/tests/cuda" / name

    return build


@pytest.fixture(scope="session")
def environment(build, tmp_path_factory):
    """The variables under which Python has the emulator's build of the extension."""
    extension = build("_core.so")
    package = tmp_path_factory.mktemp("emulated") / "edgefold"
    package.mkdir()
    for entry in (ROOT / "bindings/python/edgefold").iterdir():
        (package / entry.name).symlink_to(
            extension if entry.name == "_core.so" else entry
        )
    libraries = Path(sys.prefix, "lib")
    return {
        "PYTHONPATH": str(package.parent),
        # AddressSanitizer must come first, and then find what throws exceptions.
        "LD_PRELOAD": f"{libraries}/libasan.so {libraries}/libstdc++.so.6",
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=8",
    }
