import os

import hypothesis
import pytest
import torch

import edgefold as ef
from edgefold import _core

pytest.register_assert_rewrite("problems", "support")

# The references are small, and PyTorch's threads would only compete with the kernels'.
torch.set_num_threads(1)

# The same examples on every run, unless `./dev fuzz` asks for many new ones.
hypothesis.settings.register_profile(
    "seeded",
    max_examples=200,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.register_profile(
    "long",
    hypothesis.settings.get_profile("seeded"),
    max_examples=4000,
    derandomize=False,
)
hypothesis.settings.load_profile(os.environ.get("EDGEFOLD_TEST_PROFILE", "seeded"))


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
