"""`edgefold.scatter` against torch_scatter itself, which the dgl environment has."""

import inspect
import json

import pytest
import torch
import torch_scatter

import edgefold.scatter as es
from edgefold_bench import _timing
from edgefold_bench._flags import Parser
from edgefold_bench._scatter import command
from scatter_cases import COMPOSITES, NAMES, assert_same, calls, evaluate

FUNCTIONS = sorted({*torch_scatter.__all__} - {"torch_scatter", "__version__"})


def compare(name, src, ids, options, gradient=False):
    ours, theirs = (
        evaluate(getattr(library, name), src, ids, options, gradient)
        for library in (es, torch_scatter)
    )
    if name.startswith("segment") and name.split("_")[1] in ("min", "max"):
        # Where nothing wins, torch_scatter repeats the position of an earlier winner.
        entries = src.size(ids.dim() - 1)
        theirs[1] = theirs[1].masked_fill(ours[1] == entries, entries)
        if gradient and "out" in options:  # And it sends the gradient there.
            del ours[2], theirs[2]
    assert_same(ours, theirs, (src, ids, options))


def defined_calls(name, dtype, special=False):
    """Leaves out the empty inputs that torch_scatter mishandles."""
    for src, ids, options in calls(name, dtype, special):
        if name.startswith("gather") and ids.numel() == 0:
            continue  # It crashes.
        is_unsized = src.numel() == 0 and not options.keys() - {"dim"}
        is_hard = ids.numel() or name == "scatter_logsumexp"
        if name.startswith("scatter") and is_unsized and is_hard:
            continue  # It cannot count the groups.
        yield src, ids, options


def test_names_and_version():
    assert sorted({*es.__all__} - {"install"}) == FUNCTIONS
    assert es.__version__ == torch_scatter.__version__


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signatures(name):
    ours, theirs = (
        [(x.name, x.kind, x.default) for x in inspect.signature(f).parameters.values()]
        for f in (getattr(es, name), getattr(torch_scatter, name))
    )
    assert ours == theirs


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_floating_results(name, special, dtype):
    for src, ids, options in defined_calls(name, dtype, special):
        if name.split("_")[1] in ("mean", "mul", "std"):  # Where these overflow varies.
            src = src.masked_fill(src == torch.finfo(dtype).min, 3)
        compare(name, src, ids, options)


@pytest.mark.parametrize("name", [x for x in NAMES if x not in COMPOSITES])
@pytest.mark.parametrize("dtype", ["int64", "int8", "float16", "bfloat16"])
def test_other_types(name, dtype):
    for call in defined_calls(name, getattr(torch, dtype)):
        compare(name, *call)


@pytest.mark.parametrize("name", NAMES)
def test_gradients(name):
    for src, ids, options in defined_calls(name, torch.float64):
        # torch_scatter's own backward pass fails on these.
        if name.endswith("coo") and ids.shape[:-1] == (1,):
            continue
        if name == "gather_csr" and not ids.any():
            continue
        if src.numel() and not (name == "scatter_logsumexp" and "out" in options):
            compare(name, src, ids, options, gradient=True)


@pytest.mark.parametrize("name", ["scatter_sum", "scatter_mean", "scatter_max"])
@pytest.mark.parametrize("dim", [0, 1])
def test_large_data(name, dim):
    torch.manual_seed(0)
    src, index = torch.randint(99, (20_000, 64)).float(), torch.randint(999, (20_000,))
    compare(name, src.movedim(0, dim).contiguous(), index, {"dim": dim}, gradient=True)


def test_install_leaves_it_alone():
    es.install()
    import torch_scatter as imported

    assert imported is torch_scatter is not es


def test_the_benchmark(monkeypatch, tmp_path):
    monkeypatch.setattr(_timing, "_MAX_ROUNDS", 1)
    path = tmp_path / "results.json"
    command.scatter(Parser(), ["--rows", "500", "--quick", "--json", str(path)])
    cells = json.loads(path.read_text())["cells"]
    assert [cell["fastest_peer"] for cell in cells] == ["torch_scatter"] * 12
