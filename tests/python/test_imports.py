"""The package's imports point one way, and a plugin sees only its interface.

Every import statement counts, in a function or under TYPE_CHECKING too.
"""

import ast
import graphlib
import re
import shutil
from pathlib import Path

import pytest

import edgefold as ef

PACKAGE = Path(ef.__file__).parent
# A module imports only from its own layer and earlier ones. "" is the package itself.
LAYERS = ["_core", "_base", "_graph", "_calls", "_ops", "_plugins", "ops", ""]
LAYERS += ["mpi", "scatter", "pyg", "testing"]
FOR_PYTORCH = ("edgefold.scatter", "edgefold.pyg")  # These serve one framework alone.
PYTORCH = ("torch", "edgefold._plugins.torch")
INTERFACE = "edgefold._plugins.interface"
# These find plugins by name, which is the one import that may point upward.
FINDERS = {"edgefold._base.registry", "edgefold._base.import_hook", "edgefold._plugins"}
FINDERS |= {"edgefold.scatter._install"}  # It finds torch_scatter and PyG.
GRAPH_MEMBERS = {"_image", "_sizes", "_kind", "_native", "_converted"}
GRAPH_MEMBERS |= {"_spare", "_concrete", "_from_image", "_hand_over"}
NAMESAKES = {"ctx.function", "torch.autograd.graph"}  # These are PyTorch's objects.
FRAMEWORKS = r"torch|dynamo|jax|xla|pjrt|chainer|mxnet|cupy"


