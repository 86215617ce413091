"""Each snippet of the README and the manual works as it says."""

import importlib
import inspect
import os
import re
import subprocess
import sys
import tomllib
import types

import pytest

import edgefold as ef
import manual
from edgefold import pyg
from manual import ROOT

# Commands that build or test the project itself, and the file that runs each.
RUN_ELSEWHERE = {
    "pip install .": ("tests/install/conftest.py", '"pip", "wheel"'),
    "./dev test": (".ci/run", "./dev test\n"),
    "./dev demo": ("tests/install/test_wheel.py", "demo.py"),
}
MPIRUN_AS_ANY_USER = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,sm",
}


def test_no_language_is_left_out():
    in_test_workspace = {"starlark", "bazelrc", "cpp"}
    # Text is signatures, formulas and diagrams.
    assert manual.languages() == {"python", "sh", "toml", "text"} | in_test_workspace


def undo_stand_ins():
    """A snippet's `pyg.enable()` or `scatter.install()` must not reach other tests."""
    pyg.disable()
    for name in [x for x in sys.modules if x.startswith("torch_scatter")]:
        del sys.modules[name]


@pytest.mark.parametrize("name", manual.snippets("python"))
def test_python(name, capsys, monkeypatch, request):
    request.addfinalizer(undo_stand_ins)
    monkeypatch.syspath_prepend(ROOT / "tests/toy/src")
    source = manual.snippets("python")[name]
    # torch.compile looks a function's module up by name.
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
    exec(source, names := vars(module))  # noqa: S102
    if "TestToy" in names:
        ef.register_backend(importlib.import_module("toygrad_edgefold").backend)
        names["TestToy"]().test_reducers()
    else:
        assert (
            capsys.readouterr().out.splitlines() == manual.promised_output(source) != []
        )


@pytest.mark.parametrize("name", manual.snippets("sh"))
def test_shell(name, tmp_path):
    (tmp_path / "links.csv").write_text("source,target\n0,1\n1,2\n")
    (tmp_path / "train.py").write_text(manual.snippets("python")["distributed.md-0"])
    for line in manual.snippets("sh")[name].splitlines():
        command = line.partition("#")[0].strip()
        if command in RUN_ELSEWHERE:
            file, words = RUN_ELSEWHERE[command]
            assert words in (ROOT / file).read_text()
            continue
        subprocess.run(
            command,
            shell=True,
            check=True,
            cwd=tmp_path,
            timeout=300,
            env=os.environ | MPIRUN_AS_ANY_USER,
        )


def test_the_entry_point_is_the_toy_plugins():
    (snippet,) = manual.snippets("toml").values()
    real = tomllib.loads((ROOT / "tests/toy/pyproject.toml").read_text())
    assert (
        tomllib.loads(snippet)["project"]["entry-points"]
        == real["project"]["entry-points"]
    )


def test_signatures():
    text = "".join(manual.snippets("text").values())
    found = re.findall(r"^ef\.([\w.]+)\((.*?)\)", text, re.MULTILINE | re.DOTALL)
    assert len(found) >= 8
    for name, parameters in found:
        documented, actual = (
            [
                (p.name, p.kind, p.default)
                for p in inspect.signature(function).parameters.values()
            ]
            for function in (
                eval(f"lambda {' '.join(parameters.split())}: 0"),
                eval(name, vars(ef)),
            )
        )
        assert documented == actual


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
            ]


def test_the_readme_opens_with_a_short_example():
    assert len(manual.snippets("python")["README.md-0"].splitlines()) <= 10
