"""What compilers and CuPy ask of a GPU, by stand-ins that test_emulated.py runs."""

import pickle
import weakref

import numpy as np
import pytest
from stand_in_cupy import cupy

import edgefold as ef
import padded
from edgefold import _core
from edgefold._base.backend import CompilingBackend
from edgefold._base.streams import queue_of
from edgefold._graph.sizes import Ids

DEVICE = "cuda:1"
SRC, DST = np.array([2, 0, 1, 1, 3, 0]), np.array([1, 1, 0, 2, 2, 1])
X = np.random.default_rng(0).normal(size=(4, 2, 4))
W = np.random.default_rng(1).normal(size=(6, 2, 1))


class Traced:
    """An array of a program, which runs each call as soon as it is traced."""

    def __init__(self, values):
        self.array = ef.asarray(values).to(DEVICE)
        self.shape = self.array.shape


class TracingBackend(CompilingBackend):
    name = "a compiler"
    array_types = (Traced,)

    def describe(self, array, argument):
        return array.shape, array.array.dtype.name

    def export(self, array):
        return array.array

    def adopt(self, array, like=None):
        return Traced(ef.Array(array))

    def is_traced(self, array):
        return True

    def as_array(self, values):
        if isinstance(values, Traced):
            return values
        # A copy, as XLA has, so that no graph is found at its address.
        return Traced(ef.Array(ef.asarray(values)._copy_to(DEVICE)))

    def index_type(self):
        return "int32"

    def apply(self, call, inputs):
        return call._traced().evaluate(inputs)

    def trace_call(self, name, sizes, inputs, outputs, ordered=False):
        results = [self.empty(*layout, DEVICE) for layout in outputs]
        arrays = [[x.array for x in group] for group in (inputs, results)]
        _core.run_compiled_call(name, sizes, *arrays, queue_of(self, DEVICE))
        return results


ef.register_backend(TracingBackend())


def program(array, graph):
    x, w = array(X), array(W)
    maps = {"rhs_map": array(SRC), "out_map": array(np.array([1, -1, 1]))}
    ordered, _ = graph.sort_edges()
    return [
        ef.binary_reduce("max", "mul", graph, "src", "edge", x, w),
        ef.binary_reduce("sum", "mul", graph, "src", "edge", x, w, 2, **maps),
        ef.copy_reduce("mean", graph.reverse(), "edge", w),
        ef.copy_reduce("sum", ordered, "edge", w),
        ef.ops.edge_softmax(graph, array(W[:3]), array(np.array([5, 0, 2]))),
        ef.ops.segment_reduce(array(np.array([4, 0, 2])), w),
        ef.dot_attention(graph, array(X[:3]), x, x, dropout=0.5, seed=2**40),
        graph.in_degrees(like=x),
        *graph.edges(like=x),
    ]


def assert_as_on_the_cpu(results):
    expected = program(np.asarray, ef.Graph.from_edges(SRC, DST, (4, 3)))
    for result, wanted in zip(results, expected, strict=True):
        assert result.array.device == DEVICE
        np.testing.assert_allclose(result.array.to("cpu"), wanted, atol=1e-14)


@pytest.mark.parametrize("built_inside", [False, True])
def test_a_compiled_program(built_inside):
    ids = map(Traced if built_inside else np.asarray, (SRC, DST))
    graph = ef.Graph.from_edges(*ids, (4, 3)).to(DEVICE)
    assert (graph._native is None) == built_inside
    assert_as_on_the_cpu(program(Traced, graph))


def test_padding_is_found_from_the_image_alone():
    edges = padded.scattered(counts=(5, 5))
    traced, expected = edges.build(Traced).add_self_loops(), padded.with_loops(edges)
    # The program wrote the image to its own memory, so the host knows nothing of it.
    graph = ef.Graph._from_image(traced._image.array, traced._sizes)
    padded.check_structure(graph, expected)
    for case in padded.FEW:

        def run(operands, maps, head, op=case.op):
            head, *operands = (Traced(x).array for x in (head, *operands))
            out, pullback = ef.vjp(lambda *xs: op(graph, *xs, **maps), *operands)
            return [y.to("cpu") for y in (out, *pullback(head))]

        case.check(expected, run)


def test_a_program_refuses_a_graph_that_was_left_on_the_cpu():
    graph = ef.Graph.from_edges(SRC, DST, (4, 3))
    with pytest.raises(ValueError, match="device, cpu, but the program runs on cuda:1"):
        ef.copy_reduce("sum", graph, "src", Traced(X))


def test_cupy_on_a_device_that_is_not_current():
    def array(values):
        with cupy.cuda.Device(1):
            return cupy.asarray(values)

    graph = ef.Graph.from_edges(array(SRC), array(DST), (4, 3))
    assert_as_on_the_cpu(program(array, graph))
    _, pullback = ef.vjp(ef.copy_reduce, "sum", graph, "src", array(X[:, 0, 0]))
    (gradient,) = pullback(array(np.array([1.0, 10, 100])))
    assert np.asarray(gradient.array.to("cpu")).tolist() == [20, 101, 10, 100]


def test_pickles_keep_their_device():
    for value in (ef.asarray(X), ef.Graph.from_edges(SRC, DST, (4, 3))):
        assert pickle.loads(pickle.dumps(value.to(DEVICE))).device == DEVICE


def test_a_compiler_builds_the_graph_if_it_holds_all_the_memory(monkeypatch):
    def refuse(size):
        raise MemoryError("the framework holds it all")

    monkeypatch.setattr(Ids, "queue_for", lambda self, device: (0, refuse))
    with pytest.raises(MemoryError, match="holds it all"):
        ef.Graph.from_edges(Traced(SRC).array, Traced(DST).array, (4, 3))
    with monkeypatch.context() as eager:
        eager.setattr(TracingBackend, "is_traced", lambda self, array: False)
        src, dst, mask = map(Traced, (SRC, DST, SRC >= 0))
        graph = ef.Graph.from_edges(src, dst, (4, 3), mask=mask)
    assert_as_on_the_cpu(program(Traced, graph))


def test_a_graph_frees_its_image_once_a_framework_has_a_copy():
    graph = ef.Graph.from_edges(SRC, DST, (4, 3)).to(DEVICE)
    native, copy = weakref.ref(graph._native), TracingBackend().as_array(graph._image)
    graph._hand_over(copy)
    assert native() is None
    assert (graph._may_have_padding(), graph._native) == (False, None)
    assert_as_on_the_cpu(program(Traced, graph))
    copy.array = None  # As if it were donated.
    assert [ids.tolist() for ids in graph.reverse().edges()] == [[*DST], [*SRC]]
    assert [ids.tolist() for ids in graph.edges()] == [[*SRC], [*DST]]
    assert not graph._native.may_have_padding()


def test_pytorch_is_told_which_calls_cannot_be_captured():
    import torch
    from torch._subclasses import FakeTensorMode

    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function.namespace == "edgefold":
                is_unsafe.append(torch.Tag.cudagraph_unsafe in function.tags)
            return function(*args, **kwargs or {})

    for device, wanted in (DEVICE, [True, False, False, True]), ("cpu", [False] * 4):
        is_unsafe = []
        with FakeTensorMode(), Recorder():
            ids = torch.empty(6, dtype=torch.int64, device=device)
            x = torch.empty(4, 2, device=device)
            graph = ef.Graph.from_edges(ids, ids, 4)
            ef.ops.copy_u_sum(graph, x)
            graph.in_degrees(like=x)
            ef.fold("sum", graph, ef.edge(x, map=ids).exp())
        assert is_unsafe == wanted
