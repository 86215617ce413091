import pytest
import torch

import edgefold as ef
from edgefold import _core

pytest.register_assert_rewrite("problems", "support")

# The references are small, and PyTorch's threads would only compete with the kernels'.
torch.set_num_threads(1)


@pytest.fixture(params=_core.simd_targets())
def simd_target(request):
    """Runs a test on each SIMD target that this machine has."""
    _core.set_simd_target(request.param)
    yield request.param
    _core.set_simd_target(None)


@pytest.fixture(params=["numpy", "torch"])
def framework(request):
    return request.param


@pytest.fixture
def set_threads():
    """`ef.set_num_threads`, undone after the test."""
    before = ef.get_num_threads()
    yield ef.set_num_threads
    ef.set_num_threads(before)
