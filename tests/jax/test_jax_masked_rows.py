"""Masked edges in JAX, whose gradients are transposes of the forward-mode derivatives."""

import jax
import pytest

from masked_problems import Masked


def derivatives(function, inputs, tangents, cotangent):
    @jax.jit
    def both_orders(inputs, tangents, cotangent):
        def gradients(*inputs):
            return jax.vjp(function, *inputs)[1](cotangent)

        def slope(*inputs):
            return jax.jvp(function, inputs, tangents)[1]

        first, pullback = jax.vjp(gradients, *inputs)
        return [*jax.jvp(slope, inputs, tangents), *first, *pullback(tangents)]

    return both_orders(tuple(inputs), tuple(tangents), cotangent)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("layer", ["dot", "fold", "weights", "edge_softmax"])
def test_a_masked_edge_takes_part_in_nothing(layer):
    Masked(layer, dropout=0.4).check(derivatives)
