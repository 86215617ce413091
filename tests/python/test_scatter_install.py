"""`edgefold.scatter.install()`, which changes imports, and so needs new interpreters."""

import importlib.util
import sys

import pytest

import edgefold.scatter as es
import processes

STANDS_IN = """
import sys
import edgefold.scatter as es

es.install()
es.install()
assert "torch_geometric" not in sys.modules

import torch
import torch_scatter
import torch_scatter.utils
from torch_scatter import *
from torch_scatter.composite import scatter_softmax
from torch_scatter.composite.std import scatter_std
from torch_scatter.scatter import broadcast, scatter_max
from torch_scatter.segment_coo import gather_coo
from torch_scatter.segment_csr import segment_csr

assert torch_scatter is es and torch_scatter.scatter is scatter
assert scatter_softmax is es.scatter_softmax is torch_scatter.composite.scatter_softmax
assert broadcast is torch_scatter.utils.broadcast
print(torch_scatter.__version__, broadcast(torch.arange(2), torch.ones(2, 2), 0).tolist())
"""
PYG_IS_UNAWARE = """
import torch_geometric.typing, torch_geometric.utils._scatter, torch_scatter

assert torch_scatter is es
assert torch_geometric.typing.WITH_TORCH_SCATTER is False
assert torch_geometric.utils._scatter.torch_scatter is object
"""
HAS_PYG = importlib.util.find_spec("torch_geometric") is not None


@pytest.fixture
def broken(tmp_path):
    """A folder with a torch_scatter that was built for another PyTorch."""
    (tmp_path / "torch_scatter.py").write_text("raise OSError('undefined symbol')")
    return tmp_path


def test_it_replaces_a_broken_one_and_hides_from_a_later_pyg(broken):
    source = STANDS_IN + (PYG_IS_UNAWARE if HAS_PYG else "")
    assert processes.run(source, broken) == "2.1.2 [[0, 0], [1, 1]]\n"


def test_it_leaves_one_that_imports(monkeypatch, tmp_path):
    (tmp_path / "torch_scatter.py").write_text("IS_REAL = True")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(
        sys.modules, "torch_scatter", None
    )  # It is restored afterwards.
    del sys.modules["torch_scatter"]
    es.install()
    assert sys.modules["torch_scatter"].IS_REAL


@pytest.mark.skipif(not HAS_PYG, reason="needs PyG")
def test_it_hides_from_an_earlier_pyg(broken):
    start = "import torch_geometric, edgefold.scatter as es\nes.install()"
    source = start + PYG_IS_UNAWARE + "print(torch_scatter.__name__)"
    assert processes.run(source, broken) == "edgefold.scatter\n"


def test_it_says_that_it_needs_pytorch():
    source = """
import sys
sys.modules["torch"] = None
try:
    import edgefold.scatter
except ImportError as error:
    print(error)
"""
    assert processes.run(source).startswith("edgefold.scatter needs PyTorch")
