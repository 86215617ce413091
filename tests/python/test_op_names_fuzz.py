"""A name holds all of its op, and is outside data. `./dev fuzz` tries many more."""

import contextlib
import functools
import random
import re

import hypothesis
import pytest
import torch
from torch.testing import assert_close

import edgefold as ef
from export_models import Model, inputs, with_gradients
from fold_generator import random_fold
from name_generator import random_op
from op_names import Calls, exercise, foreign, op_of, parse, run

SEEDS = range(hypothesis.settings().max_examples)
TOKEN = re.compile(r"-?\d[\d.e+-]*|\w+|\S| ")
# Beside the tokens of other names, these stand in for a token.
EXTREMES = ["-1", "0", "1", "2", "nan", "inf", "9" * 20, "é", "\0", "  ", "%", "}"]


@functools.cache
def calls():
    """Of the models, and of their first two derivatives in either mode."""
    ids, x, e = inputs()
    with Calls() as recorder:
        with_gradients(Model(), ids, x, e)
        loss = lambda x: sum(y.sin().sum() for y in Model()(ids, x, e))
        torch.func.jvp(torch.func.grad(loss), (x,), (x,))
    return recorder.by_name


def ops():
    return [*map(op_of, calls())]


def assert_rebuilt(recorded):
    for name, arguments in recorded.items():
        found = run(foreign(op_of(name)), *arguments)
        assert_close(found, run(name, *arguments), rtol=0, atol=0, equal_nan=True)


def test_every_kind_of_op_is_rebuilt_from_its_name():
    assert_rebuilt(calls())
    kinds = """fold softmax softmax_derivative gat_attention gatv2_attention relabel
        dot_attention from_edges from_edge_index from_segments sort_edges edges
        add_self_loops in_degrees out_degrees"""
    assert {re.match(r"\w+", op)[0] for op in ops()} == set(kinds.split())
    for part in "backward", "pushforward", "; keep", "other_products", "table0":
        assert any(part in op for op in ops()), part


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_random_folds_are_rebuilt_from_their_names(seed):
    problem = random_fold(seed)
    with Calls() as recorder:
        problem.derivatives()
        problem.forward_mode()
        first, *rest = problem.tensors()
        torch.vmap(lambda x: problem(x, *rest))(torch.stack([first, first]))
    assert recorder.by_name
    assert_rebuilt(recorder.by_name)


def test_any_change_of_one_character_is_refused():
    name, arguments = min(
        calls().items(), key=lambda x: ("fold" not in x[0], len(x[0]))
    )
    for i in range(len(name)):
        for changed in name[:i], name[:i] + chr(ord(name[i]) ^ 1) + name[i + 1 :]:
            with pytest.raises(ValueError, match="damaged"):
                run(changed, *arguments)


def test_a_name_from_a_later_release():
    with pytest.raises(ValueError, match="later release.*format 2.*upgrade"):
        parse(foreign(ops()[-1], version=2))
    with pytest.raises(ValueError, match="no op 'convolve'.*later release"):
        parse(foreign("convolve float32[src]() -> float32[dst]()"))


def chain(length):
    nodes = "".join(f"Sin %{i}; " for i in range(length))
    return f"fold saving {{input 0; {nodes}return %{length}}} " + (
        "float32[edge]() -> float32[edge]()"
    )


def test_a_name_that_is_too_large():
    with pytest.raises(ValueError, match="too large"):
        parse(foreign(chain(400_000)))


def test_a_very_long_name_does_not_overflow_the_stack():
    exercise(parse(foreign(chain(30_000))), ef.Graph.from_edges([0], [0], 1))


def test_a_program_for_a_gpu_runs_only_in_its_own_release():
    name, (sizes, *_) = next(x for x in calls().items() if "fold" in op_of(x[0]))
    # The operator would first ask PyTorch for that GPU.
    with pytest.raises(RuntimeError, match="only in the release"):
        ef._core.run_compiled_call(foreign(op_of(name)), [*sizes[:5], 1], [], [], None)


def mutated(rng):
    tokens, donor = (TOKEN.findall(rng.choice(ops())) for _ in "ab")
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.choice([i for i, token in enumerate(tokens) if token != " "])
        old, choice = tokens[at], rng.random()
        # Most changes put a number for a number or a word for a word, and so parse.
        alike = [x for x in donor + tokens if x[0].isdigit() == old[0].isdigit()]
        words = [x for x in alike if x[0].isalnum()]
        new = rng.choice(words if words and choice < 0.9 else EXTREMES)
        if rng.random() < 0.3:
            tokens = [new if token == old else token for token in tokens]
        else:
            tokens[at] = new
    return "".join(tokens)


def test_a_changed_name_is_refused_or_runs():
    graph, accepted = ef.Graph.from_edge_index(inputs()[0], 7), 0
    for seed in SEEDS:
        rng = random.Random(seed)
        for op in {mutated(rng) for _ in range(25)} - set(ops()):
            try:
                function = parse(foreign(op))
            except ValueError as error:
                assert re.search("cannot read|has no derivative", str(error)), op
                continue
            accepted += 1
            with contextlib.suppress(ValueError):  # A map may not fit its table.
                if "label" not in op:
                    exercise(function, graph)
    assert accepted > 0


def test_every_expression_that_is_accepted_runs():
    graph = ef.Graph.from_edge_index(inputs()[0], 7)
    generated = [*filter(None, map(random_op, SEEDS))]
    assert len(generated) > len(SEEDS) / 2
    for op in generated:
        exercise(parse(foreign(op)), graph)


def test_changed_arguments_are_refused_or_run():
    recorded, refused = [*calls().items()], 0
    for seed in range(len(SEEDS) * 10):
        rng = random.Random(seed)
        name, (sizes, arrays, *outputs) = rng.choice(recorded)
        sizes, arrays = [*sizes], [*arrays]
        match rng.randrange(5):
            case 0:
                sizes[rng.randrange(5)] = rng.choice([-1, 0, 1, 8, 2**62])
            case 1:
                sizes[-rng.randrange(2, 7)] = rng.choice([-1, 0, 1, 8, 2**62])
            case 2:
                sizes, arrays = (
                    sizes[: rng.choice([6, 12])],
                    arrays[: rng.randrange(1, 3)],
                )
            case 3:
                name = rng.choice(recorded)[0]
            case 4:
                arrays[0] = arrays[0].clone()
                arrays[0].view(-1)[rng.randrange(len(arrays[0]))] = rng.randint(-1, 20)
        try:
            run(name, sizes, arrays, *outputs)
        except (ValueError, TypeError, MemoryError):
            refused += 1
    assert refused > len(SEEDS) * 4
