"""MPI on GPU arrays. test_emulated.py runs it on two ranks, each with its own GPU."""

import numpy as np
import pytest
from emulated_plugins import DEVICE, Traced
from stand_in_cupy import cupy

import edgefold as ef
from edgefold import mpi

RANK = mpi.rank()
OWN_GPU = f"cuda:{RANK}"
XS = np.random.default_rng(0).normal(size=(2, 3, 4))
RING = np.arange(12)
EDGES = {
    "random": (*np.random.default_rng(0).integers(9, size=(2, 30)), 10),
    "so few are cut that a CPU overlaps": (RING, (RING + 1) % 12, 12),
    "a rank owns nothing": (np.array([0]), np.array([0]), 1),
}


def on_gpu(values):
    return ef.asarray(values).to(OWN_GPU)


@pytest.fixture(params=["Array", "CuPy", "a compiler"])
def framework(request):
    """What makes its arrays, and their device."""
    if request.param != "CuPy":
        return (on_gpu, OWN_GPU) if request.param == "Array" else (Traced, DEVICE)

    def array(values):
        with cupy.cuda.Device(RANK):
            return cupy.asarray(values)

    return array, OWN_GPU


@pytest.fixture(scope="module")
def graphs():
    whole = ef.Graph.from_edges(*EDGES["random"])
    return whole, mpi.partition(whole)


def check(result, expected, device=OWN_GPU):
    array = getattr(result, "array", result)
    assert (array.device, array.shape) == (device, np.shape(expected))
    np.testing.assert_allclose(array.to("cpu"), expected, rtol=1e-12, atol=1e-14)


def test_collectives(framework):
    array, device = framework
    for xs in (XS, XS + 1j, (XS * 9).astype("int8"), XS.astype("float16"), XS[:, :0]):
        check(mpi.allreduce(array(xs[RANK])), xs[0] + xs[1], device)
    check(mpi.allreduce(array(XS[RANK]), "max"), XS.max(0), device)
    tree = mpi.broadcast({"x": array(XS[RANK]), "host": XS[RANK]}, root=1)
    check(tree["x"], XS[1], device)
    assert (tree["host"] == XS[1]).all()


@pytest.mark.parametrize("framework", ["Array", "CuPy"], indirect=True)
def test_sum_inplace_and_gradient_trees(framework):
    array, _ = framework
    x = array(XS[RANK])
    tree = {"all": x, "some": None if RANK else x, "host": XS[RANK]}
    result = mpi.allreduce_gradients(tree, weight=1 + 2 * RANK)
    check(result["all"], np.average(XS, 0, [1, 3]))
    check(result["some"], XS[0] / 4)
    np.testing.assert_allclose(result["host"], np.average(XS, 0, [1, 3]))
    assert mpi.sum_inplace(x) is x
    check(x, XS.sum(0))


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize("name", ["sum", "mean", "var"])
def test_statistics(name, rows):
    shares = [XS[0], XS[1, :rows]]
    x, whole, out = on_gpu(shares[RANK]), np.concatenate(shares), on_gpu(np.zeros(4))
    check(getattr(mpi, name)(x), getattr(np, name)(whole))
    assert getattr(mpi, name)(x, 0, out=out) is out
    check(out, getattr(np, name)(whole, 0))
    assert mpi.total_size(x) == whole.size


def test_the_gradient_of_an_allreduce():
    _, pullback = ef.vjp(mpi.allreduce, on_gpu(XS[RANK]))
    check(pullback(on_gpu(XS[RANK]))[0], XS.sum(0))


def test_a_collective_runs_where_its_program_does(monkeypatch):
    """A tracer may not know where that is."""
    monkeypatch.setattr("emulated_plugins.TracingBackend.device", lambda *_: "cpu")
    check(mpi.allreduce(Traced(XS[RANK])), XS.sum(0), DEVICE)


def layers(graph, x, w):
    return [
        ef.ops.copy_u_sum(graph, x),
        ef.binary_reduce("max", "mul", graph, "src", "edge", x, w),
        ef.dot_attention(graph, x, x, x),
    ]


def data_for(whole):
    rng = np.random.default_rng(0)
    return rng.random((whole.num_dst, 2, 4)), rng.random((whole.num_edges, 2, 1))


def test_a_partition_that_is_moved(framework, graphs):
    (array, device), (whole, on_cpu) = framework, graphs
    part, (x, w) = on_cpu.to(device), data_for(whole)
    assert type(part) is type(on_cpu) and part.to(device) is part
    own = array(x[part.node_ids])
    results = layers(part, own, array(w[part.edge_ids]))
    results += [part.in_degrees(like=own), part.out_degrees(like=own)]
    expected = [*layers(whole, x, w), whole.in_degrees(), whole.out_degrees()]
    for result, wanted in zip(results, expected, strict=True):
        check(result, wanted[part.node_ids], device)
    for result, wanted in zip(part.edges(like=own), whole.edges(), strict=True):
        check(result, wanted[part.edge_ids], device)


@pytest.mark.parametrize("name", EDGES)
def test_gradients_when_only_one_rank_has_a_gpu(name):
    whole, device = ef.Graph.from_edges(*EDGES[name]), ["cpu", "cuda:1"][RANK]
    part, (x, w) = mpi.partition(whole).to(device), data_for(whole)
    own_x = ef.asarray(x[part.node_ids]).to(device)
    own_w = ef.asarray(w[part.edge_ids]).to(device)
    for layer in (
        lambda g, x, w: ef.ops.copy_u_sum(g, x),
        lambda g, x, w: ef.ops.u_mul_e_mean(g, x, w),
        lambda g, x, w: ef.dot_attention(g, x, x, x),
    ):
        dx, dw = ef.vjp(layer, whole, x, w)[1](x)
        gradients = ef.vjp(layer, part, own_x, own_w)[1](own_x)
        check(gradients[0], dx[part.node_ids], device)
        check(gradients[1], dw[part.edge_ids], device)


def test_a_partition_is_on_the_device_of_what_it_came_from(graphs):
    (whole, _), (src, dst, nodes) = graphs, EDGES["random"]
    ends = (on_gpu(np.split(ids, 2)[RANK]) for ids in (src, dst))
    for part in (mpi.partition(whole.to(OWN_GPU)), mpi.partition_edges(*ends, nodes)):
        assert part.device == OWN_GPU
        assert (part.edges()[0] == src[part.edge_ids]).all()
        ones = np.ones(part.num_dst)
        degrees = whole.in_degrees()[part.node_ids]
        check(ef.ops.copy_u_sum(part, on_gpu(ones)), degrees)
        assert (ef.ops.copy_u_sum(part.to("cpu"), ones) == degrees).all()


def test_a_fault_on_one_rank_raises_on_all(graphs):
    _, part = graphs
    x = ef.asarray(np.ones(part.num_dst)).to(["cpu", "cuda:1"][RANK])
    for graph in (part, part.to(OWN_GPU)):
        with pytest.raises(ValueError, match="must be on the graph's device"):
            ef.ops.copy_u_max(graph, x)
    with pytest.raises(ValueError, match="out must be on"):
        mpi.sum(x, out=ef.empty((), "float64"))
    with pytest.raises(ValueError, match="same call"):
        mpi.allreduce(on_gpu(np.ones(1 + RANK)))
    for hidden in (x, ef.Graph.from_edges([0], [0], 1).to(x.device)):
        with pytest.raises(ValueError, match="GPU array"):
            mpi.allgather_object({"a": [hidden]})
