"""The CPU's random folds on the emulated GPU, which test_generated.py runs."""

import numpy as np
import pytest

import edgefold as ef
from edgefold import _core
from fold_generator import random_fold
from fold_problems import as_tuple

DEVICE = "cuda:1"


def on_gpu(arrays):
    return tuple(ef.asarray(x).to(DEVICE) for x in arrays)


@pytest.mark.parametrize("seed", range(200))
def test_random_fold(seed):
    problem = random_fold(seed)
    graph = problem.graph.to(DEVICE)

    def function(*arrays):
        return as_tuple(problem.layer.function(ef, graph, *arrays, *problem.maps))

    def run():
        values, pullback = ef.vjp(function, *on_gpu(problem.arrays))
        found = {"values": values, "gradients": pullback(on_gpu(problem.heads))}
        return {k: [np.asarray(x.to("cpu")) for x in xs] for k, xs in found.items()}

    interpreted = _core.interpreted_passes()
    first, second = run(), run()
    problem.check(first)
    assert _core.interpreted_passes() == interpreted
    for name, arrays in first.items():
        assert [x.tobytes() for x in arrays] == [x.tobytes() for x in second[name]]
