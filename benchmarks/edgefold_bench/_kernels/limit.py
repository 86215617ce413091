"""The machine's limit: the bytes that a cell must move, over the measured bandwidth."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import edgefold as ef

from .. import _frameworks
from .._openmp import OnOwnThreads
from .._problem import Problem
from .._timing import timed

_ELEMENTS = 1 << 25  # of float32, in each of two arrays: far more than a cache holds
_REPEATS = 5


def bytes_to_move(problem: Problem) -> int:
    """Counts each input, output and int32 index once, as if the cache were endless."""
    edges = problem.inputs.edges
    # The softmax of sorted edges needs no sources.
    ids = edges.num_nodes + edges.num_edges * (problem.op != "edge_softmax")
    return problem.input_bytes + problem.output_bytes + 4 * ids * (1 + problem.backward)


def bytes_per_second(device: str) -> float:
    """Counts the bytes both read and written, in the best of a few large copies."""
    source = np.ones(_ELEMENTS, np.float32)
    if device != "cpu":
        torch = _frameworks.load("torch")
        arrays = tuple(torch.convert(source, "float32", device) for _ in range(2))
        copy = torch.make_call(lambda _, a, b: a.copy_(b), None, arrays, None)
        return 2 * source.nbytes / min(timed(copy, device)[1] for _ in range(_REPEATS))
    threads = ef.get_num_threads()
    parts = [np.array_split(array, threads) for array in (source.copy(), source)]
    with ThreadPoolExecutor(threads) as pool:
        copy = OnOwnThreads(lambda: tuple(pool.map(np.copyto, *parts)))
        return 2 * source.nbytes / min(timed(copy)[1] for _ in range(_REPEATS))
