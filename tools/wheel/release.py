"""Builds and checks the sdist, and from it a wheel for each supported Python."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_PLATFORM = "manylinux_2_28_x86_64"
_OLDEST_GLIBC = "x86_64-conda-linux-gnu/sysroot/lib64"


def _supported_pythons() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return re.findall(r"Python :: (3\.\d+)", " ".join(project["classifiers"]))


def _run(*command: str | Path) -> str:
    """Returns what the command prints. It cannot import the checkout."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
    done = subprocess.run(
        command, cwd=ROOT, env=variables, stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{done.stdout}wheels: this failed: {' '.join(map(str, command))}")
    return done.stdout.strip()


def _environment(name: str) -> Path:
    return Path(_run("bash", "tools/env/create.sh", name))


def _install_python(version: str, prefix: Path) -> None:
    spec = prefix.with_name(f"{prefix.name}.in")
    # The ABI's name rules out the free-threaded build. NumPy needs the C++ runtime.
    abi = f"cp{version.replace('.', '')}"
    spec.write_text(f"python={version}\npython_abi={version}=*_{abi}\nlibstdcxx\n")
    _run(sys.executable, "tools/env/conda_forge.py", "install", spec, prefix)


def _audit(wheel: Path) -> None:
    report = _run(_environment("publish") / "bin/auditwheel", "show", wheel)
    found = re.search(r'platform\s+tag:\s+"manylinux_2_(\d+)_x86_64"', report)
    if not found or int(found[1]) > 28 or not wheel.stem.endswith(_PLATFORM):
        sys.exit(f"{report}\nwheels: {wheel.name} is not fit for {_PLATFORM}")


def _train_on_oldest_glibc(python: Path, prefix: Path) -> None:
    glibc = _environment("build") / _OLDEST_GLIBC
    loader = (glibc / "ld-linux-x86-64.so.2", "--library-path", f"{glibc}:{prefix}/lib")
    losses = _run(*loader, python, "tests/install/train_with_numpy.py")
    first, last = map(float, losses.split())
    if not last < 1e-6 * first:
        sys.exit(f"wheels: under {python}, the loss went from {first} to {last}")


def _build_wheel(sdist: Path, version: str) -> Path:
    with tempfile.TemporaryDirectory(prefix="edgefold-python-") as scratch:
        prefix, venv = Path(scratch, "python"), Path(scratch, "venv")
        _install_python(version, prefix)
        _run(prefix / "bin/python", "-m", "venv", venv)
        pip = (venv / "bin/python", "-m", "pip", "--disable-pip-version-check")
        _run(*pip, "wheel", "--no-deps", "--no-cache-dir", "-w", scratch, sdist)
        (wheel,) = Path(scratch).glob("*.whl")
        _audit(wheel)
        _run(*pip, "install", "--no-compile", "--only-binary", ":all:", wheel)
        _train_on_oldest_glibc(venv / "bin/python", prefix)
        has_cuda = "import edgefold; print(edgefold.build_info()['cuda'])"
        cuda = _run(venv / "bin/python", "-c", has_cuda)
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB, CUDA: {cuda}")
        return Path(shutil.move(wheel, sdist.parent))


def main() -> None:
    supported = _supported_pythons()
    parser = argparse.ArgumentParser(prog="./dev wheels", description=__doc__)
    parser.add_argument(
        "pythons", nargs="*", metavar="PYTHON", help=f"of {', '.join(supported)}"
    )
    pythons = parser.parse_args().pythons or supported
    if not {*pythons} <= {*supported}:
        parser.error(f"PYTHON must be among {', '.join(supported)}")

    target = ROOT / "dist/wheels"
    target.parent.mkdir(exist_ok=True)
    # Nothing reaches the folder that is uploaded until every check has passed.
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        staged = Path(scratch, target.name)
        _run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", staged)
        (sdist,) = staged.iterdir()
        wheels = []
        for version in dict.fromkeys(pythons):
            print(f"Building for Python {version}", flush=True)
            wheels.append(_build_wheel(sdist, version))
        twine = _environment("publish") / "bin/twine"
        _run(twine, "check", "--strict", sdist, *wheels)
        shutil.rmtree(target, ignore_errors=True)
        staged.rename(target)
    print(f"{target} is ready to upload.")


if __name__ == "__main__":
    main()
