"""The last commit, by its git URL, with the system's Python and nothing else."""

import shutil
from pathlib import Path

import pytest
from user import ROOT, Venv, prefix_of, run

SYSTEM_PYTHON = "/usr/bin/python3"
# As on Debian without python3-dev.
NO_HEADERS = """
import sysconfig
get_path = sysconfig.get_path
sysconfig.get_path = lambda name, *args, **options: (
    "/nonexistent" if name == "include" else get_path(name, *args, **options)
)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """What it was built with, and from, is gone."""
    folder = tmp_path_factory.mktemp("machine")
    tools = "bazel conda mamba micromamba nvcc mpirun"
    assert not run(
        "sh", "-c", f"for x in {tools}; do command -v $x; done; :", cwd=folder
    )
    run("git", "clone", ROOT, "checkout", cwd=folder)
    venv = Venv(folder / "venv", SYSTEM_PYTHON)
    (site,) = venv.folder.glob("lib/*/site-packages")
    (site / "no_headers.pth").write_text(f"import sys; exec({NO_HEADERS!r}, {{}})\n")
    caches = {"EDGEFOLD_CACHE": folder / "cache", "XDG_CACHE_HOME": folder / "cache"}
    venv.install(f"git+file://{folder}/checkout", **caches)
    run("rm", "-rf", "cache", "checkout", site / "no_headers.pth", cwd=folder)
    return venv


def test_it_trains(installed):
    script = shutil.copy(
        Path(__file__).with_name("train_with_numpy.py"), installed.folder
    )
    first, last = map(float, installed.run(script).split())
    assert last < 1e-6 * first


def test_it_has_jax_and_mpi_but_no_cuda(installed):
    source = """
import edgefold as ef
print(ef.build_info()["cuda"], ef.build_info()["mpi"], ef._core.xla_handler() is not None)
"""
    assert installed.run("-c", source).split() == ["False", "True", "True"]


def test_the_python_tests_pass_on_the_oldest_versions(installed, tmp_path):
    venv = Venv(
        tmp_path / "venv", prefix_of("oldest") / "bin/python", "--system-site-packages"
    )
    (site,) = venv.folder.glob("lib/*/site-packages")
    for folder in installed.package.parent.glob("edgefold*"):
        shutil.copytree(folder, site / folder.name)
    venv.run("-m", "pytest", "--numprocesses=auto", "tests/python", cwd=ROOT)
