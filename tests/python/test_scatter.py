"""`edgefold.scatter` against plain loops. tests/frameworks has torch_scatter itself."""

import pickle
from functools import partial

import pytest
import torch

import edgefold.scatter as es
from edgefold.scatter import _csr, _groups, _kernel_groups, _small_sums
from scatter_cases import (
    COMPOSITES,
    COO,
    CSR,
    NAMES,
    SCATTERS,
    assert_same,
    calls,
    evaluate,
    values,
)
from scatter_reference import reference

X = torch.tensor([[1.0, 6.0], [5.0, 2.0], [3.0, 4.0], [7.0, 8.0]])
INDEX, INDPTR = torch.tensor([0, 0, 2, 2]), torch.tensor([0, 2, 2, 4])


@pytest.fixture(params=["kernels", "torch"])
def route(request, monkeypatch):
    """Small inputs take the way that large ones do, or the way that a GPU's do."""
    if request.param != "small":
        monkeypatch.setattr("edgefold.scatter._scatter.small_sum", lambda *_: None)
    if request.param == "torch":
        for module in (_groups, _csr):
            monkeypatch.setattr(module, "kernels_take", lambda _: False)


def check(name, dtype, special=False):
    for src, ids, options in calls(name, dtype, special):
        expected = reference(name, src, ids, **options)
        results = evaluate(getattr(es, name), src, ids, options)
        assert_same(results[: len(expected)], expected, (src, ids, options))
        assert results[0].is_contiguous()
        if "out" in options and name != "scatter_std":
            assert results[0] is results[-1]


@pytest.mark.parametrize("name", NAMES)
def test_floating_results(name, route):
    check(name, torch.float32)
    if name not in ("scatter_std", "scatter_mul"):  # These would overflow on the way.
        check(name, torch.float64, special="mean" not in name)


def test_small_sums():
    check("scatter_sum", torch.float32)
    check("scatter_sum", torch.float64, special=True)


@pytest.mark.parametrize("name", [x for x in NAMES if x not in COMPOSITES])
@pytest.mark.parametrize("dtype", ["int64", "float16", "bfloat16"])
def test_other_types(name, dtype):
    check(name, getattr(torch, dtype))


