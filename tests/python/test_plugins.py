"""What holds of every plugin's source, and of the way in which one is registered."""

import ast
import re
from pathlib import Path

import pytest

import edgefold as ef
from support import raises, run_python

PLUGINS = Path(ef.__file__).parent / "_plugins"
TOY = Path(__file__).parents[1] / "toy/src/toygrad_edgefold/__init__.py"
OPS = r"binary_reduce|copy_reduce|ReduceFunction|spmm|sddmm|softmax|attention|reducer"
OP_STRINGS = r"""["'](sum|mean|max|min|prod|none|add|sub|mul|div|dot|copy)["']"""


@pytest.mark.parametrize(
    "path",
    [*sorted(PLUGINS.rglob("*.py")), TOY],
    ids=lambda p: f"{p.parent.name}/{p.name}",
)
def test_no_plugin_names_an_op(path):
    # MXNet's grad_req="add" is not ours.
    source = path.read_text().replace('grad_req="add"', "")
    assert not re.search(f"{OPS}|{OP_STRINGS}", source, re.IGNORECASE)


@pytest.mark.parametrize("name", ["chainer", "mxnet"])
def test_the_public_interface_is_enough(name):
    # Models for edgefold.mpi have no public interface.
    paths = [path for path in PLUGINS.glob(f"{name}/*.py") if path.stem != "mpi"]
    files = {path.stem: path.read_text() for path in paths}
    nodes = [node for text in files.values() for node in ast.walk(ast.parse(text))]
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    imports = [node for node in imports if {x.name for x in node.names} - files.keys()]
    ours = [node for node in imports if node.level or "edgefold" in node.module]
    assert [node.module for node in ours] == ["edgefold"]
    assert {alias.name for alias in ours[0].names} <= set(ef.__all__)
    attributes = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    assert not [name for name in attributes if re.match("_[a-z]", name)]


def test_the_suite_imports_no_test_runner_or_framework():
    modules = run_python("import sys, edgefold.testing; print(*sys.modules)").split()
    assert "edgefold.testing" in modules
    assert not {*modules} & {"pytest", "torch", "jax", "ml_dtypes", "chainer", "mxnet"}


def test_register_backend_checks_its_argument():
    class Untyped(ef.Backend):
        describe = export = adopt = None

    with raises(TypeError, "backend", "edgefold.Backend"):
        ef.register_backend(Untyped)
    with raises(TypeError, "backend.array_types"):
        ef.register_backend(Untyped())
