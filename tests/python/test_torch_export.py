"""Programs that leave the process that traced them."""

import functools
import io
from pathlib import Path

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils import _pytree

import edgefold as ef
import processes
from export_models import BODIES, Model, attentions, inputs, reductions, with_gradients

# Older versions of PyTorch cannot leave the width of a graph's ids open.
BOUND = {} if torch.__version__ >= "2.8" else {"max": 2**30}
N, E = Dim("n", **BOUND), Dim("e", **BOUND)
DYNAMIC = {"x": {0: N}, "e": {0: E}}
# Sizes that the examples did not have, down to the smallest.
OTHER_SIZES = [(12, 40), (30, 5), (2, 1), (3, 0)]

# Before PyTorch 2.8, strict export was the default.
export = functools.partial(torch.export.export, strict=False)


with_torchscript = pytest.mark.skipif(
    not hasattr(torch.jit, "trace"), reason="this PyTorch has no TorchScript"
)


def since(version, feature):
    """For a test of what docs/exporting.md promises only from this version on."""
    reason = f"{feature} needs PyTorch {version}"
    return pytest.mark.skipif(torch.__version__ < version, reason=reason)


def graph_of(edge_index, x, e):
    return ef.Graph.from_edge_index(edge_index, len(x)), x, e


def saved(program):
    torch.export.save(program, file := io.BytesIO())
    return file.getvalue()


def reloaded(model, example, **options):
    program = export(model, example, **options)
    return torch.export.load(io.BytesIO(saved(program))).module()


def attribute():
    model = Model(graph=graph_of(*inputs())[0])
    calls = [(None, *inputs(seed=1)[1:])]
    return model, export(model, (None, *inputs()[1:])), calls


def argument():
    shapes = {"g": [{0: Dim("words")}, {0: N}, {0: N}, {0: E}], **DYNAMIC}
    program = export(Model(), graph_of(*inputs()), dynamic_shapes=shapes)
    return Model(), program, [graph_of(*inputs(*sizes)) for sizes in OTHER_SIZES]


def built_inside():
    shapes = {"g": {1: E}, **DYNAMIC}
    program = export(Model(), inputs(), dynamic_shapes=shapes)
    return Model(), program, [inputs(*sizes) for sizes in OTHER_SIZES]


FORMS = [attribute, argument, built_inside]
SERVE = """
import sys
import {}
import {}
from export_models import with_gradients
for path in sys.argv[1:]:
    module = torch.export.load(path + ".pt2").module()
    calls = torch.load(path + ".calls")
    torch.save([with_gradients(module, *call) for call in calls], path + ".results")
"""


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """From the path of each saved program to what its model gives."""
    folder, expected = tmp_path_factory.mktemp("exports"), {}
    for form in FORMS:
        model, program, calls = form()
        path = str(folder / form.__name__)
        torch.export.save(program, path + ".pt2")
        torch.save(calls, path + ".calls")
        expected[path] = [with_gradients(model, *call) for call in calls]
    return expected


