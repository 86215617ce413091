import os
import sys

import pytest

pytest.register_assert_rewrite("user")

from user import ROOT, TOOLKIT, Venv, run


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the sdist, in a folder that pip has since removed."""
    folder = tmp_path_factory.mktemp("dist")
    run(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "sdist",
        "-d",
        folder,
        cwd=ROOT,
    )
    (sdist,) = folder.glob("*.tar.gz")
    asked = os.environ.get("EDGEFOLD_CUDA") == "1"
    cuda = {"CUDA_HOME": TOOLKIT, "EDGEFOLD_CUDA": 1} if asked else {}
    Venv(folder / "venv").run(
        "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "-w", folder, sdist, **cuda
    )
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def with_frameworks(wheel, tmp_path_factory):
    """A Venv that has the wheel, and also sees ./dev's PyTorch, JAX and PyG."""
    folder = tmp_path_factory.mktemp("frameworks") / "venv"
    venv = Venv(folder, sys.executable, "--system-site-packages")
    venv.install("--no-deps", wheel)
    return venv
