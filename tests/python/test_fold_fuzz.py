"""Random folds against the reference. `./dev fuzz` runs twenty times as many."""

import hypothesis
import numpy as np
import pytest

import edgefold as ef
from edgefold import _core
from fold_generator import random_fold
from fold_problems import GRAPHS, REDUCERS, edge_list
from support import DTYPES, assert_same_bits

SEEDS = range(hypothesis.settings().max_examples)


@pytest.fixture
def set_simd_target():
    yield _core.set_simd_target
    _core.set_simd_target(None)


@pytest.mark.parametrize("seed", SEEDS)
def test_values_and_two_derivatives(seed, set_simd_target):
    problem = random_fold(seed)
    problem.check(problem.forward_mode(), note="in forward mode")
    values, pullback = ef.vjp(problem, *problem.arrays)
    gradients = pullback(tuple(problem.heads))
    problem.check({"values": values, "gradients": gradients}, note="in NumPy")
    for target in _core.simd_targets():
        set_simd_target(target)
        problem.check(note=f"on {target}")


def test_the_seeds_reach_every_operation():
    sources = "\n".join(repr(random_fold(seed)) for seed in range(200))
    methods = """exp log sqrt sin cos tanh sigmoid relu silu softplus gelu elu leaky_relu
        clip maximum minimum stop_gradient sum mean softmax reshape edge_softmax dropout
        where concat"""
    wanted = [
        *(f".{name}(" for name in methods.split()),
        *(f" {sign} " for sign in ("+", "-", "*", "/", "**", "&", "|")),
        *(f" {sign} " for sign in ("==", "!=", "<", "<=", ">", ">=")),
        *("= -m", "abs(", "~", "::-1", "None]", "[...", " @ x", " @ ef.edge", "map="),
        *map(repr, (*REDUCERS, *GRAPHS, *DTYPES)),
    ]
    assert [text for text in wanted if text not in sources] == []


def busy_graph():
    """Enough work for many threads, with hubs and empty rows on both sides."""
    rng = np.random.default_rng(2)
    src, dst = (
        rng.permutation(400)[(380 * rng.random(7000) ** 6).astype(int)] for _ in "uv"
    )
    assert min(np.bincount(src).max(), np.bincount(dst).max()) > 2048
    return edge_list(src, dst, (400, 400))


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 8])
def test_same_bits_for_any_thread_count(seed, set_threads):
    problem = random_fold(seed, "hub", "float32").layer.on(busy_graph(), "float32")
    set_threads(1)
    expected = problem.derivatives()
    for count in (2, 3 + seed % 6):
        set_threads(count)
        for name, arrays in problem.derivatives().items():
            assert_same_bits(
                arrays, expected[name], f"{name}, {count} threads, {problem}"
            )
