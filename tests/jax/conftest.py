import jax
import pytest

pytest.register_assert_rewrite("problems", "support")


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
