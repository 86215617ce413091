"""The custom call by which XLA runs an op. bindings/compiled/xla.cc has its convention."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

from ..interface import Layout
from . import vectorising
from .hooks import TARGET
from .placement import output_types, replicated, run_compiled

_VERSION = 1
_SYMBOLIC = -1

# jax.ffi.ffi_call has no rule for a vmap whose samples are sharded.
_call = Primitive("edgefold_call")
_call.multiple_results = True


def encode(sizes: Sequence[Any], inputs: Sequence[Any]) -> tuple[Any, list[Any]]:
    """The sizes that are known now, and the operands, whose shapes hold the others."""
    is_symbolic = jax.export.is_symbolic_dim
    known = tuple(_SYMBOLIC if is_symbolic(size) else size for size in sizes)
    empty = [jnp.zeros((0, size), bool) for size in sizes if is_symbolic(size)]
    return known, [*map(replicated, inputs), *empty]


def lower(ctx: Any, *operands: Any, name: str, sizes: Any, **options: Any) -> Any:
    return jax.ffi.ffi_lowering(TARGET, **options)(
        ctx,
        *operands,
        version=np.int64(_VERSION),
        name=name,
        sizes=np.array(sizes, np.int64),
    )


def bind(
    name: str, sizes: Sequence[Any], inputs: Sequence[Any], outputs: Sequence[Layout]
) -> Sequence[Any]:
    sizes, operands = encode(sizes, inputs)
    results: Sequence[Any] = _call.bind(
        *operands, name=name, sizes=sizes, outputs=tuple(outputs)
    )
    return results


_call.def_impl(functools.partial(run_compiled, _call))
_call.def_abstract_eval(lambda *inputs, outputs, **_: output_types(inputs, outputs))
mlir.register_lowering(
    _call, lambda ctx, *operands, outputs, **params: lower(ctx, *operands, **params)
)
vectorising.define(_call)
