"""What other libraries call the reducers, ops and targets, for errors that say so."""

from collections.abc import Sequence

REDUCERS = ("sum", "mean", "max", "min", "prod", "none")
OPS = ("add", "sub", "mul", "div", "dot")
TARGETS = ("src", "dst", "edge", "u", "v", "e")

_OTHER_SPELLINGS = {
    "sum": ("add", "+"),
    "mean": ("avg", "average"),
    "max": ("amax", "maximum"),
    "min": ("amin", "minimum"),
    "prod": ("mul", "multiply", "product", "*"),
    "var": ("variance",),
    "std": ("stddev",),
    "add": ("sum", "+"),
    "sub": ("subtract", "-"),
    "mul": ("prod", "multiply", "*"),
    "div": ("divide", "/"),
    "copy_lhs": ("copy_u", "copy_src"),
    "copy_rhs": ("copy_e", "copy_edge"),
    "src": ("source", "u", "j"),
    "dst": ("target", "destination", "v", "i"),
    "edge": ("edges",),
}


def refuse_other_spelling(argument: str, value: str, choices: Sequence[str]) -> None:
    """Raises if `value` is no choice, but is another name for one."""
    if value in choices:
        return
    for choice in choices:
        if value.lower() in (choice, *_OTHER_SPELLINGS.get(choice, ())):
            raise ValueError(
                f"{argument} must be one of {', '.join(map(repr, choices))}, but is "
                f"{value!r}; did you mean {choice!r}?"
            ) from None


def refuse_swapped(reducer: object, op: object, order: str) -> None:
    """`order` names the two arguments in the order that the function takes them."""
    if (
        isinstance(reducer, str)
        and isinstance(op, str)
        and reducer in OPS
        and op in REDUCERS
    ):
        raise ValueError(
            f"the reducer is {reducer!r} and the op is {op!r}, so they seem to be "
            f"swapped; the order is {order}"
        ) from None
