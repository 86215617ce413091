import pytest
import torch

from edgefold import pyg

pytest.register_assert_rewrite("comparing")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def seeded_and_disabled():
    torch.manual_seed(0)
    yield
    pyg.disable()
