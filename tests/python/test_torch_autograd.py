"""The kernels behave under PyTorch's autograd as its own ops do."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import edgefold as ef
import graphs
from problems import KERNELS, Problem, kernel_name
from support import REDUCERS, assert_close, assert_equal, to_torch


@pytest.fixture(params=KERNELS, ids=kernel_name)
def problem(request):
    return Problem(graphs.small(), *request.param)


def gradients(problem, out, tensors, **keywords):
    return torch.autograd.grad(out, tensors, to_torch(problem.upstream), **keywords)


def assert_right_or_refused(problem, out, tensors):
    try:
        result = gradients(problem, out, tensors)
    except RuntimeError as error:
        assert "modified by an inplace operation" in str(error)
    else:
        problem.check_gradients(result)


def test_nothing_is_recorded_without_need(problem):
    outputs = [problem(*map(to_torch, problem.operands))]
    tensors = problem.tensors()
    with torch.no_grad():
        outputs.append(problem(*tensors))
    with torch.inference_mode():
        outputs.append(problem(*(x.clone() for x in tensors)))
    for out in outputs:
        assert not out.requires_grad
        problem.check_output(out)


def test_a_gradient_for_one_operand_alone(problem):
    for i, expected in enumerate(problem.expected_gradients()):
        tensors = [to_torch(x) for x in problem.operands]
        tensors[i] = torch.nn.Parameter(tensors[i])
        out = problem(*tensors)
        assert type(out) is torch.Tensor
        (actual,) = gradients(problem, out, tensors[i])
        assert_close(actual, expected, problem.terms, roundings=4)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_one_tensor_as_both_operands(reducer):
    edges = graphs.Edges([0, 1, 2, 2, 0], [1, 1, 0, 2, 2], 4, 4)
    problem = Problem(edges, reducer, "mul", ("src", "dst"))
    problem.operands[1] = problem.operands[0]
    x, _ = problem.tensors()
    (actual,) = gradients(problem, problem(x, x), x)
    assert_close(actual, sum(problem.expected_gradients()), problem.terms, roundings=4)


def test_retain_graph(problem):
    tensors = problem.tensors()
    out = problem(*tensors)
    for retain in (True, True, False):
        problem.check_gradients(gradients(problem, out, tensors, retain_graph=retain))


def test_backward_frees_what_was_saved():
    problem = Problem(graphs.small(), "sum", "mul", ("src", "edge"))
    loss = problem(*problem.tensors()).sum()
    loss.backward()
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


def test_an_input_edited_before_backward(problem):
    for i in range(len(problem.operands)):
        tensors = problem.tensors()
        inputs = [x.clone() for x in tensors]
        out = problem(*inputs)
        inputs[i].mul_(-3)
        assert_right_or_refused(problem, out, tensors)


def test_an_output_edited_before_backward(problem):
    tensors = problem.tensors()
    assert_right_or_refused(problem, problem(*tensors).add_(5), tensors)


@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "none"])
@pytest.mark.parametrize("op", ["copy", "add", "sub"])
def test_a_gradient_that_needs_no_features_saves_none(reducer, op):
    targets = ("src",) if op == "copy" else ("src", "edge")
    problem = Problem(graphs.small(), reducer, op, targets)
    tensors = problem.tensors()
    inputs = [x.clone() for x in tensors]
    out = problem(*inputs)
    for x in (*inputs, out):
        x.add_(5)
    problem.check_gradients(gradients(problem, out, tensors))


def test_saved_tensors_go_through_the_hooks(problem):
    tensors = problem.tensors()
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
        out = problem(*tensors)
    for x in tensors:
        x.data.fill_(torch.nan)
    problem.check_gradients(gradients(problem, out, tensors))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint(problem, reentrant):
    tensors = problem.tensors()
    out = checkpoint(problem, *tensors, use_reentrant=reentrant)
    out.backward(to_torch(problem.upstream))
    problem.check_gradients([x.grad for x in tensors])


def test_backward_outlives_the_graph_and_edits_to_a_map():
    x, rows = torch.ones(3, requires_grad=True), torch.tensor([2, 0])
    graph = ef.Graph.from_edges([0, 0, 1], [0, 1, 1], 2)
    out = ef.copy_reduce("sum", graph, "src", x, in_map=rows)
    del graph
    rows.fill_(1)
    out.sum().backward()
    assert_equal(x.grad, [1, 0, 2])


def test_a_graph_first_used_in_inference_mode_can_train():
    small = graphs.small()
    edges = graphs.Edges(small.src, small.dst, 9, 7)
    for kernel in KERNELS:
        problem = Problem(edges, *kernel)
        with torch.inference_mode():
            problem(*map(to_torch, problem.operands))
        problem.check("torch")


def test_the_default_device_does_not_matter(problem):
    tensors = problem.tensors()
    with torch.device("meta"):
        out = problem(*tensors)
    assert out.device.type == "cpu"
    problem.check_output(out)


def test_autocast_with_backward_outside_it():
    x = torch.tensor([2.0], dtype=torch.bfloat16, requires_grad=True)
    w = torch.tensor([3.0], requires_grad=True)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        out = ef.binary_reduce("sum", "mul", graphs.star(1).graph, "u", "e", x, w)
    out.sum().backward()
    assert (out.item(), x.grad.item(), w.grad.item()) == (6, 3, 2)
    assert (x.grad.dtype, w.grad.dtype) == (torch.bfloat16, torch.float32)


@pytest.mark.parametrize("kernel", KERNELS, ids=kernel_name)
def test_autocast_with_backward_inside_it(kernel):
    problem = Problem(graphs.small(), *kernel, dtypes=["bfloat16", "float32"])
    with torch.autocast("cpu", dtype=torch.bfloat16):
        out, *grads = problem.results("torch")
    problem.check_output(out)
    problem.check_gradients(grads)
