"""Hatchling hook that adds the compiled extension to a wheel."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


# Not subscripted, since hatchling's type parameters vary between its releases.
class ExtensionHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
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
        build_data["infer_tag"] = True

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
