"""The workers of PyTorch's DataLoader. tests/mpi/test_workers.py has the other kinds."""

import pytest
from ranks import RANK, SIZE
from torch.utils.data import DataLoader

from edgefold import mpi


def place_and_refusal(_):
    with pytest.raises(RuntimeError, match="forked child"):
        mpi.allreduce(1)
    return mpi.rank(), mpi.size()


def test_a_worker_has_its_parents_rank():
    loader = DataLoader([0], num_workers=1, collate_fn=place_and_refusal)
    assert [*loader] == [(RANK, SIZE)]
    assert mpi.allreduce(1) == SIZE