class Sources:
    def __init__(self, root=PACKAGE):
        self.trees, self.packages = {}, {}
        for path in sorted([*root.rglob("*.py"), *root.glob("*.pyi")]):
            parts = ("edgefold", *path.relative_to(root).with_suffix("").parts)
            module = ".".join(parts).removesuffix(".__init__")
            self.trees[module] = ast.parse(path.read_text())
            self.packages[module] = parts[:-1]

    def nodes(self, module, kind):
        return [node for node in ast.walk(self.trees[module]) if isinstance(node, kind)]

    def imports(self, module):
        """Each module that it imports from, with the name that it takes, if any."""
        for node in self.nodes(module, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        for node in self.nodes(module, ast.ImportFrom):
            package = self.packages[module]
            start = package[: len(package) + 1 - node.level] if node.level else ()
            source = ".".join(filter(None, (*start, node.module)))
            for alias in node.names:
                whole = f"{source}.{alias.name}"
                yield (whole, None) if whole in self.trees else (source, alias.name)

    def own_imports(self, module):
        return [x for x in self.imports(module) if x[0].split(".")[0] == "edgefold"]


def layer(module):
    return LAYERS.index([*module.split("."), ""][1])


def imports_of_aliases(sources):
    """The old module names that pickles use stand for the whole package."""
    found = [to for module in sources.trees for to, _ in sources.own_imports(module)]
    return [to for to in found if to not in sources.trees]


def circle(sources):
    edges = {m: {to for to, _ in sources.own_imports(m)} for m in sources.trees}
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def upward_imports(sources):
    """Plugins may use the package's public names, as anyone's plugin does."""
    return [
        (module, to)
        for module in sources.trees
        for to, _ in sources.own_imports(module)
        if layer(to) > layer(module) and not (to == "edgefold" and plugin_of(module))
    ]


def imports_by_name(sources):
    by_name = r"\b(import_module|__import__|import_after)\b|modules\W+(get\W+)?edgefold"
    return [
        module
        for module, tree in sources.trees.items()
        if module not in FINDERS and re.search(by_name, ast.unparse(tree))
    ]


def frameworks_outside_plugins(sources):
    """And plugins, outside themselves: all else reaches them by the registry."""
    return [
        (module, to)
        for module in sources.trees
        for to, _ in sources.imports(module)
        if not plugin_of(module) and (re.match(FRAMEWORKS, to) or plugin_of(to))
        if not (module.startswith(FOR_PYTORCH) and to.startswith(PYTORCH))
    ]


def plugin_of(module):
    name = re.match(r"edgefold\._plugins\.\w+", module)
    return name[0] if name and module != INTERFACE else None


def imports_past_the_interface(sources):
    return [
        (module, to, name)
        for module in filter(plugin_of, sources.trees)
        for to, name in sources.own_imports(module)
        if not (
            to == INTERFACE
            or plugin_of(to) == plugin_of(module)
            or (to == "edgefold" and name in ef.__all__)
        )
    ]


def members_past_the_interface(sources):
    """Uses of a call's or a graph's members that the interface does not declare."""
    kinds = {"KernelCall", "UserCall", "Graph"}
    declared = {
        *dir(ef.Call),
        *GRAPH_MEMBERS,
        *(x for x in dir(ef.Graph) if x[0] != "_"),
    }
    hidden = {
        item.name if isinstance(item, ast.FunctionDef) else item.target.id
        for module in sources.trees
        for node in sources.nodes(module, ast.ClassDef)
        if node.name in kinds
        for item in node.body
        if isinstance(item, ast.FunctionDef | ast.AnnAssign)
    } - declared
    return [
        (module, ast.unparse(node))
        for module in filter(plugin_of, sources.trees)
        for node in sources.nodes(module, ast.Attribute)
        if node.attr in hidden | {"_core"} and ast.unparse(node) not in NAMESAKES
    ]


def frameworks_in_mpi(sources):
    """Docstrings may name a framework. Code may not."""
    found = []
    for module in (m for m in sources.trees if m.startswith("edgefold.mpi")):
        prose = [node.value for node in sources.nodes(module, ast.Expr)]
        strings = [x for x in sources.nodes(module, ast.Constant) if x not in prose]
        words = [to for to, _ in sources.imports(module)]
        words += map(
            ast.unparse, strings + sources.nodes(module, ast.Name | ast.Attribute)
        )
        found += [(module, x) for x in words if re.search(FRAMEWORKS, x, re.IGNORECASE)]
    return found


# Each check, and a line that breaks it when it is added to a function in that file.
PLANTED = [
    (circle, "_base/devices.py", "from .array import Array"),
    (circle, "_plugins/torch/operators.py", "import edgefold._plugins.torch.backend"),
    (upward_imports, "_graph/sizes.py", "from .._plugins import cupy"),
    (imports_by_name, "_graph/graph.py", "importlib.import_module('edgefold.mpi')"),
    (imports_past_the_interface, "_plugins/cupy.py", "from .. import _core"),
    (imports_past_the_interface, "_plugins/jax/mpi.py", "from ..torch import hooks"),
    (
        imports_past_the_interface,
        "_plugins/array.py",
        "from edgefold import _load_array",
    ),
    (
        members_past_the_interface,
        "_plugins/jax/primitive.py",
        "call_on(image).function",
    ),
    (members_past_the_interface, "_plugins/torch/mpi.py", "mpi_support._core"),
    (imports_of_aliases, "_base/array.py", "from edgefold._kernels import vjp"),
    (imports_by_name, "_base/array.py", "sys.modules['edgefold.mpi']"),
    (frameworks_outside_plugins, "_graph/graph.py", "import jax"),
    (frameworks_outside_plugins, "mpi/_seed.py", "from .._plugins import array"),
    (members_past_the_interface, "_plugins/jax/pytree.py", "graph._shared"),
    (frameworks_in_mpi, "mpi/_seed.py", "return backend.name == 'PyTorch'"),
]
CHECKS = [*dict.fromkeys(check for check, _, _ in PLANTED)]


@pytest.mark.parametrize("check", CHECKS)
def test_the_package_has_none(check):
    assert check(Sources()) == []


@pytest.mark.parametrize(("check", "file", "line"), PLANTED)
def test_a_planted_one_is_found(check, file, line, tmp_path):
    copy = tmp_path / "edgefold"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("*.so", "*.pyc"))
    with open(copy / file, "a") as source:
        source.write(f"\n\ndef late():\n    {line}\n")
    assert check(Sources(copy))
