"""The conformance suite, and the model that all frameworks share, on JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import two_layers
from edgefold.testing import Conformance


class TestJax(Conformance):
    dtypes = ("float16", "bfloat16", "float32")
    index_dtype = "int32"
    second_order = True
    mutable = False

    @pytest.fixture(autouse=True)
    def _integer_width(self):
        with jax.enable_x64(self.index_dtype == "int64"):
            yield

    def from_numpy(self, values):
        return jnp.array(values)

    def to_numpy(self, array):
        return np.asarray(array)

    def address(self, array):
        return array.unsafe_buffer_pointer()

    def gradients(self, function, inputs, head):
        return jax.vjp(function, *inputs)[1](head)


class TestJaxWith64Bits(TestJax):
    dtypes = (*TestJax.dtypes, "float64")
    index_dtype = "int64"


@pytest.mark.parametrize("reducer", two_layers.REDUCERS)
def test_two_layers(reducer):
    def loss(parameters):
        target = two_layers.TARGET
        return two_layers.loss(
            reducer, parameters, target, jnp.matmul, jax.nn.relu, jnp.mean
        )

    with jax.enable_x64():
        parameters = [*map(jnp.array, two_layers.PARAMETERS)]
        for step in (jax.value_and_grad(loss), jax.jit(jax.value_and_grad(loss))):
            two_layers.check(reducer, *jax.tree.map(np.asarray, step(parameters)))
