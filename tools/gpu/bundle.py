"""Builds the folder that checks edgefold on a host with a GPU, but no network or Bazel."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_PYTHON = (3, 12)
_MOST_BYTES = 50 * 10**6
# This maps each file or folder of the checkout to its place in the bundle.
_SOURCES = {
    "bindings/python/edgefold": "edgefold",
    "benchmarks/edgefold_bench": "edgefold_bench",
    "tools/gpu/check.py": "check.py",
    "tools/gpu/gpu_check": "gpu_check",
    "tools/wheel/licenses": "licenses",
    "LICENSE": "LICENSE",
} | {
    name: name
    for name in [
        "tests/gpu",
        "tests/common",
        "tests/python/graphs.py",
        "tests/python/layouts.py",
        "tests/python/reference.py",
    ]
}


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()


def _copy_sources(bundle: Path) -> None:
    for source, place in _SOURCES.items():
        names = _git("ls-files", "--cached", "--others", "--exclude-standard", source)
        for name in names.splitlines():
            target = bundle / place / Path(name).relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            if (ROOT / name).exists():  # git still lists a file that was deleted.
                shutil.copyfile(ROOT / name, target)


def _build_extension(package: Path) -> None:
    command = ["bash", "tools/wheel/build_extension.sh", str(package)]
    subprocess.run(
        ["bash", "tools/env/run.sh", "build", *command],
        check=True,
        cwd=ROOT,
        env=os.environ | {"EDGEFOLD_PYTHON": sys.executable, "EDGEFOLD_CUDA": "1"},
    )


def _has_cuda(bundle: Path) -> bool:
    source = "import edgefold; print(edgefold.build_info()['cuda'])"
    answer = subprocess.check_output(
        [sys.executable, "-B", "-c", source],
        cwd=bundle,
        env=os.environ | {"PYTHONPATH": str(bundle)},
        text=True,
    )
    return answer.strip() == "True"


def _fill(bundle: Path, prebuilt: Path | None) -> None:
    manifest = {
        "commit": _git("rev-parse", "HEAD"),
        "uncommitted_changes": bool(_git("status", "--porcelain")),
        "prebuilt_extension": prebuilt is not None,
        "python": _PYTHON,
    }
    _copy_sources(bundle)
    if prebuilt is None:
        _build_extension(bundle / "edgefold")
    else:
        for library in prebuilt.glob("*.so"):
            shutil.copyfile(library, bundle / "edgefold" / library.name)
    (bundle / "bundle.json").write_text(json.dumps(manifest, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    parser.add_argument(
        "--package",
        type=Path,
        metavar="FOLDER",
        help="take _core.so and its libraries from this folder, instead of building",
    )
    prebuilt = parser.parse_args().package
    if prebuilt is not None and not (prebuilt / "_core.so").is_file():
        parser.error(f"--package must be a folder with _core.so, but is {prebuilt}")
    if sys.version_info[:2] != _PYTHON:
        parser.error(f"the bundle is for Python {_PYTHON}, but this is {sys.version}")

    target = ROOT / "dist/gpu-check"
    target.parent.mkdir(exist_ok=True)
    # The last bundle stays until this one is complete, since `prebuilt` may be in it.
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        bundle = Path(scratch, target.name)
        _fill(bundle, prebuilt)
        if not _has_cuda(bundle):
            sys.exit("gpu-bundle: the extension was built without CUDA")
        size = sum(f.stat().st_size for f in bundle.rglob("*") if f.is_file())
        if size >= _MOST_BYTES:
            sys.exit(
                f"gpu-bundle: {size} bytes are too many; the most is {_MOST_BYTES}"
            )
        shutil.rmtree(target, ignore_errors=True)
        bundle.rename(target)
    print(f"{target}: {size / 1e6:.1f} MB. On the host: python3 {target.name}/check.py")


if __name__ == "__main__":
    main()