@pytest.mark.parametrize("name", COMPOSITES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_composites_keep_a_half_type(name, dtype, route):
    result = getattr(es, name)(X.to(dtype), INDEX, 0)
    assert_same([result], reference(name, X.to(dtype), INDEX, 0))


def test_a_mean_of_halves_counts_exactly(route):
    src, index = torch.full((70_000,), 3.0).half(), torch.zeros(70_000).long()
    assert es.scatter_mean(src, index).tolist() == [3.0]


@pytest.mark.parametrize("name", [x for x in NAMES if "add" not in x])
@pytest.mark.parametrize("route", ["kernels", "torch"], indirect=True)
def test_first_and_second_derivatives(name, route):
    for src, ids, options in calls(name, torch.float64):
        if src.dim() != 3 or ids.dim() == 2 and len(ids) == 1 or "dim_size" in options:
            continue
        if name == "scatter_std" and "out" not in options:
            options["dim_size"] = 5  # The square root has no derivative at 0.
            options["out"] = torch.ones_like(es.scatter_sum(src, ids, **options))

        def function(src, *out, ids=ids, options=options):
            extra = {"out": out[0].clone()} if out else {}
            result = getattr(es, name)(src, ids, **options | extra)
            return result[0] if isinstance(result, tuple) else result

        inputs = [src, *[options[x] for x in options if x == "out"]]
        inputs = [(x + torch.rand_like(x) / 2).requires_grad_() for x in inputs]
        assert torch.autograd.gradcheck(function, inputs, fast_mode=True)
        assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


def test_the_first_of_a_tie_gets_the_gradient(route):
    src = torch.tensor([1.0, torch.nan, 2.0, 2.0, -torch.inf], requires_grad=True)
    es.scatter_max(src, torch.tensor([0, 0, 0, 0, 1]))[0].sum().backward()
    assert src.grad.tolist() == [0, 0, 1, 0, 0]


def test_the_gradient_of_a_product_is_exact_at_zero(route):
    src = torch.tensor([0.0, 2.0, 3.0], requires_grad=True)
    es.scatter_mul(src, torch.tensor([0, 0, 0])).backward()
    assert src.grad.tolist() == [6, 0, 0]


@pytest.mark.parametrize("name", ["scatter_sum", "scatter_mean", "scatter_max"])
def test_data_and_results_may_change_in_place(name, route):
    src = X.clone().requires_grad_()
    hidden = src * 1
    result = es.scatter(hidden, INDEX, 0, reduce=name.removeprefix("scatter_"))
    hidden.zero_()
    result.mul_(2).sum().backward()
    assert src.grad.sum() == (16 if name == "scatter_sum" else 8)


@pytest.mark.parametrize("threads", [1, 3])
def test_argmax_in_a_group_that_threads_share(threads, set_threads):
    set_threads(threads)
    torch.manual_seed(0)
    src, index = torch.randint(9999, (40_000, 2)).float(), torch.randint(2, (40_000,))
    expected = reference("scatter_max", src, 2 * index, 0)
    assert_same([*es.scatter_max(src, 2 * index, 0)], expected)


@pytest.mark.parametrize("name", [*SCATTERS, *COMPOSITES])
@pytest.mark.parametrize("stretch", [False, True])
def test_large_floating_data_runs_on_the_kernels(name, stretch, monkeypatch):
    built, build = [], _kernel_groups._build
    monkeypatch.setattr(
        _kernel_groups, "_build", lambda *args: built.append(args) or build(*args)
    )
    src = torch.ones(_small_sums._SMALL // 64, 64)
    index = torch.arange(len(src)) % 7
    getattr(es, name)(src, index[:, None].expand_as(src) if stretch else index, 0)
    assert len(built) == 1


@pytest.mark.parametrize("name", CSR)
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_entries_outside_the_runs_are_left_out(name, dtype):
    src, indptr = values((9, 2), dtype), torch.tensor([2, 4, 4, 7])
    expected = reference(name, src[2:7], indptr - 2)
    expected[1:] = [torch.where(arg == 5, 9, arg + 2) for arg in expected[1:]]
    assert_same(evaluate(getattr(es, name), src, indptr, {}), expected)


def test_a_gather_leaves_entries_outside_the_runs(route):
    src, indptr = torch.tensor([1.0, 2.0]), torch.tensor([1, 2, 4])
    assert es.gather_csr(src, indptr).tolist() == [0, 1, 2, 2]
    assert es.gather_csr(src, indptr, torch.full((5,), 9.0)).tolist() == [9, 1, 2, 2, 9]


@pytest.mark.parametrize("name", [*SCATTERS, *COO, *CSR])
def test_reduce_names_a_function(name):
    family, reduce, *form = name.split("_")
    ids = {"csr": (INDPTR,), "coo": (INDEX,)}.get("".join(form), (INDEX, 0))
    result = getattr(es, "_".join([family, *form]))(X, *ids, reduce=reduce)
    assert_same(result, reference(name, X, *ids)[0])


@pytest.mark.parametrize("route", ["small", "kernels", "torch"], indirect=True)
def test_unusual_arguments(route):
    expected = reference("scatter_sum", X, INDEX, 0)[0]
    strided = torch.stack([INDEX, INDEX + 1, INDEX], 1)[:, 2]
    assert_same(es.scatter_sum(X, strided, 0), expected)
    assert_same(es.scatter_sum(X, INDEX.int(), 0), expected)
    assert_same(es.scatter_sum(X, INDEX, 0, dim_size=INDEX.max() + 1), expected)
    assert_same(es.scatter_sum(X.T.contiguous().T, INDEX, 0), expected)
    assert_same(es.scatter_sum(X, torch.tensor([0]), 0), X.sum(0, keepdim=True))
    assert_same(es.scatter_sum(X, INDEX, 0, torch.zeros(2, 3).T), expected)
    assert es.scatter_sum(X[:, 0] > 6, INDEX).tolist() == [False, False, True]
    assert es.segment_csr(X, INDPTR[:0]).shape == (0, 2)
    assert pickle.loads(pickle.dumps(es.scatter_sum)) is es.scatter_sum


def model(x):
    value, arg = es.scatter_max(x, INDEX, 0, dim_size=3)
    weights = es.scatter_softmax(x, INDEX, 0, dim_size=3)
    total = es.scatter_sum(weights * x, INDEX, 0, dim_size=3)
    runs = es.segment_csr(x, INDPTR, reduce="min") + es.segment_mean_csr(x, INDPTR)
    return (es.gather_coo(value * arg + total + runs, INDEX) ** 2).sum()


def gradient(function, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(function(x), x)[0]


def test_compile_needs_no_graph_break():
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    assert_same(gradient(compiled, X), gradient(model, X))


def test_transforms():
    expected, batch = gradient(model, X), torch.stack([X, -X])
    assert_same(torch.func.grad(model)(X), expected)
    assert_same(torch.func.jvp(model, (X,), (X,))[1], (expected * X).sum())
    assert_same(torch.vmap(model)(batch), torch.stack([model(X), model(-X)]))
    with torch.autograd.forward_ad.dual_level():
        dual = model(torch.autograd.forward_ad.make_dual(X, X))
        tangent = torch.autograd.forward_ad.unpack_dual(dual).tangent
    assert_same(tangent, (expected * X).sum())


@pytest.mark.parametrize("route", ["small", "kernels", "torch"], indirect=True)
def test_vmap_over_the_index_and_over_a_gradient(route):
    indices = torch.stack([INDEX, 2 - INDEX])
    total = partial(es.scatter_sum, X, dim=0, dim_size=3)
    assert_same(torch.vmap(total)(indices), torch.stack([*map(total, indices)]))
    src, upstream = X.clone().requires_grad_(), torch.rand(4, 3, 2)
    pull = partial(torch.autograd.grad, es.scatter_sum(src, INDEX, 0), src)
    assert_same(torch.vmap(pull)(upstream)[0], upstream[:, INDEX])


@pytest.mark.parametrize("name", ["scatter_sum", "scatter_mean", "scatter_softmax"])
def test_a_vectorised_jacobian(name, route):
    function = partial(getattr(es, name), index=INDEX, dim=0)
    jacobian = partial(torch.autograd.functional.jacobian, function, X)
    torch.testing.assert_close(jacobian(vectorize=True), jacobian())


def test_autocast_and_inference_change_nothing():
    expected = model(X)
    with torch.autocast("cpu"):
        assert_same(model(X), expected)
    with torch.inference_mode():
        assert_same(model(X), expected)


@pytest.mark.parametrize("name", [*SCATTERS, *COMPOSITES])
def test_another_device_is_left_to_pytorch(name):
    result = getattr(es, name)(X.to("meta"), INDEX.to("meta"), 0, dim_size=3)
    result = result[0] if isinstance(result, tuple) else result
    assert result.is_meta and result.shape == (4 if "softmax" in name else 3, 2)


@pytest.mark.parametrize("name", [*SCATTERS, "scatter_std", "scatter_logsumexp"])
@pytest.mark.parametrize(
    ("changes", "error", "text"),
    [
        ({"index": INDEX - 1}, RuntimeError, "must not be negative, but holds -1"),
        ({"dim_size": 2}, RuntimeError, "number of groups, 2, but holds 2"),
        ({"dim_size": -1}, RuntimeError, "dim_size must not be negative"),
        ({"index": INDEX[:3]}, RuntimeError, r"must broadcast to shape \(4, 2\)"),
        ({"index": INDEX.view(4, 1, 1)}, RuntimeError, "must broadcast"),
        ({"index": INDEX.float()}, RuntimeError, "index must be int64 or int32"),
        ({"index": INDEX.to("meta")}, RuntimeError, "must be on src's device"),
        ({"index": [0, 0, 2, 2]}, TypeError, "index must be a tensor, but is list"),
        ({"src": X.numpy()}, TypeError, "src must be a tensor"),
        ({"dim": 2}, RuntimeError, "dim must be an axis"),
        ({"dim": -3}, IndexError, "dim must be an axis"),
        ({"out": torch.zeros(3, 3)}, RuntimeError, r"out must have shape \(3, 2\)"),
        ({"out": torch.zeros(2, 2)}, RuntimeError, "holds 2|out of bounds"),
        ({"out": X.double()}, RuntimeError, "out must be torch.float32"),
    ],
)
def test_bad_scatters(name, changes, error, text):
    with pytest.raises(error, match=text):
        getattr(es, name)(**{"src": X, "index": INDEX, "dim": 0} | changes)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: es.scatter(X, INDEX, reduce="std"), ValueError, "reduce must be"),
        (lambda: es.segment_coo(X, INDEX, reduce="mul"), ValueError, "reduce must be"),
        (lambda: es.segment_csr(X, INDPTR, reduce="mul"), ValueError, "reduce must be"),
        (lambda: es.scatter_softmax(INDEX, INDEX), ValueError, "floating type"),
        (lambda: es.scatter_max(INDEX > 0, INDEX), RuntimeError, "real numbers"),
        (lambda: es.segment_csr(X, INDPTR + 1), RuntimeError, "runs from 1 to 5"),
        (lambda: es.segment_csr(X, INDPTR - 1), RuntimeError, "runs from -1 to 3"),
        (lambda: es.segment_csr(X, INDPTR.flip(0)), RuntimeError, "not decrease"),
        (lambda: es.segment_csr(X, INDPTR, X), RuntimeError, "out must have shape"),
        (lambda: es.segment_csr(X, INDPTR.repeat(3, 1)), RuntimeError, "broadcast"),
        (lambda: es.segment_coo(X, INDEX[0]), RuntimeError, "at least one axis"),
        (lambda: es.gather_csr(X, INDPTR), RuntimeError, "each of indptr's 3 runs"),
        (lambda: es.gather_coo(X, INDEX + 2), RuntimeError, "4, but holds 4"),
    ],
)
def test_other_bad_calls(call, error, text):
    with pytest.raises(error, match=text):
        call()
