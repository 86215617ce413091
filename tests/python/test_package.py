"""What importing the package does, and what it says about itself."""

import doctest
import inspect
import pickle
import pydoc

import pytest

import edgefold as ef
import graphs
from edgefold import _core
from support import raises, run_python

NUMPY_ALONE = """
import sys
import numpy as np
import edgefold as ef

graph = ef.Graph.from_edges([0], [1], 2)
out, pullback = ef.vjp(ef.copy_reduce, "max", graph, "src", np.ones(2))
pullback(out), graph.edges(), ef.build_info()
print(*sorted({name.partition(".")[0] for name in sys.modules}))
"""

LATE_IMPORT = """
import pickle, sys
import numpy as np
import edgefold as ef

graph = pickle.loads(bytes.fromhex(sys.argv[1]))
out, pullback = ef.vjp(ef.copy_reduce, "sum", graph, "src", np.ones(graph.num_src))

import torch

x = torch.ones(graph.num_src, requires_grad=True)
loss = ef.copy_reduce("sum", graph, "src", x).sum()
loss.backward(retain_graph=True)
print(x.grad.long().tolist())
"""


def test_no_framework_is_imported():
    modules = set(run_python(NUMPY_ALONE).split())
    assert "edgefold" in modules
    assert not modules & {"torch", "jax", "cupy", "scipy", "ml_dtypes", "mpi4py"}


def test_a_pickled_graph_and_a_framework_imported_later():
    """The process also exits cleanly with outputs and their derivatives alive."""
    graph = graphs.small().graph
    printed = run_python(LATE_IMPORT, pickle.dumps(graph).hex())
    assert printed.strip() == str(graph.out_degrees().tolist())


def test_build_info():
    info = ef.build_info()
    assert type(info) is dict
    assert info["simd"] in _core.simd_targets()
    assert type(info["cuda"]) is bool
    assert type(info["mpi"]) is bool


def test_build_info_names_the_target_in_use(simd_target):
    assert ef.build_info()["simd"] == simd_target
    with raises(ValueError, "abacus"):
        _core.set_simd_target("abacus")
    assert ef.build_info()["simd"] == simd_target


def test_help_opens_with_an_example_that_works():
    assert ">>>" in "".join(pydoc.render_doc(ef).splitlines()[:10])
    (example,) = doctest.DocTestFinder(recurse=False).find(ef)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > 0 == failed


@pytest.mark.parametrize(
    ("module", "names"),
    {
        "edgefold": " ".join(sorted({*ef.__all__} - {"ops"})),
        "edgefold._array": "asarray empty",
        "edgefold._attention": "dot_attention gat_attention gatv2_attention",
        "edgefold._backend": "Backend Call",
        "edgefold._function": "Function",
        "edgefold._kernels": "binary_reduce copy_reduce",
        "edgefold._reading": "read_graph",
        "edgefold._registry": "register_backend",
        "edgefold._runtime": "build_info get_num_threads set_num_threads synchronize",
        "edgefold._vjp": "vjp",
        "edgefold.ops._spmm": "copy_u_sum",
    }.items(),
    ids=lambda text: text if "." in text else "",
)
def test_a_pickle_that_holds_a_function_opens_whichever_release_wrote_it(module, names):
    for name in names.split():
        function = getattr(ef.ops if "ops" in module else ef, name)
        assert pickle.loads(f"c{module}\n{name}\n.".encode()) is function
        if inspect.isfunction(function):
            assert b"edgefold._" not in pickle.dumps(function)


@pytest.mark.parametrize("kind", [ef.Backend, ef.Call, ef.Function])
def test_a_class_to_be_subclassed_has_its_source(kind):
    assert inspect.getsource(kind).startswith(f"class {kind.__name__}(")


HOOK_BYPASSED = """
import importlib, sys
from importlib.machinery import PathFinder
import edgefold as ef
from edgefold import mpi

importlib.reload(mpi)
sys.meta_path.insert(0, PathFinder)
import torch
if PathFinder.find_spec("jax"):  # The oldest environment has none.
    import jax

graph, model = ef.Graph.from_edges([0], [1], 2), torch.nn.Linear(1, 1)
step = torch.compile(ef.ops.copy_u_sum, backend="eager", fullgraph=True)
print(step(graph, torch.ones(2)).tolist(), mpi.allreduce_gradients(model) is model)
"""


def test_plugins_load_even_if_another_finder_imports_the_framework():
    assert run_python(HOOK_BYPASSED).strip() == "[0.0, 1.0] True"
