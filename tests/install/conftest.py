import sys

import pytest

pytest.register_assert_rewrite("user")

from user import ROOT, Venv, run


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
    Venv(folder / "venv").run(
        "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "-w", folder, sdist
    )
    (built,) = folder.glob("*.whl")
    return built
