"""Hatchling hook that adds the compiled extension to a wheel."""

# An old Python must get far enough to be told that it is too old.
from __future__ import annotations

import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import sys_tags

# It fetches the compiler and Bazel. The version is that of dev.lock.
_RATTLER = "py-rattler==0.26.0"
_SYSTEMS = {"darwin": "macOS", "win32": "Windows"}


def _obstacle() -> str | None:
    """What this platform is, if that keeps it from building."""
    if sys.platform != "linux":
        return _SYSTEMS.get(sys.platform, sys.platform)
    if platform.machine() != "x86_64":
        return f"Linux on {platform.machine()}"
    libc, version = platform.libc_ver()
    if libc != "glibc":
        return "a Linux without glibc, such as Alpine"
    if [int(part) for part in version.split(".")[:2]] < [2, 28]:
        return f"a Linux with glibc {version}"
    if platform.python_implementation() != "CPython":
        return platform.python_implementation()
    if sys.version_info < (3, 11):  # noqa: UP036
        return f"Python {sys.version_info[0]}.{sys.version_info[1]}"
    if sys.maxsize < 2**32:
        return "a 32-bit Python"
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "a free-threaded Python"
    return None


def _check_platform() -> None:
    if obstacle := _obstacle():
        raise SystemExit(
            f"edgefold cannot be installed here, because this is {obstacle}. It needs "
            "Linux on x86-64 with glibc 2.28 or later, and a standard build of "
            "CPython 3.11 or later."
        )


# Not subscripted, since hatchling's type parameters vary between its releases.
class ExtensionHook(BuildHookInterface):  # type: ignore[type-arg]
    def dependencies(self) -> list[str]:
        # pip calls this before it downloads anything large.
        _check_platform()
        return [_RATTLER]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        _check_platform()  # With --no-build-isolation, pip skips dependencies().
        if version == "editable":
            raise SystemExit(
                "edgefold: editable installs are not supported; "
                "`./dev python` imports the checkout, with edits live"
            )
        self._scratch = tempfile.TemporaryDirectory(prefix="edgefold-wheel-")
        staged = Path(self._scratch.name, "edgefold")
        compile_extension = ["bash", "tools/wheel/build_extension.sh", str(staged)]
        subprocess.run(
            ["bash", "tools/env/run.sh", "build", *compile_extension],
            check=True,
            cwd=self.root,
            env=os.environ | {"EDGEFOLD_PYTHON": self._python_with_headers()},
        )
        for file in staged.iterdir():
            build_data["force_include"][str(file)] = f"edgefold/{file.name}"
        build_data["pure_python"] = False
        build_data["tag"] = self._tag(staged / "_core.so")

    def _tag(self, extension: Path) -> str:
        script = ["bash", "tools/wheel/platform_tag.sh", str(extension)]
        platform_tag = subprocess.check_output(
            ["bash", "tools/env/run.sh", "build", *script], cwd=self.root, text=True
        )
        python = next(iter(sys_tags()))
        return f"{python.interpreter}-{python.abi}-{platform_tag.strip()}"

    def _python_with_headers(self) -> str:
        """This one; or, as on Debian without python3-dev, another of its version."""
        if Path(sysconfig.get_path("include"), "Python.h").exists():
            return sys.executable
        spec = Path(self._scratch.name, "python.in")
        spec.write_text(f"python={sysconfig.get_python_version()}\n")
        prefix = spec.with_suffix("")
        subprocess.run(
            [sys.executable, "tools/env/conda_forge.py", "install", spec, prefix],
            check=True,
            cwd=self.root,
        )
        return str(prefix / "bin/python")

    def finalize(
        self, version: str, build_data: dict[str, Any], artifact_path: str
    ) -> None:
        self._scratch.cleanup()
