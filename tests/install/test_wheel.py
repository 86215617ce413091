"""The wheel, installed outside the checkout."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from user import ROOT, Venv, run

import manual

TRAIN = Path(__file__).with_name("train_with_numpy.py")


@pytest.fixture(scope="module")
def bare(wheel, tmp_path_factory):
    venv = Venv(tmp_path_factory.mktemp("bare") / "venv")
    venv.install(wheel)
    return venv


def test_it_ships_types_and_licences(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {"edgefold/py.typed", "edgefold/_core.pyi", "edgefold_bench/py.typed"} <= {
        *names
    }
    assert {Path(name).stem for name in names if "/licenses/" in name} == {
        *("LICENSE", "cuda", "dlpack", "eigen", "gcc-runtime"),
        *("highway", "metis", "pybind11", "xla"),
    }
    assert sorted(name for name in names if ".so" in name) == [
        f"edgefold/{name}.so"
        for name in (
            "_core",
            "libgcc_s-edgefold",
            "libhwy-edgefold",
            "libmetis-edgefold",
            "libstdc++-edgefold",
        )
    ]


def test_auditwheel_finds_it_fit_for_debian_12(wheel, tmp_path):
    venv = Venv(tmp_path / "venv")
    venv.install("auditwheel")
    report = " ".join(venv.run("-m", "auditwheel", "show", wheel).split())
    found = re.search(r'following platform tag: "manylinux_2_(\d+)_x86_64"', report)
    assert found, report
    assert int(found[1]) <= 36


def test_it_needs_only_its_own_libraries_and_glibc(bare):
    glibc = {"libc", "libdl", "libm", "libpthread", "librt"}
    for library in bare.package.glob("*.so"):
        needs = run("ldd", library, cwd=bare.folder)
        assert "not found" not in needs
        for path in map(Path, re.findall(r"=> (\S+)", needs)):
            assert path.parent == bare.package or path.name.split(".")[0] in glibc


def test_later_imports_still_get_their_own_cpp_runtime(with_frameworks):
    """conda's packages need a newer one than the system's."""
    source = """
import edgefold, scipy.spatial, torch
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libstdc++.so" in line})
"""
    loaded = Path(with_frameworks.run("-c", source).strip())
    assert loaded.parent == Path(sys.base_prefix, "lib").resolve()


def test_it_trains_with_numpy_alone(bare):
    installed = bare.run("-m", "pip", "list", "--format=freeze").split()
    assert {line.partition("=")[0] for line in installed} == {
        "edgefold",
        "numpy",
        "pip",
    }
    first, last = map(float, bare.run(shutil.copy(TRAIN, bare.folder)).split())
    assert last < 1e-6 * first


def test_the_benchmark_is_installed(bare):
    flags = ["--quick", "--ops", "copy_u_sum", "--widths", "16"]
    assert "copy_u_sum" in run(
        bare.folder / "bin/edgefold-bench", *flags, cwd=bare.folder
    )


def test_it_trains_with_pytorch(with_frameworks, tmp_path):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    printed = with_frameworks.run(examples / "demo.py")
    assert float(re.search(r"Test accuracy: ([\d.]+)%", printed)[1]) > 90
    where = with_frameworks.run("-c", "import edgefold; print(edgefold.__path__[0])")
    assert Path(where.strip()) == with_frameworks.package


@pytest.mark.parametrize("name", ["README.md-0", "frameworks.md-0"])
def test_pytorch_and_compiled_jax(with_frameworks, name):
    source = manual.snippets("python")[name]
    assert with_frameworks.run("-c", source).splitlines() == manual.promised_output(
        source
    )


def test_two_ranks_find_the_machines_mpi(bare):
    source = """
import edgefold as ef
from edgefold import mpi
part = mpi.partition(ef.Graph.from_edges(range(99), range(1, 100), 100))
print(mpi.allreduce(part.num_edges), 0 < part.num_edges < 99, end=";")
"""
    options = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,sm -n 2"
    command = [shutil.which("mpirun"), *options.split(), bare.python, "-c", source]
    assert run(*command, cwd=bare.folder) == "99 True;" * 2


def test_a_type_checker_sees_its_annotations(bare):
    source = (
        "import edgefold as ef; reveal_type(ef.Graph.from_edges([], [], 0).num_src)"
    )
    checker = [sys.executable, "-m", "mypy", "--cache-dir", os.devnull]
    printed = run(
        *checker, "--python-executable", bare.python, "-c", source, cwd=bare.folder
    )
    assert re.search(r'Revealed type is "(builtins\.)?int"', printed)
