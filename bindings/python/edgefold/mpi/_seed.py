"""A different, reproducible stream of random numbers for each rank."""

from typing import Any

import numpy as np

from .._base.arguments import as_integer
from ._communicators import checks_before_collective, join

_STEP = 0x9E3779B9  # Odd, so no two ranks get the same 32 bits.


def seed(seed: int | None = None, *, comm: Any = None) -> int:
    """Seeds `numpy.random` with this rank's own sub-seed, and returns that.

    The sub-seeds follow from rank 0's `seed`, or from fresh entropy if that is None.
    """
    ranks = join(comm)
    with checks_before_collective(ranks):
        if seed is not None and (seed := as_integer(seed, "seed", bits=129)) < 0:
            raise ValueError(f"seed must be at least 0, but is {seed}")
    own = np.random.SeedSequence(seed).generate_state(1).tobytes()
    first = int.from_bytes(ranks.allgather("seed", own)[0], "little")
    sub_seed = (first + ranks.rank * _STEP) % 2**32
    np.random.seed(sub_seed)
    return sub_seed
