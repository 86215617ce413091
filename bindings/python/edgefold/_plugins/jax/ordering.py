"""The effect that keeps collectives in program order, and keeps the unused ones."""

import atexit
import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
from jax._src import core, dispatch, effects
from jax.extend.core import Primitive
from jax.interpreters import mlir

from ..interface import Layout, background
from . import custom_call
from .placement import output_types


# jax.export stores an effect by its class, whose instances must be equal.
@dataclasses.dataclass(frozen=True)
class _Collectives(effects.Effect):
    def __repr__(self) -> str:
        return "MPI"


COLLECTIVES = _Collectives()
for _allowed in (
    effects.ordered_effects,
    effects.lowerable_effects,
    effects.control_flow_allowed_effects,
    effects.custom_derivatives_allowed_effects,
    effects.remat_allowed_effects,
):
    _allowed.add_type(_Collectives)

# The FFI call, with the effect's token as one more operand and result.
_ordered_call = Primitive("edgefold_ordered_call")


def trace_call(name: str, sizes: Any, inputs: Sequence[Any], output: Layout) -> Any:
    if _wait not in background.waits:
        background.waits.append(_wait)
        atexit.register(_wait)  # MPI ends after Python does.
    sizes, operands = custom_call.encode(sizes, inputs)
    (out,) = output_types([*map(jax.typeof, operands)], [output])
    return _ordered_call.bind(*operands, name=name, sizes=sizes, out=out)


def _wait() -> None:
    token = dispatch.runtime_tokens.current_tokens.get(COLLECTIVES)
    try:
        if token is not None:
            token.block_until_ready()
    except (jax.errors.JaxRuntimeError, ValueError):
        # The error surfaces in that program's results. Keeping its token would make
        # every later program fail too.
        dispatch.runtime_tokens.clear()


def _lower(ctx: Any, *operands: Any, name: str, sizes: Any, out: Any) -> list[Any]:
    with_tokens = ctx.replace(
        avals_in=[*ctx.avals_in, core.abstract_token],
        avals_out=[*ctx.avals_out, core.abstract_token],
    )
    token = ctx.tokens_in.get(COLLECTIVES)
    result, token = custom_call.lower(
        with_tokens, *operands, token, name=name, sizes=sizes, has_side_effect=True
    )
    ctx.set_tokens_out(ctx.tokens_in.update_tokens(mlir.TokenSet({COLLECTIVES: token})))
    return [result]


_ordered_call.def_effectful_abstract_eval(lambda *_, out, **__: (out, {COLLECTIVES}))
mlir.register_lowering(_ordered_call, _lower)
