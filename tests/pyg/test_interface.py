"""enable, disable, explain, the command, and errors."""

import subprocess
import sys

import pytest
import torch
import torch_geometric
from comparing import NODES, WIDTH, enabled, features, random_edges
from custom import Custom, inputs
from torch import nn
from torch_geometric.nn import GATConv, GCNConv, MessagePassing, RGCNConv, SAGEConv
from torch_geometric.utils import scatter, softmax

from edgefold import pyg
from edgefold.pyg import _patches


def snapshot():
    functions = [
        scatter,
        softmax,
        MessagePassing.propagate,
        GATConv.propagate,
        GATConv.edge_updater,
    ]
    functions.append(torch.autograd.graph.saved_tensors_hooks.__enter__)
    return dict(vars(MessagePassing)), [
        (f.__code__, f.__kwdefaults__, dict(vars(f))) for f in functions
    ]


def test_disable_puts_everything_back():
    layer = GATConv(WIDTH, WIDTH).double()
    before = snapshot()
    pyg.disable()
    for _ in range(2):
        pyg.enable(min_edges=0)
    assert pyg.is_enabled() and snapshot() != before
    layer(features(), random_edges())
    pyg.disable()
    assert not pyg.is_enabled() and snapshot() == before
    pyg.explain(layer, features(), random_edges())
    assert not pyg.is_enabled() and snapshot() == before


def test_a_class_that_is_defined_later_and_called_by_its_methods():
    with enabled():

        class Later(MessagePassing):
            def forward(self, x, edge_index):
                return self.propagate(edge_index=edge_index, x=x)

        x, edge_index = features().requires_grad_(), random_edges()
        outs = [Later()(x, edge_index), Later().forward(x, edge_index)]
        outs.append(MessagePassing.propagate(Later(), edge_index, x=x))
    assert all("Recorded" in out.grad_fn.name() for out in outs)
    assert "Recorded" not in Later()(x, edge_index).grad_fn.name()


def test_every_stand_in_fits_this_pyg():
    assert len(_patches._diversions()) == len(_patches._STAND_INS)


def test_a_function_that_pyg_has_changed_is_left_alone(monkeypatch):
    monkeypatch.delattr(torch_geometric.utils, "degree")
    monkeypatch.setattr(torch_geometric.utils, "scatter", lambda src, index, new: None)
    assert len(_patches._diversions()) == len(_patches._STAND_INS) - 2


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"gpu": "yes"}, TypeError),
        ({"min_edges": 1.5}, TypeError),
        ({"min_edges": -1}, ValueError),
    ],
)
def test_bad_settings(options, error):
    with pytest.raises(error, match=next(iter(options))):
        pyg.enable(**options)
    assert not pyg.is_enabled()


def test_the_report():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.convs = nn.ModuleList([GCNConv(WIDTH, WIDTH)]).double()
            self.own = Custom(lambda s, v, u, e, i: u.erf())

        def forward(self, x, edge_index, model):
            x = self.convs[0](self.convs[0](x, edge_index), edge_index)
            return self.own(x, edge_index, model)

    x, edge_index, e = inputs()
    report = pyg.explain(Model(), x, edge_index, model=e)
    assert [(row.layer, row.fused, row.reason) for row in report] == [
        ("convs.0", True, None),
        ("convs.0", True, None),
        ("own", False, "erf"),
    ]
    assert str(report).splitlines()[::3] == [
        "layer    class    fused  reason",
        "own      Custom   no     erf",
    ]


def changed(edge_index, row, value):
    edge_index = edge_index.clone()
    edge_index[row, 5] = value
    return edge_index


def message(function):
    return lambda x, index: Custom(function)(x, index, features(index.size(1), 4))


