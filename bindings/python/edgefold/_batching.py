"""vmap, for a Function that can take its samples as one more feature axis."""

from collections.abc import Callable, Sequence
from typing import Any

from . import _core


def run_batched(
    function: _core.Function,
    inputs: Sequence[Any],
    dims: Sequence[int | None],
    size: int,
    xp: Any,
    run: Callable[[_core.Function, Sequence[Any]], Sequence[Any]],
) -> list[Any] | None:
    """The outputs, with the samples on axis 1; or None if they must be run in turn.

    `dims` gives each input's axis of samples. `xp` has NumPy's functions of shape.
    """
    batched = function.batched([dim is not None for dim in dims], size)
    if batched is None:
        return None
    folded = []
    for x, dim, old, new in zip(inputs, dims, function.inputs, batched.inputs):
        if dim is not None:
            x = xp.moveaxis(x, dim, 1)
            x = xp.reshape(x, (x.shape[0], *new.features))
        elif new.features != old.features:
            x = xp.broadcast_to(x[:, None], (x.shape[0], *new.features))
        folded.append(x)
    return [
        xp.reshape(y, (y.shape[0], size, *spec.features))
        for y, spec in zip(run(batched, folded), function.outputs, strict=True)
    ]