@pytest.mark.parametrize("imports", [("edgefold", "torch"), ("torch", "edgefold")])
def test_a_new_process_gives_the_same_results_and_gradients(exports, imports):
    done = processes.python(SERVE.format(*imports), *exports, timeout=600)
    assert "Traceback" not in done.stderr, done.stderr
    for path, expected in exports.items():
        assert_close(torch.load(path + ".results"), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("form", ["attribute", "argument", "built inside"])
@since("2.7", "strict export of a Message")
def test_strict_export(form):
    given = inputs() if form == "built inside" else graph_of(*inputs())
    model = Model(graph=given[0] if form == "attribute" else None)
    given = (None, *given[1:]) if form == "attribute" else given
    module = reloaded(model, given, strict=True)
    if form == "argument":
        given = graph_of(*inputs(seed=1))
    assert_close(with_gradients(module, *given), with_gradients(model, *given))


@since("2.7", "strict export of a Message")
def test_strict_export_of_a_tensor_on_either_side_of_a_message():
    def operators(g, x, e, w):
        m = ef.src(x)
        m *= w
        sums = [m + w, w + m, m - w, w - m, w * m, m / w, w / m, m @ w.T]
        masks = [m < w, w < m, m <= w, w <= m, m > w, m >= w, m == w, w != m]
        return ef.fold("sum", g, (*sums, *[mask * m for mask in masks]))

    model = Model(operators)
    assert_close(reloaded(model, inputs(), strict=True)(*inputs()), model(*inputs()))


def test_compiled_code_serves_an_edge_index_of_any_length():
    counter = CompileCounterWithBackend("aot_eager")
    model = torch.compile(
        Model(reductions), fullgraph=True, backend=counter, dynamic=True
    )
    for sizes in (7, 19), (9, 30), (11, 44):
        assert_close(model(*inputs(*sizes)), Model(reductions)(*inputs(*sizes)))
    assert counter.frame_count == 1


@since("2.6", "loading a graph as weights")
def test_a_program_loads_after_a_user_has_allowed_graphs_for_a_while():
    with torch.serialization.safe_globals([ef.Graph]):
        pass
    given = graph_of(*inputs())
    assert_close(reloaded(Model(), given)(*given), Model()(*given))


def test_a_static_program_takes_another_graph_of_the_same_sizes():
    module = reloaded(Model(), graph_of(*inputs()))
    other = graph_of(*inputs(seed=1))
    assert_close(module(*other), Model()(*other))
    with pytest.raises((AssertionError, RuntimeError)):
        module(graph_of(*inputs(edges=18))[0], *other[1:])


@since("2.8", "AdditionalInputs")
def test_sizes_can_be_found_from_more_examples():
    examples = torch.export.AdditionalInputs()
    for sizes in (7, 19), (9, 25):
        examples.add(graph_of(*inputs(*sizes)))
    model = Model(reductions)
    module = reloaded(model, graph_of(*inputs()), dynamic_shapes=examples)
    other = graph_of(*inputs(20, 90))
    assert_close(module(*other), model(*other))


def test_a_program_can_return_a_graph():
    class Loops(torch.nn.Module):
        def forward(self, edge_index, x):
            return ef.Graph.from_edge_index(edge_index, x.shape[0]).add_self_loops()

    shapes = [{1: E}, {0: N}]
    module = reloaded(Loops(), inputs()[:2], dynamic_shapes=shapes)
    graph = module(torch.tensor([[0, 2], [1, 1]]), inputs(3)[1])
    assert [ids.tolist() for ids in graph.edges()] == [[0, 2, 0, 1, 2], [1, 1, 0, 1, 2]]


def test_an_attribute_is_stored_once_and_never_copied():
    model = Model(reductions, attentions, graph=graph_of(*inputs())[0])
    program = export(model, (None, *inputs()[1:]))
    (name,) = [k for k, x in program.constants.items() if len(x) > 2]
    (spec,) = [x for x in program.graph_signature.input_specs if x.target == name]
    (node,) = [x for x in program.graph.nodes if x.name == spec.arg.name]
    assert {user.target for user in node.users} == {torch.ops.edgefold.call.default}


def test_other_derivatives_of_a_loaded_program():
    model = Model(reductions)
    module, (ids, x, e) = reloaded(model, inputs()), inputs()

    def second(f):
        given = x.clone().requires_grad_()
        loss = sum(y.square().sum() for y in f(ids, given, e))
        (first,) = torch.autograd.grad(loss, given, create_graph=True)
        return torch.autograd.grad(first.square().sum(), given)

    def forward_mode(f):
        ad = torch.autograd.forward_ad
        with ad.dual_level(), torch.no_grad():
            results = f(ids, ad.make_dual(x, x.cos()), e)
            return [ad.unpack_dual(y).tangent for y in results]

    assert_close(second(module), second(model))
    assert_close(forward_mode(module), forward_mode(model))
    with pytest.raises(NotImplementedError, match="torch.func"):
        torch.func.jvp(lambda x: module(ids, x, e), (x,), (x,))
    with pytest.raises(NotImplementedError, match="torch.func"):
        torch.func.grad(lambda x: module(ids, x, e)[0].sum())(x)
    with pytest.raises(NotImplementedError, match="torch.func"), torch.no_grad():
        torch.vmap(lambda x: module(ids, x, e))(x[None])


def test_decompositions_keep_a_program_whole():
    model, program, calls = built_inside()
    lowered = torch.export.load(io.BytesIO(saved(program.run_decompositions())))
    assert_close(
        with_gradients(lowered.module(), *calls[0]), with_gradients(model, *calls[0])
    )


BUILT_BEFORE_TORCH = """
import edgefold as ef
graph = ef.Graph.from_edges([0, 1], [1, 1], 2)
import torch

class Sum(torch.nn.Module):
    def forward(self, g, x):
        return ef.ops.copy_u_sum(g, x) + ef.ops.copy_u_max(graph, x)

given = graph, torch.tensor([1.0, 2.0])
print(torch.export.export(Sum(), given, strict=False).module()(*given).tolist())
"""


def test_a_graph_that_was_built_before_pytorch_was_imported():
    assert processes.run(BUILT_BEFORE_TORCH) == "[0.0, 5.0]\n"


BUILT_DURING_THE_IMPORT = """
import sys, threading, time
import edgefold as ef
thread = threading.Thread(target=__import__, args=["torch"])
thread.start()
while "torch" not in sys.modules:
    time.sleep(0.01)
graph = ef.Graph.from_edges([0], [0], 1)
thread.join()
import torch
print(len(torch.utils._pytree.tree_leaves(graph)))
"""


def test_a_graph_that_is_built_while_another_thread_imports_pytorch():
    assert processes.run(BUILT_DURING_THE_IMPORT) == "4\n"


COMPILE_TWICE = """
import os, sys
os.environ["TORCHINDUCTOR_CACHE_DIR"] = sys.argv[1]
os.environ["TORCHINDUCTOR_FX_GRAPH_CACHE"] = "1"
import torch
from torch._dynamo.utils import counters
from torch.utils.checkpoint import checkpoint
import edgefold as ef

class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.g = ef.Graph.from_edges(eval(sys.argv[2]), [2, 2, 0, 1], 3)

    def forward(self, x):
        return ef.ops.copy_u_max(self.g, x)

x, layer = torch.tensor([1.0, 2.0, 4.0], requires_grad=True), Layer()
exported = torch.export.export(layer, (x,), strict=False).module()
for f in exported, lambda x: checkpoint(layer, x, use_reentrant=False):
    y = torch.compile(f, fullgraph=True)(x)
    print(y.tolist(), torch.autograd.grad(y, x, y)[0].tolist())
print(counters["inductor"]["fxgraph_cache_miss"] > 0)
"""


def test_the_disk_cache_hits_and_is_never_stale(tmp_path):
    def run(src):
        done = processes.python(COMPILE_TWICE, str(tmp_path), src, timeout=600)
        return done.stdout.splitlines()

    expected = ["[4.0, 4.0, 2.0] [0.0, 2.0, 8.0]"] * 2
    assert run("[0, 1, 2, 2]") == [*expected, "True"]
    assert run("[0, 1, 2, 2]") == [*expected, "False"]
    assert run("[0, 0, 1, 2]")[:2] == ["[2.0, 4.0, 1.0] [1.0, 2.0, 4.0]"] * 2


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("body", BODIES)
@with_torchscript
def test_jit_trace(body):
    traced = torch.jit.trace(Model(body), inputs())
    torch.jit.save(traced, file := io.BytesIO())
    module = torch.jit.load(io.BytesIO(file.getvalue()))
    other = inputs(seed=1)
    assert_close(module(*other), Model(body)(*other))
    # TorchScript in PyTorch 2.3 loses the text of an operator's error.
    text = "must" if torch.__version__ >= "2.4" else "edgefold.call"
    with pytest.raises(RuntimeError, match=text):
        module(*inputs(9, 30))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@with_torchscript
def test_jit_trace_of_parameters_before_an_op():
    model = Model(graph=graph_of(*inputs())[0])
    traced = torch.jit.trace(model, inputs())
    other = inputs(seed=1)
    assert_close(with_gradients(traced, *other), with_gradients(model, *other))


@pytest.mark.parametrize("graph_is_real", [False, True])
def test_meta_tensors_give_shapes(graph_is_real):
    given = [x.to("meta") for x in inputs()]
    model = Model(graph=graph_of(*inputs())[0] if graph_is_real else None).to("meta")
    found, expected = with_gradients(model, *given), with_gradients(Model(), *inputs())
    assert all(y.is_meta for y in found)
    assert [(y.shape, y.dtype) for y in found] == [(y.shape, y.dtype) for y in expected]


def test_meta_ids_do_not_mix_with_real_features():
    ids, x, e = inputs()
    with pytest.raises(ValueError, match="map.*meta"):
        ef.fold("sum", graph_of(ids, x, e)[0], ef.edge(x, map=ids[0].to("meta")))
    with pytest.raises((TypeError, ValueError), match="meta"):
        ef.ops.copy_u_sum(ef.Graph.from_edge_index(ids.to("meta"), len(x)), x)
    with pytest.raises(ValueError, match="meta"):
        ef.asarray(x.to("meta"))


class Sum(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.graph = graph_of(*inputs())[0]

    def forward(self, x):
        return ef.ops.copy_u_sum(self.graph, x)


def test_fx_needs_the_layer_to_be_a_leaf():
    class Tracer(torch.fx.Tracer):
        def is_leaf_module(self, module, name):
            return isinstance(module, Sum)

    model, x = torch.nn.Sequential(Sum()), inputs()[1]
    with pytest.raises(TypeError, match="Proxy"):
        torch.fx.symbolic_trace(model)
    assert_close(torch.fx.GraphModule(model, Tracer().trace(model))(x), model(x))


@with_torchscript
def test_torchscript_and_onnx_raise():
    with pytest.raises((OSError, RuntimeError)):
        torch.jit.script(Sum())
    options = {"dynamo": False} if torch.__version__ >= "2.5" else {}
    # PyTorch 2.8 does not fill the operator's name into its message.
    text = "{op_name}" if torch.__version__.startswith("2.8.") else "edgefold"
    with pytest.raises(torch.onnx.errors.OnnxExporterError, match=text):
        torch.onnx.export(Sum(), (inputs()[1],), io.BytesIO(), **options)


@pytest.mark.parametrize("edges", [0, 3])
@since("2.6", "loading a graph as weights")
def test_a_checkpoint_with_a_graph_loads_as_weights(edges, tmp_path):
    ids = inputs(edges=edges)[0]
    torch.save({"g": ef.Graph.from_edge_index(ids, 7)}, path := Path(tmp_path, "g.pt"))
    graph = torch.load(path, weights_only=True)["g"]
    assert (graph.num_nodes, [x.tolist() for x in graph.edges()]) == (7, ids.tolist())


def test_a_graph_comes_through_a_tree_as_it_was():
    graph, x, _ = graph_of(*inputs())
    assert _pytree.tree_map(lambda leaf: leaf.to("cpu"), {"g": graph})["g"] is graph
    assert graph.to("cpu", non_blocking=True) is graph
    seen = []
    torch.func.grad(lambda x, g: (seen.append(g), x.sum())[1])(x, graph)
    torch.vmap(lambda x, g: (seen.append(g), x)[1], (0, None))(x, graph)
    assert [g is graph for g in seen] == [True, True]
    copy = _pytree.tree_map(torch.clone, graph.reverse())
    assert_close(ef.ops.copy_u_sum(copy, x), ef.ops.copy_u_sum(graph.reverse(), x))
    assert _pytree.tree_leaves(_pytree.tree_map(lambda _: 7, graph)) == [7] * 4


@pytest.mark.parametrize(
    "change", [torch.Tensor.half, torch.zeros_like, lambda t: t.mul_(1000), torch.neg]
)
def test_arithmetic_on_a_batch_leaves_its_graph_as_it_was(change):
    ids, x, _ = inputs()
    graph = ef.Graph.from_edge_index(ids, len(x))
    expected = torch.zeros_like(x).index_add(0, ids[1], x[ids[0]])
    assert _pytree.tree_map_only(torch.Tensor, change, {"g": graph})["g"] is graph
    for g in graph, _pytree.tree_map(torch.clone, graph):
        assert_close(ef.ops.copy_u_sum(g, x), expected)


class TwoSums(torch.nn.Module):
    def forward(self, a, b, x):
        return ef.ops.copy_u_sum(a, x) + 2 * ef.ops.copy_u_sum(b, x)


@pytest.mark.parametrize("strict", [False, True])
def test_a_graph_and_its_reverse_are_two_arguments(strict):
    g, x, _ = graph_of(*inputs())
    module = reloaded(TwoSums(), (g, g.reverse(), x), strict=strict)
    a, b = (graph_of(*inputs(seed=seed))[0] for seed in (1, 2))
    assert_close(module(a, b.reverse(), x), TwoSums()(a, b.reverse(), x))
    whole = torch.__version__ >= "2.6"
    compiled = torch.compile(module, fullgraph=whole, backend="aot_eager")
    assert_close(compiled(b, a.reverse(), x), TwoSums()(b, a.reverse(), x))


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_make_fx_takes_a_graph(mode):
    g, x, _ = graph_of(*inputs())
    traced = make_fx(lambda g, x: ef.ops.copy_u_max(g, x), tracing_mode=mode)(g, x)
    other = graph_of(*inputs(seed=1))[0]
    assert_close(traced(other, x), ef.ops.copy_u_max(other, x))


def test_compiled_transforms_take_a_graph():
    g, x, _ = graph_of(*inputs())
    gradient = torch.func.grad(lambda x, g: ef.ops.copy_u_sum(g, x).sin().sum())
    per_sample = torch.vmap(gradient, (1, None))
    for f in gradient, per_sample, torch.func.jacfwd(lambda x, g: gradient(x, g)):
        torch._dynamo.reset()
        assert_close(torch.compile(f, backend="aot_eager")(x, g), f(x, g))


@since("2.6", "a SampledBlock as an argument")
def test_a_sampled_block_is_an_argument():
    class Layer(torch.nn.Module):
        def forward(self, block, x):
            return ef.ops.copy_u_mean(block.graph, x[block.src_ids])

    g, x, _ = graph_of(*inputs())
    (block,) = ef.sample_neighbors(g, torch.tensor([0, 3]), [2], seed=0)
    assert_close(reloaded(Layer(), (block, x))(block, x), Layer()(block, x))


def test_compiled_code_builds_a_graph_whose_sizes_multiply_past_int64():
    count = 2**31

    @torch.compile(fullgraph=True, backend="aot_eager")
    def build(src, dst):
        return ef.Graph.from_edges(src, dst, (count * 2**20, 2**13)).in_degrees(
            like=src
        )

    assert build(torch.tensor([count, 5]), torch.tensor([1, 1]))[:3].tolist() == [
        0,
        2,
        0,
    ]
