"""Memory that crosses streams, with a stand-in for CuPy. test_emulated.py runs this.

The emulator runs a stream only when something waits for it. So each test waits for one
stream first, which is the worst order for the other.
"""

import numpy as np
import pytest
from stand_in_cupy import cupy

import edgefold as ef

DEVICE, SIDE_STREAM = "cuda:0", 3
X = np.array([1.0, 2.0, 4.0])
LOOPS = ef.Graph.from_edges(range(3), range(3), 3).to(DEVICE)


@pytest.fixture(autouse=True)
def on_a_side_stream(monkeypatch):
    monkeypatch.setattr(cupy.stream, "ptr", SIDE_STREAM)
    cupy.requests.clear()
    yield
    ef.synchronize()


def finish_the_side_stream(x, ids, out):
    """Checking a map waits for the caller's stream alone."""
    ef.copy_reduce("sum", LOOPS, "src", x, in_map=ids, out=out)


def values(array):
    return np.asarray(array.to("cpu")).tolist()


@pytest.mark.parametrize("take", [ef.asarray, ef.Array])
def test_a_temporary_is_not_reused_before_the_default_stream_has_read_it(take):
    temporary, other, spare = (cupy.asarray(x) for x in (X, -X, X))
    ids = cupy.asarray(np.arange(3))
    finish_the_side_stream(other, ids, spare)  # The first such call allocates.
    out = ef.ops.copy_u_sum(LOOPS, take(temporary))
    # Once it is released, its allocator may hand it to other work on its stream.
    ef.copy_reduce("sum", LOOPS, "src", other, out=temporary)
    finish_the_side_stream(other, ids, spare)
    assert values(out) == X.tolist()


def by_the_interface(array):
    assert array.__cuda_array_interface__["stream"] == 1
    return cupy.asarray(array)


@pytest.mark.parametrize("take", [cupy.from_dlpack, by_the_interface])
def test_an_array_is_not_freed_before_a_side_stream_has_read_it(take):
    out, bystander = cupy.asarray(0 * X), ef.asarray(X).to(DEVICE)
    ef.copy_reduce("sum", LOOPS, "src", take(ef.asarray(X).to(DEVICE)), out=out)
    values(bystander)  # The default stream, on which it is freed, goes first.
    ef.synchronize()
    assert values(out.array) == X.tolist()


@pytest.mark.parametrize("is_capturing", [False, True])
def test_a_capture_takes_no_scratch_memory_from_cupys_pool(monkeypatch, is_capturing):
    monkeypatch.setattr(cupy.stream, "is_capturing", lambda: is_capturing)
    out = ef.ops.edge_softmax(LOOPS, scores := cupy.asarray(X))
    assert cupy.requests == ["float64", "uint8"][: 1 if is_capturing else 2]
    ef.synchronize()
    assert (values(out.array), values(scores.array)) == ([1, 1, 1], X.tolist())


def test_a_capture_refuses_an_array_that_needs_a_temporary_copy(monkeypatch):
    monkeypatch.setattr(cupy.stream, "is_capturing", lambda: True)
    plain, backwards = cupy.asarray(X), cupy.asarray(X)
    backwards.strides = (-8,)
    for x, out in (backwards, plain), (plain, backwards):
        with pytest.raises(
            ValueError, match="pass a contiguous array during a capture"
        ):
            ef.copy_reduce("sum", LOOPS, "src", x, out=out)


def test_graphs_take_their_memory_from_the_framework_that_is_using_the_gpu():
    ids = cupy.asarray(np.array([2, 0, 0]))
    graph = ef.Graph.from_edges(ids, ids, 3)
    assert cupy.requests == ["uint8"] * 2  # The image, and scratch memory.
    moved = graph.to("cpu").to(DEVICE)
    assert cupy.requests == ["uint8"] * 4
    assert moved.add_self_loops().in_degrees().tolist() == [3, 1, 2]
    assert len(cupy.requests) > 4
