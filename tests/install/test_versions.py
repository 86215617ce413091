"""One wheel, with the oldest and the newest frameworks on PyPI."""

import shutil

import pytest
from user import ROOT, Venv

PYTEST = """
import importlib, sys
for name in sys.argv[1].split():
    print(name, importlib.import_module(name).__version__)
import pytest
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[2:]]))
"""
CONFORMANCE = {
    "torch": "tests/python/test_conformance.py",
    "jax": "tests/jax/test_jax_conformance.py",
}
# Each PyTorch, with the JAX of the same end of the range. JAX needs NumPy 2.
ENDS = {"oldest": ("torch==2.3.*", "jax==0.9.0"), "newest": ("torch", "jax")}


@pytest.fixture(scope="module", params=ENDS)
def end(request, wheel, tmp_path_factory):
    venv = Venv(tmp_path_factory.mktemp(request.param) / "venv")
    torch, jax = ENDS[request.param]
    venv.install(wheel, torch, "hypothesis", "pytest", "pytest-xdist", "setuptools")
    yield venv, jax
    shutil.rmtree(venv.folder)  # It has gigabytes of CUDA's libraries.


def conform(venv, *frameworks):
    files = [CONFORMANCE[name] for name in frameworks]
    for order in (["edgefold", *frameworks], [*frameworks[::-1], "edgefold"]):
        printed = venv.run("-c", PYTEST, " ".join([*order, "numpy"]), *files, cwd=ROOT)
        print(printed)
        assert "skipped" not in printed


def test_numpy_1(end):
    venv, _ = end
    venv.install("numpy==1.26.*", "ml_dtypes")
    conform(venv, "torch")


def test_numpy_2(end):
    venv, jax = end
    venv.install("--upgrade", "numpy>=2", "ml_dtypes", jax)
    conform(venv, "torch", "jax")


def test_transforms_and_compilers(end):
    """The plugins' use of private interfaces is what a new version may break."""
    venv, jax = end
    venv.install("numpy>=2", "ml_dtypes", "flatbuffers", jax)
    if jax == ENDS["oldest"][1]:
        # PyTorch 2.3 has no compiler on the Python that JAX needs, so
        # test_bare_machine.py runs its share on Python 3.11.
        # It also cannot import its own Dynamo under vmap, so -p does that first.
        chosen = ["-k", "not torch_compile", "-p", "torch._dynamo"]
    else:
        patterns = ["*_torch_*.py", "*_transforms.py"]
        chosen = {f for p in patterns for f in ROOT.glob(f"tests/python/{p}")}
    arguments = ["-q", "--numprocesses=auto", *chosen, "tests/jax"]
    print(venv.run("-m", "pytest", *arguments, cwd=ROOT))


@pytest.mark.parametrize("version", ["2.6", "2.7", "2.8"])
def test_export_between_the_ends(version, wheel, tmp_path):
    """Each of these versions changed how export treats a graph."""
    venv = Venv(tmp_path / "venv")
    venv.install(wheel, f"torch=={version}.*", "hypothesis", "ml_dtypes", "pytest")
    print(venv.run("-m", "pytest", "-q", "tests/python/test_torch_export.py", cwd=ROOT))
    shutil.rmtree(venv.folder)


@pytest.mark.parametrize("versions", ["2.6.0 torch==2.5.*", "* torch<2.16"])
def test_the_oldest_and_the_newest_pyg(versions, wheel, tmp_path):
    """Each with the newest PyTorch that it works with by itself."""
    pyg, torch = versions.split()
    venv = Venv(tmp_path / "venv")
    pinned = "torch_geometric" if pyg == "*" else f"torch_geometric=={pyg}"
    venv.install(f"{wheel}[pyg]", pinned, torch, "pytest", "setuptools")
    print(venv.run("-m", "pytest", "-q", "tests/pyg", cwd=ROOT))
    shutil.rmtree(venv.folder)


def test_a_plot_as_png(wheel, tmp_path):
    """Matplotlib would fail on this graph's name if it read it as a formula."""
    venv, picture = Venv(tmp_path / "venv"), tmp_path / "plot.png"
    venv.install(wheel, "matplotlib")
    (graph := tmp_path / "$x^$.csv").write_text("0,1\n1,2\n")
    venv.run("-m", "edgefold_bench", "--quick", "--file", graph, "--plot", picture)
    assert picture.read_bytes().startswith(b"\x89PNG")
