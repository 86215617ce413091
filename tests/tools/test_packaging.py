"""What the build backend refuses, and what it claims of a wheel."""

import platform
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from hatchling import build
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]

# What the refusal calls a platform, and the one thing that differs there.
PLATFORMS = {
    "macOS": (sys, "platform", "darwin"),
    "Windows": (sys, "platform", "win32"),
    "freebsd14": (sys, "platform", "freebsd14"),
    "Linux on aarch64": (platform, "machine", lambda: "aarch64"),
    "a Linux without glibc": (platform, "libc_ver", lambda: ("", "")),
    "a Linux without glibc, such as Alpine": (
        platform,
        "libc_ver",
        lambda: ("musl", "1"),
    ),
    "a Linux with glibc 2.17": (platform, "libc_ver", lambda: ("glibc", "2.17")),
    "a Linux with glibc 2.5": (platform, "libc_ver", lambda: ("glibc", "2.5")),
    "PyPy": (platform, "python_implementation", lambda: "PyPy"),
    "Python 3.10": (sys, "version_info", (3, 10, 14)),
    "a 32-bit Python": (sys, "maxsize", 2**31 - 1),
    "a free-threaded Python": (sysconfig, "get_config_var", {"Py_GIL_DISABLED": 1}.get),
}


@pytest.fixture
def hook():
    return WheelBuilder(str(ROOT)).get_build_hooks("")["custom"]


@pytest.mark.parametrize("name", PLATFORMS)
@pytest.mark.parametrize("isolated", [True, False])
def test_a_platform_that_cannot_build_is_refused(name, isolated, hook, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as refusal:
        patch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("it builds"))
        patch.setattr(*PLATFORMS[name])
        hook.dependencies() if isolated else hook.initialize("standard", {})
    assert f"because this is {name}" in str(refusal.value)
    assert "It needs Linux on x86-64" in str(refusal.value)


@pytest.mark.parametrize("version", ["2.28", "2.100", "2.40.9000"])
def test_a_glibc_that_is_new_enough_is_accepted(version, hook, monkeypatch):
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", version))
    assert hook.dependencies()


def test_any_platform_can_make_an_sdist(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert build.get_requires_for_build_sdist() == []


def test_the_description_has_no_relative_link():
    description = WheelBuilder(str(ROOT)).metadata.core.readme
    assert "pip install" in description
    assert not re.findall(r"\]\((?!https?:)\S*\)", description)


@pytest.mark.parametrize(
    ("calls", "libraries", "tag"),
    [
        ("PyList_New", [], "manylinux_2_28_x86_64"),
        ("getrandom", [], "manylinux_2_28_x86_64"),
        ("gettid", [], "linux_x86_64"),  # New in glibc 2.30.
        ("zlibVersion", ["-l:libz.so.1"], "linux_x86_64"),
    ],
)
def test_the_tag_is_manylinux_only_if_that_is_true(calls, libraries, tag, tmp_path):
    in_build = ["bash", ROOT / "tools/env/run.sh", "build"]
    (source := tmp_path / "core.c").write_text(
        f"void {calls}(); void f() {{ {calls}(); }}"
    )
    extension = tmp_path / "_core.so"
    link = ["gcc", "-shared", "-fPIC", source, *libraries, "-o", extension]
    subprocess.run([*in_build, *link], check=True)
    command = [*in_build, "bash", ROOT / "tools/wheel/platform_tag.sh", extension]
    assert subprocess.check_output(command, text=True).strip() == tag
