"""A plugin from outside the package is found, is imported late, and can be tested."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import processes

TOY = Path(__file__).parents[1] / "toy"
PRELUDE = """
import sys, numpy as np, edgefold as ef, toygrad
graph = ef.Graph.from_edges([0, 1, 1], [1, 1, 0], 2)
def layer(kind=toygrad.Tensor):
    try:
        return ef.copy_reduce("sum", graph, "src", kind(np.array([3.0, 5.0]))).data.tolist()
    except (TypeError, ImportError) as error:
        return f"{type(error).__name__}: {error}"
"""

FAULTY = """
import numpy as np, edgefold as ef, toygrad, toy_suite, toygrad_edgefold
class Faulty(toygrad_edgefold.ToyBackend):
{}
ef.register_backend(Faulty())
try:
    toy_suite.TestToy().{}()
except AssertionError:
    print("caught")
"""
FAULTS = {
    "test_arrays_are_exported_without_a_copy": """
    def export(self, array):
        return array.data.copy()
""",
    "test_results_are_adopted_without_a_copy": """
    def adopt(self, array, like=None):
        return toygrad.Tensor(np.array(memoryview(array)))
""",
    # It drops the head gradient.
    "test_reducers": """
    def apply(self, call, inputs, record=toygrad.record):
        toygrad.record = lambda inputs, results, pull: record(
            inputs, results, lambda g: pull(toygrad.Tensor(np.ones_like(g.data)))
        )
        return super().apply(call, inputs)
""",
    "test_a_refused_out_is_untouched": """
    def overwrite(self, call, inputs, out):
        call.evaluate_into(inputs, out)
""",
    "test_flat_memory": """
    def adopt(self, array, like=None, kept=[]):
        kept.append(array)
        return super().adopt(array)
""",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    offline = ["--no-build-isolation", "--no-deps", "--no-index", "--no-user"]
    command = [sys.executable, "-m", "pip", "install", "--quiet", *offline]
    subprocess.run([*command, "--target", folder, TOY], check=True)
    return folder


def test_the_plugin_is_imported_only_for_its_own_arrays(site):
    source = """
ef.copy_reduce("sum", graph, "src", np.ones(2))
print("toygrad_edgefold" in sys.modules, layer(), "toygrad_edgefold" in sys.modules)
print(layer(type("Subclass", (toygrad.Tensor,), {})))
"""
    assert (
        processes.run(PRELUDE + source, site) == "False [5.0, 8.0] True\n[5.0, 8.0]\n"
    )


def test_it_passes_the_conformance_suite(site):
    source = f"""
import pytest, toy_suite, full_call
full_call.check(toy_suite.TestToy())
raise SystemExit(pytest.main(["-q", "-p", "no:cacheprovider", {str(TOY / "toy_suite.py")!r}]))
"""
    assert " passed in " in processes.run(source, site, TOY)


@pytest.mark.parametrize("test", FAULTS)
def test_the_suite_catches_a_fault(site, test):
    assert processes.run(FAULTY.format(FAULTS[test], test), site, TOY) == "caught\n"


def test_register_backend_needs_no_entry_point():
    source = """
print(layer())
import toygrad_edgefold
ef.register_backend(toygrad_edgefold.backend)
print(layer())
"""
    before, after = processes.run(PRELUDE + source, TOY / "src").splitlines()
    assert before.startswith("TypeError: data must be an array of a framework")
    assert after == "[5.0, 8.0]"


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        ("backend = 7", "TypeError: the entry point toygrad_edgefold:backend must be"),
        ("import absent", "ModuleNotFoundError: No module named 'absent'"),
    ],
)
def test_a_broken_entry_point_harms_only_its_own_arrays(
    site, tmp_path, plugin, message
):
    broken = shutil.copytree(site, tmp_path / "site")
    (broken / "toygrad_edgefold/__init__.py").write_text(plugin)
    source = "print(layer(), layer(), layer(np.asarray), sep='\\n')"
    first, again, numpy = processes.run(PRELUDE + source, broken).splitlines()
    assert first.startswith(message)
    assert (again, numpy) == (first, "[5.0, 8.0]")
