"""The wheel, installed outside the checkout."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from user import ROOT, Venv, prefix_of, run

import manual
from edgefold import _core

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
        "edgefold/_core.so",
        "edgefold/libmetis-edgefold.so",
    ]


def test_it_has_the_tag_that_auditwheel_finds_true(wheel):
    assert wheel.name.endswith("-cp312-cp312-manylinux_2_28_x86_64.whl")
    report = run(prefix_of("publish") / "bin/auditwheel", "show", wheel, cwd=ROOT)
    found = re.search(r'platform\s+tag:\s+"manylinux_2_(\d+)_x86_64"', report)
    assert found, report
    assert int(found[1]) <= 28


def test_twine_passes_it_and_its_sdist(wheel):
    (sdist,) = wheel.parent.glob("*.tar.gz")
    twine = prefix_of("publish") / "bin/twine"
    assert run(twine, "check", "--strict", wheel, sdist, cwd=ROOT).count("PASSED") == 2


def test_it_trains_on_glibc_2_28(bare):
    glibc = prefix_of("build") / "x86_64-conda-linux-gnu/sysroot/lib64"
    # NumPy's wheel needs a C++ runtime, and the system's needs the system's glibc.
    libraries = f"{glibc}:{sys.base_prefix}/lib"
    python = [glibc / "ld-linux-x86-64.so.2", "--library-path", libraries, bare.python]
    which = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert run(*python, "-c", which, cwd=bare.folder) == "glibc 2.28\n"
    first, last = map(float, run(*python, TRAIN, cwd=bare.folder).split())
    assert last < 1e-6 * first


def test_it_finds_the_simd_targets_that_highways_library_does(bare):
    """A wheel has highway_targets.cc in place of the library, which ./dev links."""
    source = """
from edgefold import _core
print(_core.simd_target())
for target in [*_core.simd_targets(), None]:
    _core.set_simd_target(target)
    print(_core.simd_target())
"""
    targets = _core.simd_targets()
    assert bare.run("-c", source).split() == [targets[0], *targets, targets[0]]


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


def test_pip_refuses_another_platform_before_it_fetches_tools(wheel, tmp_path):
    venv = Venv(tmp_path / "venv")
    (site,) = venv.folder.glob("lib/*/site-packages")
    (site / "arm.pth").write_text(
        "import platform; platform.machine = lambda: 'aarch64'"
    )
    (sdist,) = wheel.parent.glob("*.tar.gz")
    with pytest.raises(AssertionError, match="this is Linux on aarch64") as refusal:
        venv.install("--verbose", sdist, EDGEFOLD_CACHE=tmp_path / "cache")
    assert "rattler" not in str(refusal.value)
    assert not (tmp_path / "cache").exists()