MISTAKES = [
    lambda x, index: SAGEConv(WIDTH, 2).double()(x, changed(index, 0, NODES)),
    lambda x, index: SAGEConv(WIDTH, 2).double()(x, changed(index, 1, NODES)),
    lambda x, index: SAGEConv(WIDTH, 2).double()(x, changed(index, 0, -1)),
    lambda x, index: GCNConv(WIDTH, 2).double()(x, changed(index, 0, NODES)),
    lambda x, index: GCNConv(WIDTH, 2).double()(x, changed(index, 1, -1)),
    lambda x, index: GCNConv(WIDTH, 2).double()(x, index, x[:, 0]),
    lambda x, index: GATConv(WIDTH, 2).double()(x, changed(index, 1, NODES)),
    lambda x, index: GATConv(WIDTH, 2, edge_dim=WIDTH).double()(x, index, x),
    lambda x, index: SAGEConv(WIDTH, 2).double()(x, index.double()),
    lambda x, index: SAGEConv(WIDTH, 2).double()(x, index.t()),
    lambda x, index: SAGEConv(WIDTH, 2).double()(x, index.tolist()),
    lambda x, index: SAGEConv(WIDTH, 2).double()(x, index, (NODES, 3)),
    lambda x, index: RGCNConv(WIDTH, 2, 3).double()(x, index),
    lambda x, index: RGCNConv(WIDTH, 2, 3).double()(x, index, index[0]),
    lambda x, index: RGCNConv(WIDTH, 2, 3)(x, index, index[0] % 3),
    lambda x, index: RGCNConv(3, 2, 3).double()(x, index, index[0] % 3),
    lambda x, index: scatter(x, index[0, :NODES], 0, 2),
    lambda x, index: scatter(x, index[0, :NODES], 0, -1),
    lambda x, index: scatter(x, index[0]),
    lambda x, index: scatter(x, index[0, :NODES], reduce="median"),
    message(lambda s, v, u, e, i: u + e),
    message(lambda s, v, u, e, i: u.view(-1, 3)),
    message(lambda s, v, u, e, i: u.sum(2)),
    message(lambda s, v, u, e, i: u[:, WIDTH]),
    message(lambda s, v, u, e, i: u @ s.lin.weight.float()),
    message(lambda s, v, u, e, i: s.lin_edge(u)),
    message(lambda s, v, u, e, i: s.table(s.types + 1)),
    message(lambda s, v, u, e, i: u[:, :1].add_(v)),
    message(lambda s, v, u, e, i: u if u > 0 else v),
]


@pytest.mark.parametrize("mistake", MISTAKES, ids=range(len(MISTAKES)))
def test_an_error_is_pygs_own(mistake):
    x, edge_index = features(), random_edges()
    with pytest.raises(Exception) as expected:
        mistake(x, edge_index)
    with enabled(), pytest.raises(expected.type) as actual:
        mistake(x, edge_index)
    assert str(actual.value) == str(expected.value)
    assert torch._C._len_torch_function_stack() == 0


SCRIPT = """
import pickle, sys
import beside
from edgefold import pyg

class Own: ...

assert __name__ == "__main__" and pickle.loads(pickle.dumps(Own)) is Own
print(pyg.is_enabled(), sys.argv[1:])
sys.exit(7)
"""


def test_the_command_runs_a_script_as_python_does(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    (tmp_path / "beside.py").touch()
    command = [
        sys.executable,
        "-m",
        "edgefold.pyg",
        tmp_path / "train.py",
        "--",
        "-h",
        "-m",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (7, "True ['--', '-h', '-m']\n"), (
        done.stderr
    )


@pytest.mark.parametrize("arguments", [[], ["missing.py"]])
def test_the_command_needs_a_script(arguments, monkeypatch, capsys):
    from edgefold.pyg.__main__ import main

    monkeypatch.setattr(sys, "argv", ["edgefold.pyg", *arguments])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert ("missing.py" if arguments else "name the script") in capsys.readouterr().err


def test_without_pyg_the_error_says_what_to_install():
    program = "import sys; sys.modules['torch_geometric'] = None; import edgefold.pyg"
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )
    assert "ImportError: edgefold.pyg needs PyTorch Geometric" in done.stderr
    assert "edgefold[pyg]" in done.stderr
